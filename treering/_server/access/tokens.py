"""The tokens file, and who a secret belongs to."""

from __future__ import annotations

import hashlib
import re
import secrets
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, Literal

import structlog
from msgspec import Meta, field

from treering._server.access.rights import Access, Identity, Patterns, Right
from treering._server.config.reading import Settings
from treering._wire.secrecy import TOKEN_PREFIX, keep_secret
from treering._wire.yaml_files import read_yaml
from treering.errors import ConfigurationError, TreeringError, Unauthenticated
from treering.model.values import parse

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.@+-]{0,99}")
_SECRET = re.compile(r"[!-~]{16,512}")
_DIGEST = re.compile(r"[0-9A-Fa-f]{64}")

_log = structlog.get_logger()

_RepositoryPattern = Annotated[str, Meta(pattern=r"\A[a-z0-9_*]+\Z")]
_WorkspacePattern = Annotated[str, Meta(pattern=r"\A[a-z0-9*-]+\Z")]


class Grant(Settings, frozen=True, kw_only=True):
    rights: list[Right]
    repositories: list[_RepositoryPattern] = field(default_factory=lambda: ["*"])
    workspaces: list[_WorkspacePattern] = field(default_factory=lambda: ["*"])


class Entry(Settings, frozen=True, kw_only=True):
    # Several, while one replaces another.
    secret: str | list[str] = field(default_factory=list)
    sha256: str | list[str] = field(default_factory=list)
    roles: list[str] = field(default_factory=list)
    names_authors: bool = False
    subscribers: list[str] = field(default_factory=list)
    grants: list[Grant]


class AnonymousGrant(Settings, frozen=True, kw_only=True):
    rights: list[Literal["read"]]
    repositories: list[_RepositoryPattern] = field(default_factory=lambda: ["*"])
    workspaces: list[_WorkspacePattern]


class Anonymous(Settings, frozen=True, kw_only=True):
    """What callers without a token may do."""

    grants: list[AnonymousGrant]


def needs_token(what: str) -> Unauthenticated:
    return Unauthenticated(
        f"{what} needs a token. Set TREERING_TOKEN, or send the header "
        "`authorization: Bearer TOKEN`."
    )


def new_secret() -> str:
    return TOKEN_PREFIX + secrets.token_hex(24)


def digest_of(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="replace")).digest()


class Tokens:
    def __init__(self, path: Path, repositories: Collection[str]) -> None:
        self._path = path
        self._repositories = repositories
        self._known: dict[str, tuple[Entry, Identity]] = {}
        self._by_digest: dict[bytes, Identity] = {}
        self._anonymous: Identity | None = None
        self._content = self._read()
        self._load()

    def identify(self, authorization: str) -> Identity:
        if not authorization and self._anonymous:
            return self._anonymous
        scheme, _, secret = authorization.partition(" ")
        if scheme.lower() != "bearer":
            raise needs_token("This service")
        # Only digests are compared, so the time that it takes tells nothing about any secret.
        if identity := self._by_digest.get(digest_of(secret.strip())):
            return identity
        raise Unauthenticated("The token is not known to this service.")

    def named(self, name: str) -> Identity | None:
        known = self._known.get(name)
        return known[1] if known else None

    def public_workspaces(self, repository: str) -> frozenset[str]:
        """Those that callers without a token may read."""
        access = self._anonymous and self._anonymous.repositories.get(repository)
        return access.named_in(Right.READ) if access else frozenset()

    def refresh(self) -> None:
        """Take up a changed file. A faulty one is reported once, and changes nothing."""
        if (content := self._read()) != self._content:
            self._content = content
            try:
                self._load()
            except ConfigurationError as error:
                _log.error("the former tokens stay in force", problem=str(error))
            else:
                _log.info("tokens reloaded", count=len(self._known))

    def _read(self) -> bytes | None:
        try:
            return self._path.read_bytes()
        except OSError:
            return None

    def _load(self) -> None:
        known: dict[str, tuple[Entry, Identity]] = {}
        by_digest: dict[bytes, Identity] = {}
        document = _read_document(self._path)
        try:
            anonymous = _anonymous(document.get("anonymous"), self._repositories)
        except TreeringError as error:
            raise ConfigurationError(f"{self._path}, `anonymous`: {error}") from None
        for name, plain in document["tokens"].items():
            try:
                entry = checked_entry(name, plain)
                former, identity = self._known.get(name, (None, None))
                if identity is None or former != entry:
                    identity = _identity(name, entry, self._repositories)
                for digest in _digests(entry):
                    if (first := by_digest.setdefault(digest, identity)) is not identity:
                        raise ConfigurationError(f"It has the same secret as {first.name!r}.")
            except TreeringError as error:
                raise ConfigurationError(f"{self._path}, token {name!r:.80}: {error}") from None
            known[name] = entry, identity
        self._by_digest, self._anonymous = by_digest, anonymous
        for name, pair in self._known.items():
            pair[1].is_outdated = known.get(name) != pair
        self._known = known


def read_entries(path: Path) -> dict[str, Any]:
    return _read_document(path)["tokens"]  # type: ignore[no-any-return]


def _read_document(path: Path) -> dict[str, Any]:
    try:
        document = read_yaml(path)
    except ConfigurationError as error:
        # What the parser says may quote a secret.
        place, is_quoting, _ = str(error).partition("This is not valid YAML")
        raise ConfigurationError(f"{place}{is_quoting}." if is_quoting else place) from None
    if isinstance(document, dict) and document and document.keys() <= {"tokens", "anonymous"}:
        entries = {} if document.get("tokens") is None else document["tokens"]
        if isinstance(entries, dict):
            return document | {"tokens": entries}
    raise ConfigurationError(
        f"{path}: It must have one key, `tokens`, with an entry by name, and may have `anonymous`."
    )


def checked_entry(name: str, plain: Any) -> Entry:
    if not _NAME.fullmatch(name):
        raise ConfigurationError("A name has up to 100 letters, digits and _.@+-.")
    entry: Entry = parse(plain, Entry)
    if not (entry.secret or entry.sha256):
        raise ConfigurationError("It needs `sha256` or `secret`.")
    if not all(map(_SECRET.fullmatch, _listed(entry.secret))):
        raise ConfigurationError("A `secret` has 16 to 512 ASCII characters, and no spaces.")
    if not all(map(_DIGEST.fullmatch, _listed(entry.sha256))):
        raise ConfigurationError("A `sha256` has 64 hexadecimal digits.")
    if digest_of("") in _digests(entry):
        raise ConfigurationError("Its `sha256` is that of an empty text.")
    for grant in entry.grants:
        if "*" not in grant.workspaces and {Right.EVENTS, Right.ADMIN} & set(grant.rights):
            raise ConfigurationError(
                "`events` and `admin` see a whole repository, so they cannot have `workspaces`."
            )
    for secret in _listed(entry.secret):
        keep_secret(secret)
    return entry


def _listed(value: str | list[str]) -> list[str]:
    return [value] if isinstance(value, str) else value


def _digests(entry: Entry) -> list[bytes]:
    return [*map(digest_of, _listed(entry.secret)), *map(bytes.fromhex, _listed(entry.sha256))]


def _identity(
    name: str, entry: Entry, repositories: Collection[str], is_anonymous: bool = False
) -> Identity:
    roles, accesses = frozenset(entry.roles), {}
    for repository in repositories:
        workspaces: dict[Right, list[str]] = defaultdict(list)
        for grant in entry.grants:
            if repository in Patterns(grant.repositories):
                for right in set().union(*(each.included for each in grant.rights)):
                    workspaces[right] += grant.workspaces
        if workspaces:
            accesses[repository] = Access(name, roles, workspaces, is_anonymous)
    subscribers = Patterns([name, *entry.subscribers])
    return Identity(
        name, roles, entry.names_authors, subscribers, accesses, is_anonymous=is_anonymous
    )


def _anonymous(plain: Any, repositories: Collection[str]) -> Identity | None:
    if plain is None:
        return None
    grants = [
        Grant(
            rights=list(map(Right, x.rights)), repositories=x.repositories, workspaces=x.workspaces
        )
        for x in parse(plain, Anonymous).grants
    ]
    if any("*" in name for grant in grants for name in grant.workspaces):
        raise ConfigurationError("Name each workspace. With `*`, a new draft could be public.")
    identity = _identity("", Entry(grants=grants), repositories, is_anonymous=True)
    return identity if identity.repositories else None
