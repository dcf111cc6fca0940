"""One aggregate on its way through a migration's steps.

Its properties are written last, in one command for each node, when its type and its points are
final. So it makes no difference whether a file renames a property before or after it changes the
type, or moves the point.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from treering.errors import MigrationException, NodeTypeNotFound, PropertyCannotBeSet
from treering.migrations.content import Aggregate, Node, moved, with_values
from treering.migrations.parts import Result
from treering.model import commands as c
from treering.model.content_model import ContentModel
from treering.model.migrations import PointMove
from treering.model.node_types import PropertyDeclaration, PropertyScope
from treering.model.points import Point
from treering.model.property_types import WrongType
from treering.model.values import is_same, storable, suggestion


@dataclass(slots=True, eq=False)
class NodeWork:
    before: Node
    # It covers no point once it is removed.
    now: Node
    written: dict[str, None] = field(default_factory=dict)
    # A change of type takes these away. Later steps can still read them.
    dropped: set[str] = field(default_factory=set)
    # Written in another variant, by a step whose filters have rejected this one.
    denied: set[str] = field(default_factory=set)

    @property
    def values(self) -> dict[str, Any]:
        """Those that it ends with."""
        return {name: x for name, x in self.now.properties.items() if name not in self.dropped}


class Work:
    def __init__(self, before: Aggregate, model: ContentModel) -> None:
        self.before = before
        self.node_type_name = before.node_type_name
        self.name = before.name
        self.nodes = [NodeWork(each, each) for each in before.nodes]
        # With the index of its step. Edits of its own properties are not among them.
        self.commands: list[tuple[int, c.NodeCommand]] = []
        self._model = model

    @property
    def present(self) -> list[NodeWork]:
        return [each for each in self.nodes if each.now.covered_points]

    @property
    def now(self) -> Aggregate:
        nodes = tuple(each.now for each in self.present)
        return replace(self.before, node_type_name=self.node_type_name, name=self.name, nodes=nodes)

    @property
    def after(self) -> Aggregate:
        nodes = (replace(each.now, properties=each.values) for each in self.present)
        return replace(self.now, nodes=tuple(nodes))

    # Taking a transformation's result

    def take(
        self, result: Result, step: int, node: NodeWork | None, matched: Collection[NodeWork]
    ) -> None:
        if node and isinstance(result, Mapping):
            self._write(node, result, matched)
            return
        for command in commands_in(result):
            if getattr(command, "node_aggregate_id", None) != self.before.id:
                self.commands.append((step, command))
            elif isinstance(command, c.SetNodeProperties) and (own := self._at(command)):
                self._write(own, command.property_values, matched)
            else:
                self.commands.append((step, self._noted(command, matched)))

    def _at(self, edit: c.SetNodeProperties) -> NodeWork | None:
        origin = edit.origin_dimension_space_point
        return next((each for each in self.present if each.now.origin == origin), None)

    def _write(
        self, node: NodeWork, given: Mapping[str, Any], matched: Collection[NodeWork]
    ) -> None:
        values = storable(dict(given))
        node.now = with_values(node.now, values)
        node.written |= dict.fromkeys(values)
        for each in self.nodes:
            if each not in matched:
                each.denied.update(values)

    def _noted(self, command: c.NodeCommand, matched: Collection[NodeWork]) -> c.NodeCommand:
        match command:
            case c.ChangeNodeAggregateName():
                self.name = command.new_node_name
            case c.ChangeNodeAggregateType():
                self.node_type_name = command.new_node_type_name
                for each in self.nodes:
                    each.dropped |= each.now.properties.keys() - self._declarations()
            case c.RemoveNodeAggregate():
                return self._remove(command, matched)
        for each in self.nodes:
            each.now = replace(each.now, node_type_name=self.node_type_name, name=self.name)
        return command

    def _remove(
        self, command: c.RemoveNodeAggregate, matched: Collection[NodeWork]
    ) -> c.NodeCommand:
        """A variant that the filters have rejected stays."""
        below = self._model.dimensions.specializations(command.covered_dimension_space_point)
        is_total = command.node_variant_selection_strategy == "allVariants"
        spared = list(command.spared_origins)
        for each in self.present:
            left = tuple(x for x in each.now.covered_points if not (is_total or x in below))
            if each.now.origin in spared or left == each.now.covered_points:
                continue
            if is_total or each in matched:
                each.now = replace(each.now, covered_points=left)
            else:
                spared.append(each.now.origin)
        return replace(command, spared_origins=tuple(spared))

    def follow(self, command: c.NodeCommand) -> None:
        """One that is for the whole workspace."""
        for each in self.nodes:
            node, covered = each.now, each.now.covered_points
            match command:
                case c.MoveDimensionSpacePoint():
                    each.now = moved(node, PointMove(command.source, command.target))
                case c.AddDimensionShineThrough() if command.source in covered:
                    each.now = replace(node, covered_points=(*covered, command.target))
                case c.UpdateRootNodeAggregateDimensions():
                    allowed = filter(self._model.dimensions.allows, covered)
                    each.now = replace(node, covered_points=tuple(allowed))

    # After the last step

    def finish(self) -> None:
        """Puts the nodes in the order in which they must be written, and checks their values."""
        declared = self._declarations()
        if len(self.nodes) > 1:
            below = self._model.dimensions.specializations
            self.nodes.sort(key=lambda each: -len(below(each.now.origin)))
        carried: dict[tuple[NodeWork, str], Any] = {}
        for node in self.present:
            node.dropped -= node.written.keys() & declared.keys()
            for name in list(node.written):
                if name in declared and declared[name].scope is not PropertyScope.NODE:
                    carried |= self._carry(node, name, declared[name].scope)
        for (node, name), value in carried.items():
            if name not in node.written:
                node.now = with_values(node.now, {name: value})

    def _carry(
        self, node: NodeWork, name: str, scope: PropertyScope
    ) -> Iterator[tuple[tuple[NodeWork, str], Any]]:
        """A wide scope takes the value to other variants, but never at the cost of theirs."""
        value, below = (
            node.values.get(name),
            self._model.dimensions.specializations(node.now.origin),
        )
        for other in self.present:
            is_shared = scope is PropertyScope.NODE_AGGREGATE
            if not (is_shared or other.now.origin in below):
                continue
            if is_same(value, its := other.values.get(name)) or (
                its is None and name not in other.denied and name not in other.written
            ):
                yield (other, name), value
            elif is_shared:
                raise MigrationException(
                    f"All its variants share {name!r}, so the value for {node.now.origin} would "
                    f"overwrite the one at {other.now.origin}. Let the migration give each the "
                    "same."
                )
            else:
                # It comes later, and so gets its own value back.
                other.written[name] = None

    def edits(self) -> Iterator[c.SetNodeProperties]:
        declared = self._declarations()
        for node in self.present:
            held, final = node.before.properties, node.now.properties
            values = {
                name: final.get(name)
                for name in node.written
                if name not in node.dropped and (name in final or name in held or name in declared)
            }
            if values:
                yield c.SetNodeProperties(
                    node_aggregate_id=self.before.id,
                    origin_dimension_space_point=node.now.origin,
                    property_values=values,
                )

    def require_fit(self, edit: c.SetNodeProperties) -> None:
        """As the rules will. A dry run cannot ask them about everything."""
        owner, declared = self.node_type_name, self._declarations()
        if owner not in self._model.node_types:
            raise NodeTypeNotFound(f"Its type {owner} is not declared. Change its type too.")
        for name, value in edit.property_values.items():
            if value is not None and name not in declared:
                problem = f"The property {name!r} is not declared in {owner}."
                raise PropertyCannotBeSet(problem + suggestion(name, declared), reason="undeclared")
            try:
                if value is not None and (property_type := declared[name].type):
                    property_type.accept(value)
            except WrongType as expected:
                problem = f"The property {name!r} of {owner} must be {expected}, not {value!r:.80}."
                raise PropertyCannotBeSet(problem, reason="wrong_type") from None

    def _declarations(self) -> Mapping[str, PropertyDeclaration]:
        node_type = self._model.node_types.get(self.node_type_name)
        return node_type.properties if node_type else {}

    def node_at(self, origin: Point) -> NodeWork | None:
        return next((each for each in self.nodes if each.now.origin == origin), None)


def commands_in(result: Any) -> list[c.NodeCommand]:
    listed = [result] if isinstance(result, c.Command) else [] if result is None else result
    if not (isinstance(listed, list | tuple) and all(isinstance(x, c.NodeCommand) for x in listed)):
        raise MigrationException(
            "A transformation returns node commands or, for a node, a dict of the properties to "
            f"set. This one returned {result!r:.80}."
        )
    return [each for each in map(c.validated, listed) if isinstance(each, c.NodeCommand)]
