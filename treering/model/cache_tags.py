"""The tags by which reads and flushes meet. A tag is safe in an HTTP header."""

from __future__ import annotations

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable
from enum import StrEnum
from functools import lru_cache

from treering import limits


class TagKind(StrEnum):
    """Says when a tag of this kind is flushed."""

    # The aggregate changed in any way.
    NODE = "Node"
    # The aggregate appeared, went, or got another place, name, variant or tag.
    PLACE = "Place"
    # A child of the aggregate changed in any way, came or went.
    CHILD_OF = "ChildOf"
    # Likewise, any descendant.
    DESCENDANT_OF = "DescendantOf"
    # An aggregate that refers or referred to this one changed.
    REFERRER_OF = "ReferrerOf"
    # An aggregate of this type, or of a subtype, changed.
    NODE_TYPE = "NodeType"
    # With every PLACE, and with every NODE: what a read with too many tags carries instead.
    ANY_PLACE = "AnyPlace"
    ANY_NODE = "AnyNode"
    # The workspace as a whole changed, as in a discard. Every read of it carries this.
    WORKSPACE = "Workspace"


_FLUSHED_BY_THE_GRAPH = {*TagKind, "AssetUsage"}
_UNSAFE = re.compile(r"[^A-Za-z0-9_-]")


def everything_tag(repository: str) -> str:
    """Carried by every read."""
    return f"Everything_{repository}"


def workspace_list_tag(repository: str) -> str:
    """Flushed with every request, since any change can make a workspace outdated."""
    return f"Workspaces_{repository}"


def permissions_tag(repository: str) -> str:
    """Flushed when a request may have changed who sees which documents, in any workspace."""
    return f"Permissions_{repository}"


def past_tag(repository: str) -> str:
    """Carried by reads of the past, which only an erasure can change."""
    return f"Past_{repository}"


def asset_usage_tag(repository: str, asset_id: str = "") -> str:
    """Flushed when a value with this asset is written; without one, for each new workspace."""
    return f"AssetUsage_{repository}_{_safe(asset_id)}".removesuffix("_")


class WorkspaceTags:
    def __init__(self, repository: str, workspace_name: str) -> None:
        scope = f"{workspace_name}@{repository}".encode(errors="replace")
        self._scope = hashlib.sha1(scope, usedforsecurity=False).hexdigest()[:12]

    def tag(self, kind: TagKind, subject: str = "") -> str:
        # Cut first: a read may ask for an id of any length, which must not stay in memory.
        return _tag(kind, self._scope, subject[: limits.NAME_LENGTH])


tags_of_workspace = lru_cache(maxsize=1024)(WorkspaceTags)


@lru_cache(maxsize=4096)
def _tag(kind: TagKind, scope: str, subject: str) -> str:
    return f"{kind}_{scope}_{_safe(subject)}" if subject else f"{kind}_{scope}"


def _safe(subject: str) -> str:
    return _UNSAFE.sub("_", subject[: limits.NAME_LENGTH].replace(":", "-"))


class Dependencies:
    """What one or more reads rest on."""

    def __init__(self, repository: str) -> None:
        self._repository = repository
        self._subjects: dict[tuple[str, TagKind], set[str]] = defaultdict(set)
        self.lists_workspaces = False
        # Those that belong to no workspace.
        self.other_tags: set[str] = set()

    def add(self, workspace_name: str, kind: TagKind, subjects: Iterable[str] = ("",)) -> None:
        self._subjects[workspace_name, kind].update(subjects)

    def tags(self) -> list[str]:
        tags = {everything_tag(self._repository), *self.other_tags}
        if self.lists_workspaces:
            tags.add(workspace_list_tag(self._repository))
        for (workspace_name, kind), subjects in self._subjects.items():
            scope = tags_of_workspace(self._repository, workspace_name)
            tags.add(scope.tag(TagKind.WORKSPACE))
            tags.update(scope.tag(kind, subject) for subject in subjects)
        return within_limits(tags)


def within_limits(tags: set[str]) -> list[str]:
    """Sorted; if there are too many, coarser ones that are flushed whenever they would be."""
    if _fit(tags):
        return sorted(tags)
    precise = set(TagKind) - {TagKind.ANY_NODE, TagKind.WORKSPACE}
    for replaced, by in (({TagKind.PLACE}, TagKind.ANY_PLACE), (precise, TagKind.ANY_NODE)):
        if not _fit(tags):
            parts = (tag.split("_", 2) for tag in tags)
            tags = {f"{by}_{each[1]}" if each[0] in replaced else "_".join(each) for each in parts}
    if not _fit(tags):
        # Too many workspaces or assets.
        repositories = [x.partition("_")[2] for x in tags if x.startswith(everything_tag(""))]
        tags = {x for x in tags if x.partition("_")[0] not in _FLUSHED_BY_THE_GRAPH}
        tags.update(map(workspace_list_tag, repositories))
    return sorted(tags)


def _fit(tags: set[str]) -> bool:
    size = sum(map(len, tags)) + len(tags)
    return len(tags) <= limits.CACHE_TAGS and size <= limits.CACHE_TAG_BYTES
