"""What a caller may do."""

from __future__ import annotations

import re
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from treering.errors import PermissionDenied
from treering.model.documents import PERMISSIONS
from treering.model.identifiers import DEFAULT_AUTHOR, DEFAULT_REPOSITORY


class Right(StrEnum):
    READ = "read"
    WRITE = "write"
    PUBLISH = "publish"
    SUBSCRIBE = "subscribe"
    EVENTS = "events"
    ADMIN = "admin"

    @property
    def included(self) -> set[Right]:
        """Every right shows content in some way, so every right includes `read`."""
        return set(Right) if self is Right.ADMIN else {self, Right.READ}


class Patterns:
    """Names, in which `*` stands for any text."""

    def __init__(self, patterns: Collection[str]) -> None:
        self.texts = frozenset(patterns)
        self.match_all = "*" in self.texts
        choices = (".*".join(map(re.escape, each.split("*"))) for each in self.texts)
        self._expression = re.compile("|".join(choices) or "(?!)", re.DOTALL)

    def __contains__(self, name: str) -> bool:
        # No name is longer, and matching a longer text could take long.
        return self.match_all or (len(name) <= 255 and bool(self._expression.fullmatch(name)))


class Access:
    """One caller's rights in one repository."""

    def __init__(
        self,
        holder: str,
        roles: frozenset[str],
        workspaces: Mapping[Right, Collection[str]],
        is_anonymous: bool = False,
    ) -> None:
        self._holder = holder
        self.roles = roles
        self.is_anonymous = is_anonymous
        self._workspaces = {right: Patterns(workspaces.get(right, ())) for right in Right}
        # Whoever may read the log can work out all the rest.
        self.sees_everything = self.has_everywhere(Right.EVENTS)
        self.is_admin = self.has_everywhere(Right.ADMIN)
        # Equal for callers who get the same answer to every read.
        self.sight: Hashable = (
            None
            if self.sees_everything
            else (self._workspaces[Right.READ].texts, roles, is_anonymous)
        )

    def has(self, right: Right, workspace_name: str) -> bool:
        return workspace_name in self._workspaces[right]

    def named_in(self, right: Right) -> frozenset[str]:
        return self._workspaces[right].texts

    def has_somewhere(self, right: Right) -> bool:
        return bool(self._workspaces[right].texts)

    def has_everywhere(self, right: Right) -> bool:
        return self._workspaces[right].match_all

    def require(self, right: Right, workspace_name: str) -> None:
        """Goes by the name alone, so a refusal does not tell whether the workspace exists."""
        if not self.has(right, workspace_name):
            raise self.lacks(right, f"in the workspace {workspace_name!r:.80}")

    def lacks(self, right: Right, where: str) -> PermissionDenied:
        return PermissionDenied(
            f"The token {self._holder!r} lacks the right `{right}` {where}.", right=right
        )

    def sees_node(self, properties: Mapping[str, Any]) -> bool:
        return self.sees_everything or may_read(self.roles, properties)


def may_read(roles: frozenset[str], properties: Mapping[str, Any]) -> bool:
    """A flow's document that has permissions is only for the roles that may read it."""
    if not (permissions := properties.get(PERMISSIONS)):
        return True
    # An editor may have written any value there. One that makes no sense lets nobody in.
    return isinstance(permissions, dict) and any(
        isinstance(capabilities := permissions.get(role), list) and "read" in capabilities
        for role in roles
    )


FULL_ACCESS = Access("", frozenset(), dict.fromkeys(Right, ("*",)))


@dataclass(eq=False)
class Identity:
    """The holder of a token."""

    name: str
    roles: frozenset[str]
    names_authors: bool
    subscribers: Patterns
    repositories: Mapping[str, Access]
    # Its entry in the tokens file has since been changed or removed.
    is_outdated: bool = False
    # It stands for all callers without a token, where the tokens file grants them something.
    is_anonymous: bool = False

    def access(self, repository: str) -> Access:
        name = repository or DEFAULT_REPOSITORY
        if access := self.repositories.get(name):
            return access
        raise PermissionDenied(
            f"The token {self.name!r} has no rights in a repository {name!r:.80}."
        )

    def author(self, named: str) -> str:
        """Who is recorded for a request that names this author, or none."""
        if named in ("", self.name) or self.names_authors:
            return named or self.name
        raise PermissionDenied(
            f"The token {self.name!r} may not name another author. "
            "Leave the author out, or give the token `namesAuthors: true`."
        )

    def own_id(self, request_id: str) -> str:
        """A request id as it is remembered: nobody can replay or use up that of another."""
        return request_id and f"{self.name} {request_id}"


class _Anyone(Identity):
    def access(self, repository: str) -> Access:
        return FULL_ACCESS

    def author(self, named: str) -> str:
        return named or DEFAULT_AUTHOR

    def own_id(self, request_id: str) -> str:
        return request_id


# Every caller of a service that has no tokens.
ANYONE: Identity = _Anyone("", frozenset(), True, Patterns(["*"]), {})
