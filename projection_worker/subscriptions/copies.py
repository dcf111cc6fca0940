"""The stored state of a subscription: its copies, and its hooks' errors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from projection_worker import schemas
from projection_worker.subscriptions.copy_schemas import CopySchemas
from projection_worker.subscriptions.missed import Missed
from projection_worker.subscriptions.suspensions import Suspensions
from treering._server.postgres.connections import Connection
from treering._server.postgres.statements import Statements, as_json
from treering._server.runtime.backoff import Backoff
from treering.model.bookmarks import Bookmark
from treering.model.subscriptions import Failure, SubscriptionStatus, decode_failure

# The key of the projection's own version, beside those of its hooks.
PROJECTION = ""
# The `method` of the failure that says that the log is not the one this copy was built from.
RESUMING = "resuming"

_SQL = Statements(__package__, "copies.sql")
# Callers keep waiting through this many failed attempts, which take under a second.
_PASSING_FAILURES = 3
_BACKOFF = Backoff(first_seconds=0.1, longest_seconds=60)


class ProjectionCopy(msgspec.Struct, frozen=True):
    id: int
    repository: str
    subscription: str
    is_serving: bool
    versions: dict[str, int]
    position: int
    last_event_id: str
    boot_until: int | None
    error: Failure | None
    failed_attempts: int
    is_due: bool
    hook_error_count: int
    last_stamp: int
    log_id: str
    # Set if the log has lost its events after this one.
    fork_position: int | None
    missed: Missed
    # Of its subscription's rebuild, while there is one.
    next_versions: dict[str, int] | None
    has_suspensions: bool
    # The last erasure whose values it may have seen.
    erased_at: int

    @property
    def bookmark(self) -> Bookmark:
        return Bookmark(self.position, self.last_stamp)

    @property
    def is_booting(self) -> bool:
        return not self.is_serving or self.boot_until is None or self.position < self.boot_until

    @property
    def status(self) -> SubscriptionStatus:
        if self.error:
            return SubscriptionStatus.ERROR
        return SubscriptionStatus.BOOTING if self.is_booting else SubscriptionStatus.ACTIVE

    @property
    def is_parked(self) -> bool:
        is_on_another_log = self.has_lost_its_log and self.fork_position is None
        return self.failed_attempts > _PASSING_FAILURES or is_on_another_log

    @property
    def has_lost_its_log(self) -> bool:
        return self.error is not None and self.error.method == RESUMING

    def has_reached(self, wanted: Bookmark) -> bool:
        """What the log has lost says nothing about the events that it has now."""
        position = (self.fork_position or 0) if self.has_lost_its_log else self.position
        return Bookmark(position, self.last_stamp or wanted.stamp).has_reached(wanted)

    @property
    def schema(self) -> str:
        return schemas.copy_schema(self.repository, self.subscription, self.id)


class Surroundings(NamedTuple):
    """What a batch learns as it enters its copy. That saves it the statements to ask."""

    # Where the newest subscriber to content events begins, if there is one.
    subscribers_start: int | None
    # Whether a call has timed out lately, or a hook is suspended.
    has_timeouts: bool


def _copy(row: tuple[Any, ...]) -> ProjectionCopy:
    copy = ProjectionCopy(*row)
    return msgspec.structs.replace(copy, error=decode_failure(row[8])) if row[8] else copy


def all_copies(connection: Connection, repository: str) -> list[ProjectionCopy]:
    return [_copy(row) for row in connection.execute(_SQL("all"), [repository])]


def hook_errors_between(
    connection: Connection, repository: str, after: int, until: int, limit: int = 100
) -> list[Failure]:
    span = {"repository": repository, "after": after, "until": until, "limit": limit}
    return [decode_failure(row[0]) for row in connection.execute(_SQL("hook_errors_between"), span)]


class ProjectionCopies:
    def __init__(self, connection: Connection, repository: str, subscription: str) -> None:
        self.connection = connection
        self.schemas = CopySchemas(connection, repository, subscription)
        self.suspensions = Suspensions(connection, repository, subscription)
        self._names = (repository, subscription)
        self._key: dict[str, Any] = {"repository": repository, "subscription": subscription}

    def find(self, is_serving: bool, lock: bool = False) -> ProjectionCopy | None:
        statement = _SQL("lock" if lock else "find")
        row = self.connection.execute(statement, self._key | {"is_serving": is_serving}).fetchone()
        return _copy(row) if row else None

    def enter(self, copy: ProjectionCopy) -> Surroundings:
        """Until the transaction ends, plain table names mean this copy's, then the durable ones."""
        path = f"{copy.schema}, {schemas.durable_schema(*self._names)}, public"
        values = self._key | {"path": path, "id": copy.id}
        ((_, *found),) = self.connection.execute(_SQL("enter"), values)
        return Surroundings(*found)

    def add(self, is_serving: bool, versions: dict[str, int]) -> ProjectionCopy:
        """With an empty schema."""
        self.connection.execute(
            _SQL("add"), self._key | {"is_serving": is_serving, "versions": as_json(versions)}
        )
        copy = self.find(is_serving)
        assert copy is not None
        self.schemas.create(copy.id)
        return copy

    def remove(self, copy: ProjectionCopy) -> None:
        self.connection.execute(_SQL("remove"), {"id": copy.id})
        self.schemas.retire(copy.id)

    def advance(self, copy: ProjectionCopy, notification: dict[str, str]) -> None:
        encoded = {"versions": as_json(copy.versions), "missed": as_json(copy.missed)}
        values = msgspec.structs.asdict(copy) | encoded
        self.connection.execute(_SQL("advance"), values | notification)

    def begin_boot(self, copy: ProjectionCopy, head: int) -> None:
        self.connection.execute(_SQL("begin_boot"), {"id": copy.id, "head": head})

    def complete_views(self) -> None:
        """Setting up the serving copy may have added tables or columns."""
        self.schemas.lock_views()
        if serving := self.find(is_serving=True):
            self.schemas.complete_views(serving.id)

    def forget_errors_after(self, position: int) -> None:
        """The log has lost those positions, and will give them to other events."""
        self.connection.execute(_SQL("forget_errors_after"), self._key | {"position": position})

    def drop_retired(self) -> None:
        self.schemas.drop_retired()

    def park(self, copy: ProjectionCopy, failure: Failure, is_lasting: bool = False) -> None:
        """Callers stop waiting after a few attempts, or at once if the failure is lasting."""
        attempts = max(copy.failed_attempts, _PASSING_FAILURES if is_lasting else 0) + 1
        values = {"id": copy.id, "position": copy.position, "error": as_json(failure)}
        retry = {"attempts": attempts, "pause": _BACKOFF.after(attempts)}
        self.connection.execute(_SQL("park"), values | retry)

    def note_fork(self, copy: ProjectionCopy, position: int, failure: Failure) -> bool:
        """False if another replica has moved the copy meanwhile."""
        values = {"id": copy.id, "last_event_id": copy.last_event_id, "fork_position": position}
        noted = self.connection.execute(_SQL("note_fork"), values | {"error": as_json(failure)})
        return noted.rowcount > 0

    def reactivate(self) -> None:
        self.connection.execute(_SQL("reactivate"), self._key)

    def store_hook_errors(self, copy: ProjectionCopy, failures: Sequence[Failure]) -> None:
        self.connection.execute(
            _SQL("store_hook_errors"), self._key | {"failures": as_json(failures)}
        )
        self.connection.execute(_SQL("count_hook_errors"), {"id": copy.id, "count": len(failures)})

    def newest_hook_errors(self) -> list[Failure]:
        rows = self.connection.execute(_SQL("newest_hook_errors"), self._key)
        return [decode_failure(row[0]) for row in rows]

    def forget_errors_of(self, hooks: Sequence[str]) -> None:
        self.connection.execute(_SQL("forget_errors"), self._key | {"hooks": list(hooks)})

    def drop_old_hook_errors(self) -> None:
        self.connection.execute(_SQL("drop_old_hook_errors"), self._key)
