"""Working one aggregate's amendment into the commands that editors have given for it.

Commands that were merely added at a draft's end could be discarded or published apart from the
edits that they correct, and would hide who wrote what. So each new value takes the place of the old
one that it was made from. Only what has no such place is added, for the aggregate's last author.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from msgspec.structs import replace

from command_service.workspaces.recorded import RecordedCommand
from treering.model import commands as c
from treering.model import events as e
from treering.model.content_model import ContentModel
from treering.model.migrations import AmendedNode, Amendment
from treering.model.node_types import PropertyScope
from treering.model.points import Point
from treering.model.values import is_same

Values = Mapping[str, e.PropertyValue]

_UNKNOWN = object()


class _Source(NamedTuple):
    """The property of the editors' that a new value was made from."""

    name: str
    is_renamed: bool = False


class Fold:
    """First let it `study` the draft's commands, then have it rewrite them, and last `close`."""

    def __init__(self, amendment: Amendment, model: ContentModel) -> None:
        self._id = amendment.node_aggregate_id
        self._name = amendment.node_name
        self._model = model
        self._node_type = model.node_types.get(amendment.node_type_name)
        self._nodes = {each.origin: each for each in amendment.nodes}
        self._further = further_commands(amendment)
        self._last: RecordedCommand | None = None
        self._drafted_type: str | None = None
        self._drafted_name: str | None = None
        self._done_renaming: c.NodeCommand | None = None
        # By origin and name: the editors' last value, and how many writes are yet to be rewritten.
        self._written: dict[Point, dict[str, Any]] = defaultdict(dict)
        self._writes_left: dict[tuple[Point, str], int] = defaultdict(int)
        # What the rewritten commands have given so far.
        self._shown = {origin: dict(node.replaced) for origin, node in self._nodes.items()}

    # Studying

    def study(self, recorded: RecordedCommand) -> None:
        self._last, command = recorded, recorded.command
        if isinstance(command, c.SetNodeProperties):
            self._note_write(command.origin_dimension_space_point, command.property_values)
        elif (
            isinstance(command, c.ChangeNodeAggregateType) and command.node_aggregate_id == self._id
        ):
            self._drafted_type = command.new_node_type_name
        elif isinstance(command, c.ChangeNodeAggregateName):
            self._drafted_name = command.new_node_name

    def study_creation(self, event: e.NodeAggregateWithNodeWasCreated) -> None:
        self._drafted_type, self._drafted_name = event.node_type_name, event.node_name
        self._note_write(event.origin_dimension_space_point, event.initial_property_values)

    def end_study(self) -> None:
        """The editors may have given it the very type or name that it had, which the plan cannot
        see. Their commands would then undo the target's."""
        kinds, new = set(map(type, self._further)), self._node_type
        if (
            new
            and self._drafted_type not in (None, new.name)
            and c.ChangeNodeAggregateType not in kinds
        ):
            self._further.append(
                c.ChangeNodeAggregateType(
                    node_aggregate_id=self._id,
                    new_node_type_name=new.name,
                    strategy=c.TypeChangeStrategy.HAPPYPATH,
                )
            )
        name = self._name
        if (
            name
            and self._drafted_name not in (None, name)
            and c.ChangeNodeAggregateName not in kinds
        ):
            self._further.append(
                c.ChangeNodeAggregateName(node_aggregate_id=self._id, new_node_name=name)
            )

    def _note_write(self, origin: Point, values: Values) -> None:
        for name, each in values.items():
            self._written[origin].pop(name, None)
            self._written[origin][name] = each.value
            self._writes_left[origin, name] += 1

    def _sources(self, node: AmendedNode) -> dict[str, _Source]:
        """The same name, or an old one with the same value, or else the last old one written."""
        written, changes = self._written[node.origin], node.changes
        retired = [x for x in written if x in node.values and node.values[x] is None]
        sources = {name: _Source(name) for name in changes if name in written}
        for name in changes.keys() - sources.keys():
            for old in retired:
                if is_same(written[old], changes[name]):
                    sources[name] = _Source(old, is_renamed=True)
        renamed = {each.name for each in sources.values() if each.is_renamed}
        for old in [each for each in retired if each not in renamed][-1:]:
            sources = dict.fromkeys(changes, _Source(old)) | sources
        return sources

    # Rewriting

    def edit(self, command: c.SetNodeProperties) -> c.SetNodeProperties:
        origin = command.origin_dimension_space_point
        values = self._rewritten(origin, command.property_values, is_creation=False)
        self._show(origin, values)
        return replace(command, property_values=values)

    def creation(
        self, event: e.NodeAggregateWithNodeWasCreated
    ) -> e.NodeAggregateWithNodeWasCreated:
        origin = event.origin_dimension_space_point
        rewritten = self._rewritten(origin, event.initial_property_values, is_creation=True)
        values = {name: each for name, each in rewritten.items() if each.value is not None}
        self._shown[origin] = dict.fromkeys(self._shown.get(origin, ()))
        self._show(origin, values)
        name = event.node_name
        for each in self._further:
            if isinstance(each, c.ChangeNodeAggregateName) and each.node_aggregate_id == self._id:
                name, self._done_renaming = each.new_node_name, each
        return replace(
            event,
            initial_property_values=values,
            node_type_name=self.type_for(event.node_type_name),
            node_name=name,
        )

    def renaming(self) -> None:
        self._done_renaming = None

    def variant(self, event: e.NodeVariantWasCreated) -> None:
        self._shown[event.target_origin] = dict(self._shown.get(event.source_origin, {}))

    def other_write(self, origin: Point, names: Iterable[str]) -> None:
        """By a command that is not rewritten, and that may or may not write them again."""
        for name in names:
            self._shown.get(origin, {}).pop(name, None)

    def type_for(self, drafted: str) -> str:
        """The old type stays for the time being if it has tethered children that the new one
        lacks, since the editors may have filled them."""
        old, new = self._model.node_types.get(drafted), self._node_type
        if not (new and drafted == self._drafted_type):
            return drafted
        return drafted if old and old.tethered_children.keys() - new.tethered_children else new.name

    def _rewritten(self, origin: Point, given: Values, is_creation: bool) -> dict[str, Any]:
        for name in given:
            self._writes_left[origin, name] -= 1
        if (node := self._nodes.get(origin)) is None:
            return dict(given)
        values = {name: each for name, each in given.items() if name not in node.values}
        sources = self._sources(node)
        for name in node.changes:
            source, final = sources.get(name), _typed(node, name)
            if source is None or source.name not in given:
                if is_creation and source is None:
                    values[name] = final
            elif source.is_renamed and self._writes_left[origin, source.name]:
                values[name] = given[source.name]
            elif is_creation or not self._writes_left[origin, source.name]:
                values[name] = final
        return values

    def _show(self, origin: Point, values: Values) -> None:
        declared = self._node_type.properties if self._node_type else {}
        below = self._model.dimensions.specializations(origin)
        for name, each in values.items():
            scope = declared[name].scope if name in declared else PropertyScope.NODE
            for point, shown in self._shown.items():
                is_below = scope is PropertyScope.SPECIALIZATIONS and point in below
                if point == origin or is_below or scope is PropertyScope.NODE_AGGREGATE:
                    shown[name] = each.value

    def close(self) -> Iterator[RecordedCommand]:
        """What the rewritten commands leave to do."""
        if last := self._last:
            yield from (RecordedCommand(last.position, x, last.origin, []) for x in self._rest())

    def _rest(self) -> Iterator[c.NodeCommand]:
        yield from (each for each in self._further if each is not self._done_renaming)
        for origin, node in self._nodes.items():
            shown = self._shown[origin]
            names = [
                name
                for name, value in node.values.items()
                if (there := shown.get(name, _UNKNOWN)) is _UNKNOWN or not is_same(value, there)
            ]
            if names:
                yield (command := setting(self._id, node, names))
                self._show(origin, command.property_values)


def further_commands(amendment: Amendment) -> list[c.NodeCommand]:
    parsed = (each.parsed() for each in amendment.commands)
    return [each for each in parsed if isinstance(each, c.NodeCommand)]


def setting(id_: str, node: AmendedNode, names: Iterable[str]) -> c.SetNodeProperties:
    """With typed values, as a recorded command has them."""
    return c.SetNodeProperties(
        node_aggregate_id=id_,
        origin_dimension_space_point=node.origin,
        property_values={name: _typed(node, name) for name in names},
    )


def _typed(node: AmendedNode, name: str) -> e.PropertyValue:
    return e.PropertyValue(node.values[name], node.types.get(name, ""))
