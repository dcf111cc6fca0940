"""Changes to the graph, kept in memory over a bounded cache and written in bulk."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple

from treering._server.graph.records import LATEST, Aggregate, Layer, WorkspaceRecord
from treering._server.graph.source import View
from treering._server.graph.stored import READS, StoredGraph, StoredView
from treering._server.graph.stream_cache import Fork, StreamCache
from treering._server.graph.versions import (
    AggregateChange,
    Change,
    Layout,
    WorkspaceChange,
    add_versions,
)
from treering._server.graph.working_view import AGGREGATE_BYTES, WorkingView
from treering._server.postgres.connections import Connection
from treering._server.postgres.statements import fetched_in_parts
from treering._server.postgres.writes import Writes
from treering.limits import MIB
from treering.model.identifiers import LIVE

# A worker has three of these during a replay.
CACHE_BYTES = 80 * MIB
_PENDING_BYTES = 16 * MIB
_WORTH_WRITING = 128


class Mark(NamedTuple):
    """Where a unit of work stood, within one transaction. Only it reads the fields."""

    made: int
    written: int
    times_forgotten: int


class UnitOfWork:
    """One writer's graph. It lives across transactions, each framed by `begin` and `committed`.

    Changes are counted: `_made` is their number, and the first `_written` of them are in the
    transaction. Every aggregate with an unwritten change is in the cache, so the rows of any
    other can be read from the tables as they are.
    """

    stored: StoredGraph
    layout = Layout()

    def __init__(self, schema: str, cache_bytes: int = CACHE_BYTES) -> None:
        self.schema = schema
        # Lets the owner take savepoints, and observe changes.
        self.before_writing: Callable[[], None] = lambda: None
        self.on_change: Callable[[AggregateChange], None] = lambda change: None
        self._cache_bytes = cache_bytes
        self._changes: list[Change] = []
        self._made = self._written = self._dropped = self._times_forgotten = 0
        self._pending_weight = self._cached_weight = 0
        self._workspaces: dict[str, WorkspaceRecord | None] = {}
        self._streams: dict[int, StreamCache] = {}
        self._views: dict[int, WorkingView] = {}
        self._trusted_state: Hashable = None
        self._replan_at = 1_000

    # Transactions

    def begin(self, connection: Connection, stored_state: Hashable) -> None:
        """The cache is trusted only if the tables are in the state that the last commit left."""
        if stored_state != self._trusted_state:
            self.forget()
        self._trusted_state = None
        self.stored = StoredGraph(connection, self.schema, LATEST)

    def note_empty_tables(self) -> None:
        """Until the cache runs over, nobody then has to ask them whether an id is taken."""
        if live := self.workspace(LIVE):
            self.cache_of(live).misses_nothing = True

    def committed(self, state: Hashable) -> None:
        self._drop_written()
        self._trusted_state = state

    # Writing

    def writes(self) -> Writes:
        """For rows of the owner's that are to go along with the graph's."""
        return Writes(self.stored.connection, self.schema)

    @property
    def is_worth_writing(self) -> bool:
        """Whether enough has gathered for the server to work on while the owner goes on."""
        return self._made - self._written >= _WORTH_WRITING

    def write(self, along: Writes, until: Mark | None = None, wait: bool = True) -> None:
        """For the owner: its rows and the pending changes, or those from before a mark."""
        count = until.made if until else self._made
        if count > self._written:
            changes = self._changes[self._written - self._dropped : count - self._dropped]
            add_versions(along, changes, self.layout)
        along.send(wait)
        self._written = max(count, self._written)
        if count > self._replan_at:
            # Autovacuum, which would renew the plans, cannot see into a long transaction.
            self.stored.connection.execute("DISCARD PLANS")
            self._replan_at = 4 * count

    def write_pending(self) -> None:
        """For whoever is about to read the tables."""
        self.require_written(self._made)

    def require_written(self, change_number: int) -> None:
        # A cache may remember the number of a change that was rolled back.
        if self._written < min(change_number, self._made):
            self.before_writing()
            self.write(self.writes())

    # Marks

    def mark(self) -> Mark:
        return Mark(self._made, self._written, self._times_forgotten)

    def roll_back(self, mark: Mark) -> None:
        """Take back the changes since the mark.

        Rows are the owner's to roll back: in `before_writing`, it writes until the mark and takes
        a savepoint.
        """
        if self._written > mark.made or self._times_forgotten > mark.times_forgotten:
            self.forget()
        while self._changes and self._made > mark.made:
            self._made -= 1
            self._undo(self._changes.pop())

    def roll_back_writes(self, mark: Mark) -> None:
        """The rows written since the mark are gone, but their changes stand: write them again."""
        self._written = mark.written

    def _undo(self, change: Change) -> None:
        if isinstance(change, AggregateChange):
            self.cache_of(change.workspace).undo(change)
            return
        self._workspaces[change.name] = change.old
        if change.new and change.new.stream == change.position:
            # Another event will get this position, and maybe another stream this number.
            if cache := self._streams.pop(change.position, None):
                cache.drop()
            self._views.pop(change.position, None)

    # Memory

    def forget(self) -> None:
        """Drop the cache and all unwritten changes."""
        self._written = self._made
        self._times_forgotten += 1
        self._drop_written()
        self._workspaces.clear()
        while self._streams:
            self._streams.popitem()[1].drop()
        self._views.clear()
        self._cached_weight = 0

    def weigh(self, size: int, pending: bool = False) -> None:
        self._cached_weight += size
        self._pending_weight += size if pending else 0

    @property
    def is_full(self) -> bool:
        return self._cached_weight > self._cache_bytes

    @property
    def is_empty(self) -> bool:
        return not self._cached_weight

    def trim(self) -> None:
        """Keep memory bounded by spilling into the transaction. Never during a hook's call."""
        if self._cached_weight > self._cache_bytes:
            self.write_pending()
            self.forget()
        elif self._pending_weight > _PENDING_BYTES:
            self.write_pending()
            self._drop_written()

    def _drop_written(self) -> None:
        self._dropped, self._changes, self._pending_weight = self._made, [], 0

    # Changing

    def put(
        self, position: int, workspace: WorkspaceRecord, old: Aggregate | None, new: Aggregate
    ) -> None:
        """Replace an aggregate. Without placements, it ceases to exist."""
        change = AggregateChange(position, workspace, new.id, old, new if new.placements else None)
        cache = self.cache_of(workspace)
        self._changes.append(change)
        self._made += 1
        cache.record(change, self._made)
        self.weigh(AGGREGATE_BYTES, True)
        self.on_change(change)

    def put_workspace(self, position: int, name: str, new: WorkspaceRecord | None) -> None:
        self._changes.append(WorkspaceChange(position, name, self.workspace(name), new))
        self._made += 1
        self._workspaces[name] = new
        self.weigh(AGGREGATE_BYTES, pending=True)
        base = self._workspaces.get(new.base_name) if new and new.base_name else None
        if new and base and (new.stream, new.inherited) == (position, base.layers(position)):
            self.cache_of(new).fork = Fork(base, self.cache_of(base), position)

    def rewrite(self, change: Callable[[Connection], None]) -> None:
        """For what changes stored versions in place."""
        self.before_writing()
        self.write_pending()
        change(self.stored.connection)
        self.forget()

    # Reading

    def cache_of(self, workspace: WorkspaceRecord) -> StreamCache:
        cache = self._streams.get(workspace.stream)
        if cache is None:
            # A fork reads its lower layers from the tables, so those must be written first.
            cache = StreamCache(rests_on=self._made if workspace.inherited else 0)
            self._streams[workspace.stream] = cache
        return cache

    def rows_after_writing(
        self, statement: str, parameters: dict[str, Any]
    ) -> list[tuple[Any, ...]]:
        self.write_pending()
        return self.stored.rows(statement, parameters)

    def workspace(self, name: str) -> WorkspaceRecord | None:
        if name not in self._workspaces:
            self._workspaces[name] = self.stored.read_workspace(name)
            self.weigh(AGGREGATE_BYTES)
        return self._workspaces[name]

    def workspaces(self) -> list[WorkspaceRecord]:
        self.write_pending()
        return self.stored.workspaces()

    def view(self, workspace: WorkspaceRecord) -> WorkingView:
        view = self._views.get(workspace.stream)
        if view is None:
            view = self._views[workspace.stream] = WorkingView(self, workspace)
        return view

    def view_at_fork(self, workspace: WorkspaceRecord) -> View:
        return StoredView(self.rows_after_writing, workspace.inherited)

    def changed_ids(self, layer: Layer, after: int, is_root: bool) -> list[str]:
        self.write_pending()
        return self.stored.changed_ids(layer, after, is_root)

    def iterate_changed_ids(self, layer: Layer, after: int, is_root: bool) -> Iterator[str]:
        """For spans that may be as large as an import."""
        self.write_pending()
        span = {"stream": layer.stream, "after": after, "until": layer.position, "is_root": is_root}
        rows = fetched_in_parts(self.stored.connection, READS("changed_ids", self.schema), span)
        return (aggregate_id for (aggregate_id,) in rows)

    def as_of(self, position: int) -> StoredGraph:
        self.write_pending()
        return StoredGraph(self.stored.connection, self.schema, position)
