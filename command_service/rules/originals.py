"""What a copy is made of: its source's subtree, as the events that would build it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from command_service.rules.properties import defaults
from command_service.rules.situation import Situation, require_covers
from command_service.rules.subtrees import tagging
from treering._server.graph.records import Aggregate, NodeRecord, Placement
from treering._server.graph.traversal import Visit, chunks, line_of, pre_order
from treering.errors import NodeAggregateCurrentlyDoesNotExist, PermissionDenied
from treering.model import events as e
from treering.model.commands import CopyNodesRecursively
from treering.model.identifiers import REMOVED
from treering.model.nodes import Link

_PLAIN_TYPES = {str: "string", bool: "boolean", int: "integer", float: "float"}


class Original:
    """The shape is read at once, for the copy may land inside the source; the nodes as needed."""

    def __init__(self, situation: Situation, command: CopyNodesRecursively) -> None:
        self._situation = situation
        self._command = command
        self._point = command.source_dimension_space_point
        source = situation.existing(command.source_node_aggregate_id)
        require_covers(source, self._point)
        if command.keep_hidden and self._removed_among([source.id]):
            raise NodeAggregateCurrentlyDoesNotExist(
                f"{source.id!r}, or a node above it, is tagged {REMOVED!r}. Untag it to copy it.",
                node_aggregate_id=source.id,
            )
        top = Visit(source.placements[self._point])
        self._shape = [top, *pre_order(situation.view, [top], self._admitted)]
        given = command.node_aggregate_id_mapping
        self.new_ids = {x.id: given.get(x.id) or situation.new_id() for x in self._shape}

    def _admitted(self, visits: list[Visit]) -> list[Visit]:
        """The caller copies what it sees. A type needs its tethered children, removed or not."""
        withheld = self._situation.withheld([each.id for each in visits])
        if any(each.is_tethered for each in self._situation.view.aggregates(withheld).values()):
            raise PermissionDenied(
                "The copy needs a tethered document that no role of the token may read."
            )
        return [
            each
            for each in visits
            if each.id not in withheld
            and (not self._is_removed(each) or self._is_declared(each.placement))
        ]

    def _is_declared(self, child: Placement) -> bool:
        situation = self._situation
        parent = situation.existing(child.parent_id)
        parent_type = situation.model.node_types.get(parent.node_type_name)
        is_named = parent_type is not None and child.name in parent_type.tethered_children
        return is_named and situation.existing(child.aggregate_id).is_tethered

    def _is_removed(self, visit: Visit) -> bool:
        is_tagged = REMOVED in visit.placement.tags or REMOVED in visit.tags_above
        return is_tagged and self._command.keep_hidden

    def _removed_among(self, ids: Iterable[str]) -> set[str]:
        placements = self._situation.view.lineages(self._point, ids := list(ids))
        return {id_ for id_ in ids if any(REMOVED in x.tags for x in line_of(placements, id_))}

    def events(self) -> Iterator[e.ContentEvent]:
        """Each creation, without its coverage, and then that node's tags."""
        for chunk in chunks(self._shape):
            aggregates = self._situation.view.aggregates([each.id for each in chunk])
            nodes = [aggregates[each.id].nodes[each.placement.origin] for each in chunk]
            targets = self._kept_targets(nodes)
            for visit, node in zip(chunk, nodes, strict=True):
                if self._is_removed(visit):
                    yield self._creation(visit.placement, node, self._defaults(node), ())
                    continue
                values = {
                    name: e.PropertyValue(value, node.property_types[name])
                    for name, value in node.properties.items()
                }
                references = tuple(self._references(node, targets))
                yield self._creation(visit.placement, node, values, references)
                yield from self._tags(aggregates[visit.id])

    def _creation(
        self,
        placement: Placement,
        node: NodeRecord,
        values: dict[str, e.PropertyValue],
        references: tuple[e.ReferenceGroup, ...],
    ) -> e.ContentEvent:
        return e.NodeAggregateWithNodeWasCreated(
            **self._situation.address,
            node_aggregate_id=self.new_ids[placement.aggregate_id],
            node_type_name=node.node_type_name,
            origin_dimension_space_point=self._command.target_dimension_space_point,
            succeeding_siblings_for_coverage=(),
            parent_node_aggregate_id=self.new_ids.get(placement.parent_id, ""),
            node_name=placement.name,
            initial_property_values=values,
            node_aggregate_classification=node.classification,
            node_references=references,
        )

    def _defaults(self, node: NodeRecord) -> dict[str, e.PropertyValue]:
        node_type = self._situation.model.node_types.get(node.node_type_name)
        return defaults(node_type, self._situation.now) if node_type else {}

    def _tags(self, aggregate: Aggregate) -> Iterator[e.ContentEvent]:
        """A copy within one point also hides in each fallback what its source hides there."""
        if not self._command.keep_hidden:
            return
        target, placements = self._command.target_dimension_space_point, aggregate.placements
        points = {tag: [target] for tag in placements[self._point].tags}
        if target == self._point:
            for point in self._situation.within_specializations(target, aggregate)[1:]:
                for tag in placements[point].tags:
                    points.setdefault(tag, []).append(point)
        for tag, tagged in points.items():
            yield tagging(self._situation, self.new_ids[aggregate.id], tag, tagged)

    def _kept_targets(self, nodes: list[NodeRecord]) -> set[str]:
        if not self._command.keep_hidden:
            return set()
        named = {link.target for node in nodes for link in node.links}
        existing = set(self._situation.view.aggregates(named))
        return existing - self._removed_among(existing) - self._situation.withheld(existing)

    def _references(self, node: NodeRecord, targets: set[str]) -> Iterator[e.ReferenceGroup]:
        kept = (link for link in node.links if link.target in targets)
        for name, links in groupby(kept, key=lambda link: link.name):
            yield e.ReferenceGroup(name, tuple(self._reference(node, each) for each in links))

    def _reference(self, node: NodeRecord, link: Link) -> e.StoredReference:
        values = {
            name: e.PropertyValue(value, self._type_name(node, link, name, value))
            for name, value in (link.properties or {}).items()
        }
        return e.StoredReference(self.new_ids.get(link.target, link.target), values)

    def _type_name(self, node: NodeRecord, link: Link, name: str, value: Any) -> str:
        """The graph does not keep the types of a reference's properties."""
        node_type = self._situation.model.node_types.get(node.node_type_name)
        reference = node_type.references.get(link.name) if node_type else None
        declaration = reference.properties.get(name) if reference else None
        if declaration and declaration.type:
            return declaration.type.name
        return _PLAIN_TYPES.get(type(value), "array")
