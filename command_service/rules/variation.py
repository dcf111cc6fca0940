"""Creating a node for another origin."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from command_service.rules.siblings import before_first_present
from command_service.rules.situation import (
    Decision,
    Situation,
    require_covers,
    require_non_root,
    require_occupies,
    require_untethered,
)
from command_service.rules.subtrees import tagging
from treering._server.graph.records import Aggregate
from treering._server.graph.traversal import child_aggregates
from treering.errors import DimensionSpacePointIsAlreadyOccupied
from treering.model import events as e
from treering.model.commands import CreateNodeVariant
from treering.model.points import Point


def create_variant(situation: Situation, command: CreateNodeVariant) -> Decision:
    source, target = command.source_origin, command.target_origin
    dimensions = situation.model.dimensions
    aggregate = situation.existing(command.node_aggregate_id)
    require_non_root(aggregate)
    # The way to keep a node whose own point has left the configuration.
    if source not in aggregate.nodes:
        situation.require_point(source)
    situation.require_point(target)
    require_untethered(aggregate)
    require_occupies(aggregate, source)
    if target in aggregate.nodes:
        raise DimensionSpacePointIsAlreadyOccupied(
            f"{aggregate.id!r} has a node with origin {target} already.",
            node_aggregate_id=aggregate.id,
        )
    parent = situation.existing(aggregate.home(source).parent_id)
    require_covers(parent, target)

    taken = {
        point
        for origin in aggregate.nodes
        if dimensions.specializes(origin, target)
        for point in dimensions.specializations(origin)
    }
    coverage = [
        point
        for point in dimensions.specializations(target)
        if point not in taken and (point in aggregate.placements or point in parent.placements)
    ]
    return Decision(command, list(_vary(situation, command, aggregate, coverage)))


def _vary(
    situation: Situation, command: CreateNodeVariant, aggregate: Aggregate, coverage: list[Point]
) -> Iterator[e.ContentEvent]:
    source, target = command.source_origin, command.target_origin
    home = aggregate.home(source)
    siblings = before_first_present(situation, home, coverage)
    yield (created := variant_creation(situation, aggregate.id, source, target, siblings))
    for tag in home.tags if command.keep_hidden else ():
        if points := _lacking(tag, aggregate, created, coverage):
            yield tagging(situation, aggregate.id, tag, points)
    tethered = [
        child
        for child in child_aggregates(situation.view, aggregate.id)
        if child.is_tethered and source in child.nodes
    ]
    for child in sorted(tethered, key=lambda child: child.home(source).sort_key):
        yield from _vary(situation, command, child, coverage)


def _lacking(
    tag: str, aggregate: Aggregate, created: e.ContentEvent, coverage: list[Point]
) -> list[Point]:
    """A placement that is there keeps its tags, and only a generalization's new ones get any."""
    new_ones_lack = not isinstance(created, e.NodeGeneralizationVariantWasCreated)
    there = aggregate.placements
    return [p for p in coverage if (tag not in there[p].tags if p in there else new_ones_lack)]


def variant_creation(
    situation: Situation, id_: str, source: Point, target: Point, siblings: tuple[e.Sibling, ...]
) -> e.ContentEvent:
    common: dict[str, Any] = {
        **situation.address,
        "node_aggregate_id": id_,
        "source_origin": source,
    }
    if situation.model.dimensions.specializes(target, source):
        return e.NodeSpecializationVariantWasCreated(
            **common, specialization_origin=target, specialization_siblings=siblings
        )
    if situation.model.dimensions.specializes(source, target):
        return e.NodeGeneralizationVariantWasCreated(
            **common, generalization_origin=target, variant_succeeding_siblings=siblings
        )
    return e.NodePeerVariantWasCreated(
        **common, peer_origin=target, peer_succeeding_siblings=siblings
    )
