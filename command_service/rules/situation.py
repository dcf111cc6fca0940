"""What a command is decided on, and the checks that commands share."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import datetime
from typing import NamedTuple, TypedDict

import msgspec

from treering import errors
from treering._server.graph.gaps import Gaps
from treering._server.graph.records import Aggregate, WorkspaceRecord
from treering._server.graph.source import View
from treering.model.commands import NodeCommand
from treering.model.content_model import ContentModel
from treering.model.events import Classification, ContentEvent
from treering.model.node_types import NodeType, PropertyScope
from treering.model.points import Point
from treering.model.values import suggestion


class Decision(NamedTuple):
    # As a rebase must run it again: with generated ids filled in, and values typed.
    command: NodeCommand
    events: Iterable[ContentEvent]


class Address(TypedDict):
    workspace_name: str
    content_stream_id: str


class Situation(msgspec.Struct, frozen=True):
    model: ContentModel
    workspace: WorkspaceRecord
    view: View
    now: datetime
    new_id: Callable[[], str]
    # When a command is run again: the events that it gave the first time.
    recorded_events: Sequence[ContentEvent] | None = None
    # Those of some aggregates that the caller may not read.
    withheld: Callable[[Collection[str]], set[str]] = lambda ids: set()
    gaps: Gaps = msgspec.field(default_factory=Gaps)

    @property
    def address(self) -> Address:
        """The fields that every event begins with."""
        workspace = self.workspace
        return {"workspace_name": workspace.name, "content_stream_id": workspace.content_stream_id}

    def within_specializations(self, point: Point, aggregate: Aggregate) -> list[Point]:
        return [
            p for p in self.model.dimensions.specializations(point) if p in aggregate.placements
        ]

    def coverage(self, aggregate: Aggregate, origin: Point) -> list[Point]:
        """Where that node is visible, nearer specializations first."""
        rank = {point: n for n, point in enumerate(self.model.dimensions.specializations(origin))}
        return sorted(aggregate.coverage(origin), key=lambda point: rank.get(point, len(rank)))

    def origins_in_scope(
        self, aggregate: Aggregate, origin: Point, scope: PropertyScope
    ) -> list[Point]:
        if scope is PropertyScope.NODE_AGGREGATE:
            return aggregate.origins
        if scope is PropertyScope.SPECIALIZATIONS:
            below = self.model.dimensions.specializations(origin)
            return [point for point in below if point in aggregate.nodes]
        return [origin]

    def require_point(self, point: Point) -> None:
        if not self.model.dimensions.allows(point):
            example = ", ".join(str(each) for each in self.model.dimensions.points[:5])
            raise errors.DimensionSpacePointNotFound(
                f"The point {point} is not allowed. Allowed points include {example}."
            )

    def existing(self, aggregate_id: str) -> Aggregate:
        if aggregate := self.view.aggregate(aggregate_id):
            return aggregate
        raise errors.NodeAggregateCurrentlyDoesNotExist(
            f"The node aggregate {aggregate_id!r} does not exist in {self.workspace.name!r}.",
            node_aggregate_id=aggregate_id,
        )

    def require_unused(self, *ids: str) -> None:
        existing, seen = self.view.aggregates(ids), set()
        for id_ in ids:
            if id_ in existing or id_ in seen:
                raise errors.NodeAggregateCurrentlyExists(
                    f"The id {id_!r} is in use; choose another.", node_aggregate_id=id_
                )
            seen.add(id_)

    def known_type(self, name: str) -> NodeType:
        if node_type := self.model.node_types.get(name):
            return node_type
        raise errors.NodeTypeNotFound(
            f"The node type {name!r} is not declared.{suggestion(name, self.model.node_types)}",
            node_type_name=name,
        )

    def tethered_descendants(self, node_type: NodeType, prefix: str = "") -> dict[str, NodeType]:
        """By path, depth-first in declared order."""
        found = {}
        waiting = [(prefix, each) for each in node_type.tethered_children.items()][::-1]
        while waiting:
            above, (name, child) = waiting.pop()
            found[above + name] = child_type = self.known_type(child.node_type_name)
            waiting += [(f"{above}{name}/", x) for x in child_type.tethered_children.items()][::-1]
        return found

    def usable_tethered_descendants(self, node_type: NodeType) -> dict[str, NodeType]:
        descendants = self.tethered_descendants(node_type) if node_type.tethered_children else {}
        for each in descendants.values():
            require_non_root_type(each)
        return descendants

    def require_allowed_below(self, node_type: NodeType, parent: Aggregate) -> None:
        node_types = self.model.node_types
        parent_type = node_types.get(parent.node_type_name)
        if parent_type and not parent.is_tethered and not parent_type.constraints.allows(node_type):
            raise not_allowed(node_type.name, parent_type.name, None)
        if (name := parent.name) is None:
            return
        for grandparent in self.view.aggregates(parent.parent_ids).values():
            declaring = node_types.get(grandparent.node_type_name)
            child = declaring.tethered_children.get(name) if declaring else None
            if child and not node_types.constraints_below(child).allows(node_type):
                raise self.not_allowed_in(node_type, grandparent.node_type_name, name)

    def not_allowed_in(
        self, node_type: NodeType, declaring: str, name: str
    ) -> errors.NodeConstraintException:
        """Two types have a say below a tethered child: its own, and the one that declares it."""
        node_types = self.model.node_types
        child = node_types[declaring].tethered_children[name]
        rule = node_types.constraints_below(child).deciding_entry(node_type)
        own = node_types.get(child.node_type_name)
        if rule in child.constraints.entries or not (own and own.constraints.entries):
            return not_allowed(node_type.name, declaring, name)
        return errors.NodeConstraintException(
            f"The constraints of {child.node_type_name} do not allow a {node_type.name} as a "
            f"child. It is the type of the child {name!r} of {declaring}.",
            reason="grandparent",
        )

    def require_name_free(self, name: str | None, parent: Aggregate) -> None:
        if name is None:
            return
        if holders := self.view.named_children(parent.id, name):
            raise errors.NodeNameIsAlreadyCovered(
                f"Below {parent.id!r}, the name {name!r} is taken by {holders[0].id!r}.",
                node_aggregate_id=holders[0].id,
            )
        parent_type = self.model.node_types.get(parent.node_type_name)
        if parent_type and name in parent_type.tethered_children:
            raise errors.NodeNameIsAlreadyCovered(
                f"{parent_type.name} reserves the name {name!r} for a tethered child."
            )


def not_allowed(name: str, declaring: str, below: str | None) -> errors.NodeConstraintException:
    place = f"in its child {below!r}" if below else "as a child"
    return errors.NodeConstraintException(
        f"The constraints of {declaring} do not allow a {name} {place}.",
        reason="grandparent" if below else "parent",
    )


def require_concrete(node_type: NodeType) -> None:
    if node_type.abstract:
        raise errors.NodeTypeIsAbstract(f"{node_type.name} is abstract; use one of its subtypes.")


def require_non_root_type(node_type: NodeType) -> None:
    if node_type.is_root:
        raise errors.NodeTypeIsOfTypeRoot(f"{node_type.name} is a root type, for roots only.")


def require_non_root(aggregate: Aggregate) -> None:
    if aggregate.classification is Classification.ROOT:
        raise errors.NodeAggregateIsRoot(
            f"{aggregate.id!r} is a root, which this command cannot take.",
            node_aggregate_id=aggregate.id,
        )


def require_untethered(aggregate: Aggregate) -> None:
    if aggregate.is_tethered:
        raise errors.NodeAggregateIsTethered(
            f"{aggregate.id!r} is tethered; give the command for its parent instead.",
            node_aggregate_id=aggregate.id,
        )


def require_covers(aggregate: Aggregate, point: Point) -> None:
    if point not in aggregate.placements:
        raise errors.NodeAggregateDoesCurrentlyNotCoverDimensionSpacePoint(
            f"{aggregate.id!r} is not visible at {point}; create a variant there first.",
            node_aggregate_id=aggregate.id,
        )


def require_occupies(aggregate: Aggregate, origin: Point) -> None:
    if origin not in aggregate.nodes:
        origins = ", ".join(map(str, aggregate.origins))
        raise errors.DimensionSpacePointIsNotYetOccupied(
            f"{aggregate.id!r} has no node with origin {origin}, only {origins}. "
            "Use one of those, or create a variant first.",
            node_aggregate_id=aggregate.id,
        )


def by_hash(points: Iterable[Point]) -> list[Point]:
    return sorted(points, key=lambda point: point.digest)
