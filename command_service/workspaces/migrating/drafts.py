"""A draft's commands, as they would have been given after the migrations that it has missed."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from command_service.rules.reverting import RevertNodeAggregate
from command_service.workspaces.migrating.folding import Fold, Values
from command_service.workspaces.migrating.ledger import Pending
from command_service.workspaces.moved_points import with_points_moved
from command_service.workspaces.recorded import RecordedCommand
from treering._server.graph.source import View
from treering.model import commands as c
from treering.model import events as e
from treering.model.content_model import ContentModel
from treering.model.migrations import Amendment, PointMove, after_moves

# Each call reads them anew, since a draft may be too large to hold.
Commands = Callable[[], Iterator[RecordedCommand]]
Creation = e.NodeAggregateWithNodeWasCreated


class MigratedDraft:
    def __init__(self, model: ContentModel, draft: View, at_fork: View) -> None:
        self._model = model
        self._draft = draft
        self._at_fork = at_fork

    def commands(self, given: Commands, missed: Sequence[Pending]) -> Iterator[RecordedCommand]:
        read: Commands = partial(self._without_leftovers, given)
        moves: list[PointMove] = []
        for each in missed:
            moves += each.landed.moves
            amendments = list(self._still_shown(each.amendments.values(), moves))
            read = partial(self._amended, read, each.landed, amendments)
        return read()

    def _still_shown(
        self, amendments: Iterable[Amendment], moves: Sequence[PointMove]
    ) -> Iterator[Amendment]:
        for each in amendments:
            if shown := self._draft.aggregate(each.node_aggregate_id):
                origins = {after_moves(origin, moves) for origin in shown.nodes}
                yield replace(each, nodes=tuple(x for x in each.nodes if x.origin in origins))

    def _amended(
        self, read: Commands, landed: e.MigrationWasRecorded, amendments: Iterable[Amendment]
    ) -> Iterator[RecordedCommand]:
        """Those that were given after the migration had last looked stay as they are."""
        folds = {each.node_aggregate_id: Fold(each, self._model) for each in amendments}
        moved = partial(with_points_moved, landed.moves)
        for recorded in map(moved, read()):
            if recorded.position <= landed.drafts_checked_until:
                _study(recorded, folds)
        for fold in folds.values():
            fold.end_study()
        closing = (command for each in folds.values() for command in each.close())
        for recorded in map(moved, read()):
            if recorded.position > landed.drafts_checked_until:
                yield from closing
                yield recorded
            elif rewritten := _rewritten(recorded, folds):
                yield rewritten
        yield from closing

    # The migration has not seen what the draft had and has lost again, so nothing amends it.

    def _without_leftovers(self, read: Commands) -> Iterator[RecordedCommand]:
        unbuildable: set[str] = set()
        for recorded in read():
            for event in _creations(recorded):
                is_unknown = event.node_type_name not in self._model.node_types
                is_lost = is_unknown or event.parent_node_aggregate_id in unbuildable
                if is_lost and not self._draft.aggregate(event.node_aggregate_id):
                    unbuildable.add(event.node_aggregate_id)
            command = recorded.command
            if recorded.node_aggregate_id in unbuildable:
                continue
            if isinstance(command, c.ChangeNodeAggregateType):
                if not self._is_left_behind(command.node_aggregate_id, command.new_node_type_name):
                    yield recorded
            elif isinstance(command, c.SetNodeProperties):
                values = self._not_left_over(command.node_aggregate_id, command.property_values)
                if values:
                    yield _with(recorded, replace(command, property_values=values))
            else:
                yield _with_creations(recorded, self._creation_without_leftovers)

    def _creation_without_leftovers(self, event: Creation) -> Creation:
        id_, shown = event.node_aggregate_id, self._draft.aggregate(event.node_aggregate_id)
        if shown and self._is_left_behind(id_, event.node_type_name):
            event = replace(event, node_type_name=shown.node_type_name)
        values = self._not_left_over(id_, event.initial_property_values)
        return replace(event, initial_property_values=values)

    def _is_left_behind(self, id_: str, node_type_name: str) -> bool:
        shown = self._draft.aggregate(id_)
        is_its_type = shown is not None and shown.node_type_name == node_type_name
        return not (is_its_type or node_type_name in self._model.node_types)

    def _not_left_over(self, id_: str, values: Values) -> dict[str, e.PropertyValue]:
        shown = self._draft.aggregate(id_)
        if (known := shown or self._at_fork.aggregate(id_)) is None:
            return dict(values)
        node_type = self._model.node_types.get(known.node_type_name)
        names = (
            {name for node in shown.nodes.values() for name in node.properties} if shown else set()
        )
        names.update(node_type.properties if node_type else ())
        return {name: x for name, x in values.items() if name in names or x.value is None}


def _study(recorded: RecordedCommand, folds: dict[str, Fold]) -> None:
    named = {getattr(each, "node_aggregate_id", None) for each in recorded.events}
    for id_ in {recorded.node_aggregate_id, *named}:
        if fold := folds.get(id_ or ""):
            fold.study(recorded)
    for event in _creations(recorded):
        if fold := folds.get(event.node_aggregate_id):
            fold.study_creation(event)


def _rewritten(recorded: RecordedCommand, folds: dict[str, Fold]) -> RecordedCommand | None:
    command, own = recorded.command, folds.get(recorded.node_aggregate_id or "")
    if own and isinstance(command, c.SetNodeProperties):
        edit = own.edit(command)
        return _with(recorded, edit) if edit.property_values else None
    carried = {each.node_aggregate_id for each in _creations(recorded)}
    for event in recorded.events:
        if fold := folds.get(id_ := getattr(event, "node_aggregate_id", "")):
            _note(fold, event, is_rewritten=id_ in carried)
    if own and isinstance(command, c.ChangeNodeAggregateType):
        new_type = own.type_for(command.new_node_type_name)
        return _with(recorded, replace(command, new_node_type_name=new_type))
    if own and isinstance(command, c.ChangeNodeAggregateName):
        own.renaming()
    return _with_creations(
        recorded, lambda x: its.creation(x) if (its := folds.get(x.node_aggregate_id)) else x
    )


def _note(fold: Fold, event: e.ContentEvent, is_rewritten: bool) -> None:
    if isinstance(event, e.NodeVariantWasCreated):
        fold.variant(event)
    elif isinstance(event, e.NodePropertiesWereSet):
        names = (*event.property_values, *event.properties_to_unset)
        fold.other_write(event.origin_dimension_space_point, names)
    elif isinstance(event, Creation) and not is_rewritten:
        fold.other_write(event.origin_dimension_space_point, event.initial_property_values)


def _creations(recorded: RecordedCommand) -> list[Creation]:
    """Those whose values it carries. A tethered child's come from its type."""
    found = [each for each in recorded.events if isinstance(each, Creation)]
    if isinstance(recorded.command, c.CreateNodeAggregateWithNode):
        return found[:1]
    is_verbatim = isinstance(recorded.command, c.CopyNodesRecursively | RevertNodeAggregate)
    return found if is_verbatim else []


def _with_creations(
    recorded: RecordedCommand, change: Callable[[Creation], Creation]
) -> RecordedCommand:
    if not (changed := {x.node_aggregate_id: change(x) for x in _creations(recorded)}):
        return recorded
    events = [
        changed.get(each.node_aggregate_id, each) if isinstance(each, Creation) else each
        for each in recorded.events
    ]
    command, was, top = recorded.command, _creations(recorded)[0], next(iter(changed.values()))
    if isinstance(command, c.CreateNodeAggregateWithNode):
        # A default stays the type's own business, unless the migration has changed it.
        values = {
            name: each
            for name, each in top.initial_property_values.items()
            if name in command.initial_property_values
            or each != was.initial_property_values.get(name)
        }
        command = replace(
            command,
            node_type_name=top.node_type_name,
            node_name=top.node_name,
            initial_property_values=values,
        )
    elif isinstance(command, c.CopyNodesRecursively):
        command = replace(command, target_node_name=top.node_name)
    return RecordedCommand(recorded.position, command, recorded.origin, events)


def _with(recorded: RecordedCommand, command: c.NodeCommand) -> RecordedCommand:
    return RecordedCommand(recorded.position, command, recorded.origin, recorded.events)
