"""The changes that a migration's plan has not seen, and that could make it wrong."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from command_service.log.event_log import EventLog, StoredEvent, content_event
from command_service.workspaces.migrating.ledger import Ledger
from treering._server.graph.records import Layer, WorkspaceRecord
from treering._server.graph.source import GraphSource
from treering._server.graph.traversal import chunks
from treering.model import commands as c
from treering.model import events as e
from treering.model.bookmarks import stamp_at
from treering.model.migrations import ANYTHING, EVERY_AGGREGATE, Concerns, MigrationRun

_ARRIVING = (
    e.NodeAggregateWithNodeWasCreated,
    e.NodeVariantWasCreated,
    e.NodeAggregateNameWasChanged,
)
# These take nothing from content that has the old shape.
_PLAIN = (c.SetNodeProperties.__name__, c.CreateNodeAggregateWithNode.__name__)


class LateChange(NamedTuple):
    workspace_name: str
    node_aggregate_id: str
    # It was given so late, and does so little, that it might as well have followed the migration.
    could_follow: bool


class Lateness:
    def __init__(self, log: EventLog, graph: GraphSource, position: int) -> None:
        self._log = log
        self._graph = graph
        self._position = position
        self._ledger = Ledger(log, graph)

    def changes(self, run: MigrationRun, source: WorkspaceRecord) -> Iterator[LateChange]:
        """An aggregate may come several times."""
        if source.stream > run.began_at:
            yield LateChange(source.name, EVERY_AGGREGATE, could_follow=False)
        yield from self._in(source, run.source_checked_until, run.concerns)
        for draft in self._ledger.open_drafts(source):
            if draft.has_changes and run.version not in self._ledger.had_by(draft):
                # A lagging draft's types and properties have names from before another migration.
                concerns = ANYTHING if self._ledger.lags(draft) else run.concerns
                found = self._in(draft, run.drafts_checked_until, concerns)
                yield from (each for each in found if each.node_aggregate_id != EVERY_AGGREGATE)

    def _in(
        self, workspace: WorkspaceRecord, after: int, concerns: Concerns
    ) -> Iterator[LateChange]:
        views = self._graph.view(workspace), self._graph.view_at_fork(workspace)
        found = (x for x in self._events(workspace, after) if _could_matter(x[0], concerns))
        for chunk in chunks(found, 256, 256):
            ids = {event.node_aggregate_id for event, _ in chunk if isinstance(event, e.NodeEvent)}
            if not concerns.all_node_types:
                states = (each for view in views for each in view.aggregates(ids).values())
                ids = {x.id for x in states if x.node_type_name in concerns.node_type_names}
            for event, could_follow in chunk:
                if not isinstance(event, e.NodeEvent):
                    yield LateChange(workspace.name, EVERY_AGGREGATE, could_follow=False)
                elif (id_ := event.node_aggregate_id) in ids or isinstance(
                    event, e.NodeAggregateTypeWasChanged
                ):
                    yield LateChange(workspace.name, id_, could_follow)

    def _events(
        self, workspace: WorkspaceRecord, after: int
    ) -> Iterator[tuple[e.ContentEvent, bool]]:
        since, could_follow = self._log.stamp_at(after), False
        for stored in self._log.stream_events(Layer(workspace.stream, self._position), after):
            could_follow = _could_follow(stored, since, its_command=could_follow)
            yield content_event(stored), could_follow


def _could_follow(stored: StoredEvent, since: int, its_command: bool) -> bool:
    metadata = e.decode_metadata(stored.metadata)
    if metadata.command_class is None:
        return its_command
    given_at = metadata.initiating_timestamp
    return metadata.command_class in _PLAIN and given_at is not None and stamp_at(given_at) >= since


def _could_matter(event: e.ContentEvent, concerns: Concerns) -> bool:
    if isinstance(event, e.NodePropertiesWereSet) and not concerns.all_properties:
        names = {*event.property_values, *event.properties_to_unset}
        return not names.isdisjoint(concerns.property_names)
    always = (*_ARRIVING, e.NodeAggregateTypeWasChanged, e.DimensionEvent)
    return concerns.all_properties or isinstance(event, always)
