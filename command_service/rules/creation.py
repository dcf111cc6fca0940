"""Creating roots and nodes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import count
from uuid import UUID, uuid5

from msgspec.structs import replace

from command_service.rules.properties import UNSET, defaults, present, typed_properties
from command_service.rules.references import as_stored, require_settable, typed_references
from command_service.rules.siblings import before_first_present, last_everywhere
from command_service.rules.situation import (
    Decision,
    Situation,
    require_concrete,
    require_covers,
    require_non_root_type,
)
from treering import errors
from treering._server.graph.records import NO_PARENT, Aggregate
from treering._server.graph.traversal import child_aggregates
from treering.model import commands as c
from treering.model import events as e
from treering.model.node_types import ROOT_TYPE, NodeType
from treering.model.points import Point

_LATE_CHILDREN = UUID("eece8f18-383f-48bc-827d-77f93ab719ea")


def create_root(situation: Situation, command: c.CreateRootNodeAggregateWithNode) -> Decision:
    id_, dimensions = command.node_aggregate_id, situation.model.dimensions
    situation.require_unused(id_)
    node_type = situation.known_type(command.node_type_name)
    require_concrete(node_type)
    if not node_type.is_root:
        raise errors.NodeTypeIsNotOfTypeRoot(f"{node_type.name} must inherit from {ROOT_TYPE}.")
    for root in child_aggregates(situation.view, NO_PARENT):
        if root.node_type_name == node_type.name:
            raise errors.RootNodeAggregateTypeIsAlreadyOccupied(
                f"{root.id!r} is the root of type {node_type.name} already."
            )
    tethered = situation.usable_tethered_descendants(node_type)
    ids = _tethered_ids(situation, command, tethered)
    events: list[e.ContentEvent] = [
        e.RootNodeAggregateWithNodeWasCreated(
            **situation.address,
            node_aggregate_id=id_,
            node_type_name=node_type.name,
            covered_dimension_space_points=dimensions.points,
        )
    ]
    for origin in dimensions.root_generalizations():
        coverage = list(dimensions.specializations(origin))
        events += _create_tethered(situation, tethered, {"": id_} | ids, origin, coverage)
    return Decision(replace(command, tethered_descendant_node_aggregate_ids=ids), events)


def create_node(situation: Situation, command: c.CreateNodeAggregateWithNode) -> Decision:
    id_, origin = command.node_aggregate_id, command.origin_dimension_space_point
    node_type = situation.known_type(command.node_type_name)
    values = present(typed_properties(command.initial_property_values, node_type))
    # Only an erasure leaves such an unset in a recorded command. No default takes its place.
    erased = {k: None for k, v in command.initial_property_values.items() if v == UNSET}
    situation.require_point(origin)
    require_concrete(node_type)
    require_non_root_type(node_type)
    tethered = situation.usable_tethered_descendants(node_type)
    parent = situation.existing(command.parent_node_aggregate_id)
    situation.require_allowed_below(node_type, parent)
    situation.require_unused(id_)
    siblings = place_below(situation, parent, origin, command.succeeding_sibling_node_aggregate_id)
    situation.require_name_free(command.node_name, parent)
    ids = _tethered_ids(situation, command, tethered)
    references = typed_references(command.references, node_type)
    for each in references:
        require_settable(situation, node_type, origin, each)

    created = e.NodeAggregateWithNodeWasCreated(
        **situation.address,
        node_aggregate_id=id_,
        node_type_name=node_type.name,
        origin_dimension_space_point=origin,
        succeeding_siblings_for_coverage=siblings,
        parent_node_aggregate_id=parent.id,
        node_name=command.node_name,
        initial_property_values=present({**defaults(node_type, situation.now), **values, **erased}),
        node_aggregate_classification=e.Classification.REGULAR,
        node_references=tuple(as_stored(each) for each in references if each.references),
    )
    coverage = [each.dimension_space_point for each in siblings]
    return Decision(
        replace(
            command,
            initial_property_values={**values, **erased},
            tethered_descendant_node_aggregate_ids=ids,
            references=references,
        ),
        [created, *_create_tethered(situation, tethered, {"": id_} | ids, origin, coverage)],
    )


def place_below(
    situation: Situation, parent: Aggregate, origin: Point, sibling_id: str | None
) -> tuple[e.Sibling, ...]:
    """A new node's coverage, with its succeeding sibling at each point."""
    sibling = situation.existing(sibling_id) if sibling_id else None
    require_covers(parent, origin)
    coverage = situation.within_specializations(origin, parent)
    if sibling is None:
        return last_everywhere(coverage)
    lacking = [point for point in coverage if point not in sibling.placements]
    instead = iter(before_first_present(situation, sibling.placements.get(origin), lacking))
    return tuple(
        e.Sibling(p, sibling.id) if p in sibling.placements else next(instead) for p in coverage
    )


def ids_by_path(given: Mapping[str, str]) -> dict[str, str]:
    return {path.lower().lstrip("/"): id_ for path, id_ in given.items()}


def _tethered_ids(
    situation: Situation,
    command: c.CreateRootNodeAggregateWithNode | c.CreateNodeAggregateWithNode,
    tethered: Mapping[str, NodeType],
) -> dict[str, str]:
    if not tethered:
        return {}
    given = ids_by_path(command.tethered_descendant_node_aggregate_ids)
    ids: dict[str, str] = {}
    for path in tethered:
        above, _, name = path.rpartition("/")
        parent_id = ids.get(above, command.node_aggregate_id)
        ids[path] = given.get(path) or new_tethered_id(situation, parent_id, name)
    situation.require_unused(command.node_aggregate_id, *ids.values())
    return ids


def new_tethered_id(situation: Situation, parent_id: str, name: str) -> str:
    """A command that is run again only needs one for a child that has been declared since."""
    is_replay = situation.recorded_events is not None
    return late_tethered_id(situation, parent_id, name) if is_replay else situation.new_id()


def late_tethered_id(situation: Situation, parent_id: str, name: str) -> str:
    """The same in each workspace, so what a draft puts into the child still has its parent after a
    rebase, whichever of the two has got the child first."""
    ids = (str(uuid5(_LATE_CHILDREN, f"{parent_id}/{name}/{n}")) for n in count())
    return next(id_ for id_ in ids if not situation.view.aggregate(id_))


def _create_tethered(
    situation: Situation,
    tethered: Mapping[str, NodeType],
    ids: Mapping[str, str],
    origin: Point,
    coverage: list[Point],
) -> Iterator[e.ContentEvent]:
    for path, node_type in tethered.items():
        above, _, name = path.rpartition("/")
        yield tethered_creation(situation, ids[path], node_type, ids[above], name, origin, coverage)


def tethered_creation(
    situation: Situation,
    id_: str,
    node_type: NodeType,
    parent_id: str,
    name: str,
    origin: Point,
    coverage: list[Point],
) -> e.ContentEvent:
    return e.NodeAggregateWithNodeWasCreated(
        **situation.address,
        node_aggregate_id=id_,
        node_type_name=node_type.name,
        origin_dimension_space_point=origin,
        succeeding_siblings_for_coverage=last_everywhere(coverage),
        parent_node_aggregate_id=parent_id,
        node_name=name,
        initial_property_values=defaults(node_type, situation.now),
        node_aggregate_classification=e.Classification.TETHERED,
    )
