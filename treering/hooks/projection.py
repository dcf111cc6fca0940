"""Projections run in the worker, each with its own position, tables and hooks."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from treering.hooks.context import Context
from treering.model.arguments import separate
from treering.model.events import Envelope, Event
from treering.model.queue import Trigger, encode_data

if TYPE_CHECKING:
    from psycopg import Connection, Cursor


class CurrentBatch(Protocol):
    """The transaction that a call runs in."""

    @property
    def schema(self) -> str:
        """Where this copy's tables are."""

    @property
    def is_booting(self) -> bool:
        """Its events are old ones to the caller, as in a rebuild."""

    @property
    def has_content_subscribers(self) -> bool:
        """Whether anybody takes content events from the queue. Asking costs no statement."""

    def connection(self, owner: str = "") -> Connection[tuple[Any, ...]]: ...

    def flush(self, tags: Iterable[str]) -> None: ...

    def trigger(self, trigger: Trigger) -> None: ...


@dataclass(frozen=True, kw_only=True)
class ProjectionContext(Context):
    batch: CurrentBatch

    @property
    def connection(self) -> Connection[tuple[Any, ...]]:
        """In the batch's transaction, which the worker ends. Settings last for the present call."""
        return self.batch.connection(self.name)

    def execute(
        self, statement: str, parameters: Sequence[Any] | Mapping[str, Any] | None = None
    ) -> Cursor[tuple[Any, ...]]:
        """Run SQL on the caller's own tables, whose names need no schema."""
        return self.connection.execute(statement.encode(), parameters)

    def flush(self, *tags: str) -> None:
        """Publish cache tags when the batch commits. Has no effect for old events."""
        self.batch.flush(separate(tags, "tags"))

    def trigger(self, module: str, event: str, data: Any = None, *, key: str | None = None) -> None:
        """Publish an event when the batch commits. Has no effect for old events."""
        text = encode_data(data)
        self.batch.trigger(
            Trigger(module=module, event=event, data_json=text, key=key, publisher=self.name)
        )


class OwnsTables:
    # CREATE statements. A rebuild makes these tables anew and fills them from the whole log.
    tables: ClassVar[str] = ""
    # Raise it when the tables or their meaning change: that starts a rebuild.
    version: ClassVar[int] = 1
    # CREATE … IF NOT EXISTS statements, run at each start. These tables survive rebuilds.
    durable_tables: ClassVar[str] = ""


class Projection(OwnsTables):
    """Override `apply`. If it raises, the subscription parks at the last good request."""

    # It deletes what `ValuesWereErased` tells of. Otherwise an erasure starts a rebuild.
    handles_erasure: ClassVar[bool] = False

    def __init__(self, context: ProjectionContext) -> None:
        self.context = context

    def apply(self, event: Event, envelope: Envelope) -> None:
        raise NotImplementedError

    @property
    def state(self) -> Any:
        """What this projection's hooks get to read, as `context.state`."""
        return self

    def set_up(self, is_new: bool) -> None:
        """At each start, and for each new copy."""
        if is_new and self.tables:
            self.context.execute(self.tables)

    # For a projection that gathers changes in memory and writes them in bulk.

    def before_batch(self, position: int) -> None:
        """`position` is the stored one. Another replica may have moved it."""

    def prefetch(self, events: Sequence[Event]) -> None:
        """These events are about to be applied."""

    def checkpoint(self) -> Callable[[], None]:
        """A hook takes a savepoint, maybe a nested one. The result is called on its rollback."""
        return lambda: None

    def before_commit(self) -> None:
        pass

    def after_commit(self, position: int) -> None:
        pass
