"""The commands that go back. Hooks see each as one command, with the events of all its steps."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from datetime import timedelta
from itertools import chain, islice

from msgspec.structs import replace

from command_service.document_guard import DocumentGuard
from command_service.going_back.arranging import Arranging
from command_service.going_back.conflicts import LaterChanges
from command_service.going_back.earlier import Earlier
from command_service.going_back.filling import Filling
from command_service.going_back.goal import Goal
from command_service.going_back.marks import ReturningEdits
from command_service.going_back.obstacles import Obstacle, obstacles
from command_service.going_back.past import HistoryWindow, Span
from command_service.going_back.restoring import restoring
from command_service.going_back.stepper import Stepper
from command_service.going_back.undoing import Around, Undoing
from command_service.log.event_log import content_event
from command_service.log.ids import new_id
from command_service.log.transaction import Transaction
from command_service.rules.decide import decide
from command_service.rules.situation import Situation
from command_service.workspaces.migrating import ledger
from treering import errors, limits
from treering._server.graph.records import NO_PARENT, Layer, WorkspaceRecord
from treering._server.graph.source import View, require_workspace
from treering._server.graph.traversal import child_aggregates
from treering.errors import Conflict
from treering.model import commands as c
from treering.model import events as e
from treering.model.points import Point


def go_back(
    transaction: Transaction,
    command: c.RestoreNodes | c.UndoRequests,
    origin: e.Metadata,
    guard: DocumentGuard | None,
    window: timedelta,
) -> None:
    going = _GoingBack(transaction, command, origin, guard, window)
    if isinstance(command, c.RestoreNodes):
        going.restore(command)
    else:
        going.undo(command.positions)


class _GoingBack:
    def __init__(
        self,
        transaction: Transaction,
        command: c.RestoreNodes | c.UndoRequests,
        origin: e.Metadata,
        guard: DocumentGuard | None,
        window: timedelta,
    ) -> None:
        workspace = require_workspace(transaction.graph, command.workspace_name)
        view, model = transaction.graph.view(workspace), transaction.model
        transaction.write_pending()
        self._transaction = transaction
        self._start = transaction.position
        self._origin = origin
        self._guard = guard
        self._source_name = command.source_workspace_name or workspace.name
        self._past = HistoryWindow(transaction.connection, model.repository, window)
        self._situation = Situation(model, workspace, view, transaction.now, new_id)
        self._dimension_events = self._dimension_events_of(workspace, self._start)
        self._points = _points_of_roots(view)

    def restore(self, command: c.RestoreNodes) -> None:
        id_, model = command.node_aggregate_id, self._transaction.model
        if command.position > self._start:
            raise errors.PositionNotFound(f"The log ends at position {self._start}.")
        self._past.require_kept(position := self._past.at(command.position))
        if (source := self._source_at(position)) is None:
            raise errors.WorkspaceDoesNotExist(
                f"The workspace {self._source_name!r} did not exist at position {position}.",
                workspace_name=self._source_name,
            )
        (earlier,) = self._earlier(source, position, source.layers(position))
        self._require_readable([id_], position, earlier)
        if (top := earlier.aggregate(id_)) is None:
            raise errors.NodeAggregateCurrentlyDoesNotExist(
                f"{id_!r} did not exist in {source.name!r} at position {position}.",
                node_aggregate_id=id_,
            )
        goal = restoring(model, self._situation.view, earlier, top, command.extent)
        self._require_readable(goal.wanted, position, earlier)
        found = self._conflicts(obstacles(self._situation, goal), position, earlier)
        # Its rows may have gone meanwhile.
        self._past.require_kept(position)
        if found:
            raise _refusal(errors.RestoreIsBlocked, f"{id_!r} cannot be restored", found)
        self._reach(goal, position)

    def undo(self, positions: Collection[int]) -> None:
        """The last request first. Once one is blocked, the others only add to the refusal."""
        spans, workspace = self._past.spans(positions), self._situation.workspace
        self._past.require_kept(spans[0].after)
        conflicts: list[Conflict] = []
        left_undone: set[str] = set()
        for span in reversed(spans):
            self._transaction.require_caller()
            records = self._past.migrations(span, self._source_name)
            ledger.reverse(self._transaction, records, workspace, self._origin)
            if (found := self._undoing(span)) is None:
                continue
            undoing, around = found
            in_the_way = [each for each in undoing.obstacles if each.id not in left_undone]
            if not (conflicts or in_the_way):
                self._transaction.write_pending()
                in_the_way += obstacles(self._situation, undoing.goal)
                in_the_way += undoing.later_references()
            room = limits.LISTED_OBSTACLES - len(conflicts)
            conflicts += self._conflicts(in_the_way[:room], span.until, around.after)
            if conflicts:
                left_undone |= undoing.changed_ids
            else:
                self._reach(undoing.goal, span.until, self._returning_edits(span, around))
        self._past.require_kept(spans[0].after)
        if conflicts:
            raise _refusal(errors.UndoIsBlocked, "Nothing was undone", conflicts)

    def _undoing(self, span: Span) -> tuple[Undoing, Around] | None:
        if (new := self._source_at(span.until)) is None:
            return None
        old, graph = self._source_at(span.after), self._past.graph(span.until)
        layers = [old.layers(span.after) if old else new.inherited, new.layers(span.until)]
        ids = graph.changed_ids(layers[1][0], span.after, is_root=not new.inherited)
        if old and old.inherited and (old.stream, old.inherited) != (new.stream, new.inherited):
            layers += [old.inherited, new.inherited]
            if old.stream != new.stream:
                ids += graph.changed_ids(layers[0][0], 0, is_root=False)
        if not ids:
            return None
        before, after, *forks = self._earlier(new, span.until, *layers)
        around = Around(before, after, (forks[0], forks[1]) if forks else ())
        undoing = Undoing(self._situation, around, dict.fromkeys(ids))
        self._require_readable(undoing.changed_ids, span.after, before)
        self._require_readable(undoing.changed_ids, span.until, after)
        return undoing, around

    def _returning_edits(self, span: Span, around: Around) -> ReturningEdits | None:
        draft = self._source_at(span.after)
        if draft and around.forks and self._situation.workspace.base_name:
            return ReturningEdits(self._transaction.log(), draft, span.after, around)
        return None

    def _reach(self, goal: Goal, position: int, returning: ReturningEdits | None = None) -> None:
        then = self._transaction.log().event_at(position)
        origin = replace(self._origin, as_of=then.recorded_at if then else None)
        top_down = goal.top_down()
        Arranging(self._stepper(origin), goal).run(top_down)
        for _, wanted in goal.pairs(top_down):
            assert wanted is not None
            marks = tuple(returning.marks(wanted.id)) if returning else ()
            Filling(self._stepper(replace(origin, contested=marks)), wanted).run()

    def _stepper(self, origin: e.Metadata) -> Stepper:
        rules = self._guard.decide if self._guard else decide
        return Stepper(self._transaction, self._situation, origin, rules)

    # The past

    def _source_at(self, position: int) -> WorkspaceRecord | None:
        return self._past.graph(position).workspace(self._source_name)

    def _earlier(
        self, source: WorkspaceRecord, position: int, *layers: Sequence[Layer]
    ) -> list[View]:
        """With the changes that the dimensions have had since the position."""
        graph, dimensions = self._past.graph(position), self._transaction.model.dimensions
        changes = list(self._dimension_events)
        # A publish or rebase gives them new positions.
        for had in self._dimension_events_of(source, position) if changes else ():
            same = (x for x in changes if (x.source, x.target) == (had.source, had.target))
            if found := next(same, None):
                changes.remove(found)
        points = _points_of_roots(Earlier(graph, source.layers(position), changes))
        dropped = {each for each in points - self._points if not dimensions.allows(each)}
        return [Earlier(graph, each, changes, dropped) for each in layers]

    def _dimension_events_of(
        self, workspace: WorkspaceRecord, position: int
    ) -> list[e.DimensionEvent]:
        found = self._transaction.log().node_events(workspace, position, "", 0, limits.PAGE_ITEMS)
        return [each for each in map(content_event, found) if isinstance(each, e.DimensionEvent)]

    # Refusing

    def _require_readable(self, ids: Collection[str], position: int, view: View) -> None:
        if self._guard:
            self._guard.require_none_withheld(self._situation.workspace, ids)
            if source := self._source_at(position):
                today = self._past.graph(self._start)
                self._guard.require_none_withheld_then(source, position, view, today, ids)

    def _conflicts(self, found: Iterable[Obstacle], since: int, view: View) -> list[Conflict]:
        listed = list(islice(found, limits.LISTED_OBSTACLES))
        if not listed:
            return []
        named = chain.from_iterable((each.id, each.culprit_id or each.id) for each in listed)
        self._require_readable(set(named), since, view)
        log, workspace = self._transaction.log(), self._situation.workspace
        return list(map(LaterChanges(log, workspace, since, self._start, view).as_conflict, listed))


def _points_of_roots(view: View) -> set[Point]:
    return {point for root in child_aggregates(view, NO_PARENT) for point in root.placements}


def _refusal(
    kind: type[errors.TreeringError], opening: str, conflicts: Sequence[Conflict]
) -> errors.TreeringError:
    others = len(conflicts) - 1
    at_least = "at least " if len(conflicts) == limits.LISTED_OBSTACLES else ""
    more = f" That is the first of {at_least}{len(conflicts):,} obstacles." if others else ""
    refusal = kind(f"{opening}: {conflicts[0].message}{more}")
    refusal.conflicts = tuple(conflicts)
    return refusal
