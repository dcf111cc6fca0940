"""How events change the graph. Never depends on today's node types or dimensions."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

import msgspec
from msgspec.structs import replace

from treering._server.graph.apply_workspaces import apply_to_workspaces, existing_workspace
from treering._server.graph.erasing import erase_versions
from treering._server.graph.records import (
    NO_PARENT,
    Aggregate,
    NodeRecord,
    Placement,
    WorkspaceRecord,
)
from treering._server.graph.stored import weight_of
from treering._server.graph.traversal import Visit, children_of, chunks, lineage, pre_order
from treering._server.graph.unit_of_work import UnitOfWork
from treering.errors import EventCannotBeApplied
from treering.model import events as e
from treering.model.nodes import Link, Timestamps
from treering.model.points import EMPTY_POINT, Point

_ROOT = e.Classification.ROOT


class EventOccasion(msgspec.Struct, frozen=True, gc=False):
    position: int
    recorded_at: datetime
    initiated_at: datetime


def apply_event(graph: UnitOfWork, event: e.Event, occasion: EventOccasion, json: str) -> None:
    """By the event's JSON, the cache estimates its own size."""
    if json:
        graph.weigh(weight_of(json), True)
    if isinstance(event, e.ContentEvent):
        workspace = existing_workspace(graph, event.workspace_name)
        if workspace.forked_since_change:
            workspace = replace(workspace, changed_at=occasion.position, forked_since_change=False)
            graph.put_workspace(occasion.position, workspace.name, workspace)
        _Content(graph, workspace, occasion).apply(event)
    elif isinstance(event, e.WorkspaceEvent):
        apply_to_workspaces(graph, event, occasion.position)
    elif isinstance(event, e.ValuesWereErased):
        graph.rewrite(lambda connection: erase_versions(connection, graph.schema, event.nodes))
    graph.trim()


class _Content:
    """Applies one event to one workspace."""

    def __init__(
        self, graph: UnitOfWork, workspace: WorkspaceRecord, occasion: EventOccasion
    ) -> None:
        self._graph = graph
        self._workspace = workspace
        self._view = graph.view(workspace)
        self._occasion = occasion

    def apply(self, event: e.ContentEvent) -> None:
        match event:
            case e.NodeAggregateWithNodeWasCreated():
                self._create(event)
            case e.NodePropertiesWereSet():
                self._set_properties(event)
            case e.NodeReferencesWereSet():
                self._set_references(event)
            case e.NodeVariantWasCreated():
                self._create_variant(event)
            case e.SubtreeWasTagged() | e.SubtreeWasUntagged():
                self._tag(event)
            case e.NodeAggregateWasMoved():
                self._move(event)
            case e.NodeAggregateWasRemoved():
                self._remove(event)
            case e.NodeAggregateNameWasChanged():
                old, given = self._existing(event.node_aggregate_id), event.new_node_name
                name = given and given.lower()
                nodes = {origin: self._modified(node) for origin, node in old.nodes.items()}
                self._put(old, nodes, {p: replace(x, name=name) for p, x in old.placements.items()})
            case e.NodeAggregateTypeWasChanged():
                old, kind = self._existing(event.node_aggregate_id), event.new_node_type_name
                nodes = {o: self._modified(n, node_type_name=kind) for o, n in old.nodes.items()}
                self._put(old, nodes, old.placements)
            case e.RootNodeAggregateWithNodeWasCreated():
                self._create_root(event)
            case e.RootNodeAggregateDimensionsWereUpdated():
                old = self._existing(event.node_aggregate_id)
                if old.classification is not _ROOT:
                    raise EventCannotBeApplied(f"{old.id!r} is not a root.")
                self._cover_with_root(old, event.covered_dimension_space_points)
            case e.DimensionEvent():
                self._relabel(event)

    def _existing(self, aggregate_id: str, *origins: Point) -> Aggregate:
        aggregate = self._view.aggregate(aggregate_id)
        if aggregate is None:
            raise EventCannotBeApplied(f"The node aggregate {aggregate_id!r} does not exist.")
        for origin in origins:
            if origin not in aggregate.nodes:
                raise EventCannotBeApplied(f"{aggregate_id!r} has no node with origin {origin}.")
        return aggregate

    def _put(
        self, old: Aggregate, nodes: dict[Point, NodeRecord], placements: dict[Point, Placement]
    ) -> None:
        if len(nodes) > 1 and placements is not old.placements:
            origins = {placement.origin for placement in placements.values()}
            if len(origins) < len(nodes):
                nodes = {origin: node for origin, node in nodes.items() if origin in origins}
        new = Aggregate(old.id, nodes, placements)
        existed = old if old.placements else None
        self._graph.put(self._occasion.position, self._workspace, existed, new)

    def _new_node(
        self,
        node_type_name: str,
        classification: e.Classification,
        values: Mapping[str, e.PropertyValue],
        links: tuple[Link, ...] = (),
    ) -> NodeRecord:
        occasion, properties, types = self._occasion, {}, {}
        for name, each in values.items():
            properties[name], types[name] = each.value, each.type
        return NodeRecord(
            node_type_name=node_type_name,
            classification=classification,
            properties=properties,
            property_types=types,
            links=links,
            timestamps=Timestamps(occasion.recorded_at, occasion.initiated_at),
            born=occasion.position,
        )

    def _modified(self, node: NodeRecord, **changes: Any) -> NodeRecord:
        timestamps = replace(
            node.timestamps,
            last_modified=self._occasion.recorded_at,
            original_last_modified=self._occasion.initiated_at,
        )
        return replace(node, timestamps=timestamps, **changes)

    def _sort_key(self, parent_id: str, sibling: e.Sibling) -> str:
        point, before = sibling.dimension_space_point, ""
        if sibling.node_aggregate_id and (next_ := self._view.aggregate(sibling.node_aggregate_id)):
            placement = next_.placements.get(point)
            if placement and placement.parent_id == parent_id:
                before = placement.sort_key
        return self._view.take_sort_key(point, parent_id, before)

    def _create_root(self, event: e.RootNodeAggregateWithNodeWasCreated) -> None:
        if self._view.aggregate(event.node_aggregate_id):
            raise EventCannotBeApplied(f"The root {event.node_aggregate_id!r} exists already.")
        node = self._new_node(event.node_type_name, _ROOT, {})
        root = Aggregate(event.node_aggregate_id, {EMPTY_POINT: node}, {})
        self._cover_with_root(root, event.covered_dimension_space_points)

    def _cover_with_root(self, root: Aggregate, points: Iterable[Point]) -> None:
        placements = {p: root.placements.get(p) or self._as_root(root.id, p) for p in set(points)}
        if not placements:
            raise EventCannotBeApplied(f"The root {root.id!r} would cover no point.")
        added = placements.keys() - root.placements if root.placements else ()
        changes = dict.fromkeys(added, self._occasion.position)
        self._put(root, root.with_added_points(changes), placements)

    def _as_root(self, id_: str, point: Point) -> Placement:
        key = self._sort_key(NO_PARENT, e.Sibling(point))
        return Placement(id_, point, EMPTY_POINT, NO_PARENT, None, key)

    def _create(self, event: e.NodeAggregateWithNodeWasCreated) -> None:
        id_, references = event.node_aggregate_id, event.node_references
        node = self._new_node(
            event.node_type_name,
            event.node_aggregate_classification,
            event.initial_property_values,
            _with_links((), references) if references else (),
        )
        if node.classification is _ROOT:
            raise EventCannotBeApplied(f"{id_!r} has a parent, and so cannot be a root.")
        # A repeated creation can only add a node for another origin.
        if (old := self._view.aggregate(id_)) and (
            event.origin_dimension_space_point in old.nodes
            or (old.node_type_name, old.classification)
            != (node.node_type_name, node.classification)
        ):
            raise EventCannotBeApplied(f"The node aggregate {id_!r} exists already.")
        self._add_node(
            old or Aggregate(id_, {}, {}),
            node,
            Placement(
                id_,
                EMPTY_POINT,
                event.origin_dimension_space_point,
                event.parent_node_aggregate_id,
                event.node_name and event.node_name.lower(),
                "",
            ),
            event.succeeding_siblings_for_coverage,
        )

    def _create_variant(self, event: e.NodeVariantWasCreated) -> None:
        old = self._existing(event.node_aggregate_id, event.source_origin)
        source, home = old.nodes[event.source_origin], old.home(event.source_origin)
        timestamps = Timestamps(self._occasion.recorded_at, self._occasion.initiated_at)
        tags = home.tags if isinstance(event, e.NodeGeneralizationVariantWasCreated) else ()
        # A restore makes a node its own variant, to give it back the points that it has lost.
        if event.target_origin != event.source_origin:
            source = replace(source, timestamps=timestamps, born=self._occasion.position)
        model = replace(home, origin=event.target_origin, tags=tags)
        self._add_node(old, source, model, event.siblings)

    def _add_node(
        self, old: Aggregate, node: NodeRecord, model: Placement, siblings: Iterable[e.Sibling]
    ) -> None:
        """Existing placements switch to the node; new ones are made after the model."""
        parent, placements = self._existing(model.parent_id), dict(old.placements)
        placed = False
        for sibling in siblings:
            point = sibling.dimension_space_point
            if point in placements:
                placements[point], placed = replace(placements[point], origin=model.origin), True
            elif point in parent.placements:
                key = self._sort_key(parent.id, sibling)
                placements[point], placed = replace(model, point=point, sort_key=key), True
        if not placed:
            raise EventCannotBeApplied(f"The parent {parent.id!r} covers no point of {old.id!r}.")
        self._put(old, {**old.nodes, model.origin: node}, placements)

    def _set_properties(self, event: e.NodePropertiesWereSet) -> None:
        origin, values = event.origin_dimension_space_point, event.property_values
        old = self._existing(event.node_aggregate_id, origin)
        node = old.nodes[origin]
        properties = node.properties | _bare(values)
        types = node.property_types | {name: each.type for name, each in values.items()}
        unset = [name for name in node.unset if name not in values]
        for name in event.properties_to_unset:
            if name in properties:
                unset.append(name)
            properties.pop(name, None)
            types.pop(name, None)
        node = self._modified(node, properties=properties, property_types=types, unset=tuple(unset))
        self._put(old, {**old.nodes, origin: node}, old.placements)

    def _set_references(self, event: e.NodeReferencesWereSet) -> None:
        origins = event.affected_source_origin_dimension_space_points
        old = self._existing(event.node_aggregate_id, *origins)
        nodes = dict(old.nodes)
        for origin in origins:
            links = _with_links(nodes[origin].links, event.references)
            nodes[origin] = self._modified(nodes[origin], links=links)
        self._put(old, nodes, old.placements)

    def _tag(self, event: e.SubtreeWasTagged | e.SubtreeWasUntagged) -> None:
        old = self._existing(event.node_aggregate_id)
        placements = dict(old.placements)
        for point in placements.keys() & event.affected_dimension_space_points:
            tags = set(placements[point].tags) - {event.tag}
            if isinstance(event, e.SubtreeWasTagged):
                tags.add(event.tag)
            placements[point] = replace(placements[point], tags=tuple(sorted(tags)))
        self._put(old, old.nodes, placements)

    def _move(self, event: e.NodeAggregateWasMoved) -> None:
        old = self._existing(event.node_aggregate_id)
        placements = dict(old.placements)
        siblings = {s.dimension_space_point: s for s in event.succeeding_siblings_for_coverage}
        for point in placements.keys() & siblings.keys():
            parent_id = event.new_parent_node_aggregate_id or placements[point].parent_id
            if event.new_parent_node_aggregate_id:
                above = [each.aggregate_id for each in lineage(self._view, point, parent_id)]
                if not above or old.id in above:
                    raise EventCannotBeApplied(f"{old.id!r} cannot move below {parent_id!r}.")
            key = self._sort_key(parent_id, siblings[point])
            placements[point] = replace(placements[point], parent_id=parent_id, sort_key=key)
        self._put(old, old.nodes, placements)

    def _remove(self, event: e.NodeAggregateWasRemoved) -> None:
        top = self._existing(event.node_aggregate_id)
        lost: dict[str, list[Point]] = {}
        for point in top.placements.keys() & event.affected_covered_dimension_space_points:
            entry = Visit(top.placements[point])
            lost.setdefault(top.id, []).append(point)
            for visit in pre_order(self._view, [entry]):
                lost.setdefault(visit.id, []).append(point)
        for ids in chunks(lost):
            for old in self._view.aggregates(ids).values():
                left = {p: each for p, each in old.placements.items() if p not in lost[old.id]}
                self._put(old, old.nodes, left)
            self._graph.trim()

    def _relabel(self, event: e.DimensionEvent) -> None:
        source, target = event.source, event.target
        has_roots = next(children_of(self._view, target, NO_PARENT), None) is not None
        for old in self._view.all_aggregates():
            nodes, placements = old.nodes, dict(old.placements)
            is_root = old.classification is _ROOT
            if source == target or not (is_root or _is_replaceable(old, event)):
                raise EventCannotBeApplied(f"The point {target} holds content already.")
            if source in placements and is_root and has_roots:
                placements[target] = placements.get(target) or self._as_root(old.id, target)
            elif source in placements:
                placements[target] = replace(placements[source], point=target)
            if isinstance(event, e.DimensionSpacePointWasMoved):
                placements.pop(source, None)
                if source in nodes and not is_root:
                    nodes = {**nodes, target: nodes[source]}
                    for point, each in placements.items():
                        if each.origin == source:
                            placements[point] = replace(each, origin=target)
            if is_root and source in old.placements:
                is_move = isinstance(event, e.DimensionSpacePointWasMoved)
                nodes = old.with_added_points({target: old.added_at(source) if is_move else 0})
            if placements != old.placements or nodes != old.nodes:
                self._put(old, nodes, placements)
                self._graph.trim()
        # These sort keys did not come from the cache, whose knowledge of the gaps is now wrong.
        self._graph.write_pending()
        self._graph.forget()


def _is_replaceable(aggregate: Aggregate, event: e.DimensionEvent) -> bool:
    """Whether nothing is lost when its placement at the target becomes the source's."""
    if event.target not in aggregate.placements:
        return True
    is_copy = isinstance(event, e.DimensionShineThroughWasAdded)
    return is_copy and aggregate.mirrors(event.target, event.source)


def _bare(values: Mapping[str, e.PropertyValue]) -> dict[str, Any]:
    return {name: each.value for name, each in values.items()}


def _with_links(links: tuple[Link, ...], groups: Iterable[e.ReferenceGroup]) -> tuple[Link, ...]:
    for group in groups:
        name = group.reference_name
        new = [Link(name, each.target, _bare(each.properties) or None) for each in group.references]
        kept = [link for link in links if link.name != name]
        links = tuple(sorted(kept + new, key=lambda link: link.name))
    return links
