"""Keeping what editors have disabled and added, while flows hide, merge and unmerge documents.

Flows hide with the editors' own tag, `disabled`, so a hidden document notes where they had set it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from command_service.flows.documents.nodes import is_hidden, merged_into
from command_service.log.transaction import Transaction
from treering._server.graph.records import Aggregate
from treering._server.graph.source import View, require_workspace
from treering._server.graph.traversal import child_aggregates, lineage
from treering.errors import TreeringError
from treering.flows import document_id
from treering.model import commands as c
from treering.model import documents as n
from treering.model.events import Classification
from treering.model.identifiers import DISABLED, REMOVED
from treering.model.points import Point
from treering.model.record import Record
from treering.model.values import parse

# The key in a document's metadata.
BEFORE_HIDING = "beforeHiding"


class _BeforeHiding(Record, frozen=True, omit_defaults=True):
    disabled: tuple[Point, ...] = ()
    # Those that have moved to the merged entity.
    children: tuple[str, ...] = ()

    def as_metadata(self) -> dict[str, Any]:
        noted = msgspec.json.decode(msgspec.json.encode(self))
        return {BEFORE_HIDING: noted} if noted else {}


class EditorsWork:
    """In one workspace, for one request."""

    def __init__(
        self, transaction: Transaction, workspace: str, send: Callable[[c.Command], None]
    ) -> None:
        self._transaction = transaction
        self._workspace = workspace
        self._send = send
        # By the id of a merged entity, the ids of the sources that have left it.
        self._leavers: dict[str, list[str]] = defaultdict(list)

    def prepare(self, node: Aggregate, new: Mapping[str, Any]) -> dict[str, Any]:
        """For the document to get these properties. Returns what its metadata must note."""
        old = _properties(node)
        was_hidden, hides = _is_hidden(old), _is_hidden(new)
        if not (was_hidden or hides):
            return {}
        noted = replace(_noted(node), disabled=_in_order(_disabled_by_editors(node)))
        before, after = (merged_into(each.get(n.METADATA, {})) for each in (old, new))
        if before and before != after:
            self._leavers[document_id(before)].append(node.id)
        if after and not before and (merged := self._view.aggregate(document_id(after))):
            self._disable(merged, self._hidden_by_editors(node))
            noted = replace(noted, children=tuple(self._move_children(node, [merged])))
        elif before and not after:
            if noted.children and (merged := self._view.aggregate(document_id(before))):
                self._move_children(merged, [node], only=set(noted.children))
            noted = replace(noted, children=())
        if not hides:
            self._set_disabled(node.id, noted.disabled)
            return {}
        return noted.as_metadata()

    def hide(self, id_: str) -> None:
        self._set_disabled(id_, self._existing(id_).placements)

    def hand_on(self, merged: Aggregate) -> list[Aggregate]:
        """Before it is removed: to its sources, or to the merged entity that they have joined.
        Returns those heirs."""
        sources = [self._existing(each) for each in self._leavers.pop(merged.id, ())]
        if not sources:
            return []
        hidden = self._hidden_by_editors(merged)
        if absorber := merged_into(_properties(sources[0]).get(n.METADATA, {})):
            heirs = [self._existing(document_id(absorber))]
        else:
            heirs = sorted(sources, key=lambda each: _is_hidden(_properties(each)))
            # Where a source is hidden, the merged entity has that from the source.
            hidden = hidden.difference(*map(self._hidden_by_editors, sources))
        for heir in heirs:
            self._disable(heir, hidden)
        self._move_children(merged, heirs)
        return heirs

    @property
    def _view(self) -> View:
        graph = self._transaction.graph
        return graph.view(require_workspace(graph, self._workspace))

    def _existing(self, id_: str) -> Aggregate:
        found = self._view.aggregate(id_)
        assert found
        return found

    # Tags

    def _hidden_by_editors(self, node: Aggregate) -> set[Point]:
        """Also through an ancestor, or by soft removal."""
        view = self._view
        return {
            point
            for point in node.placements
            for each in lineage(view, point, node.id)
            if REMOVED in each.tags
            or (
                DISABLED in each.tags
                and point in _disabled_by_editors(self._existing(each.aggregate_id))
            )
        }

    def _disable(self, node: Aggregate, points: set[Point]) -> None:
        """As if an editor had."""
        if not points or not (more := points - self._hidden_by_editors(node)):
            return
        wanted = _in_order(_disabled_by_editors(node) | (more & node.placements.keys()))
        if not _is_hidden(_properties(node)):
            self._set_disabled(node.id, wanted)
            return
        noted = replace(_noted(node), disabled=wanted).as_metadata()
        self._send(
            c.SetNodeProperties(
                workspace_name=self._workspace,
                node_aggregate_id=node.id,
                origin_dimension_space_point=node.origins[-1],
                property_values={n.METADATA: _properties(node).get(n.METADATA, {}) | noted},
            )
        )

    def _set_disabled(self, id_: str, wanted: Collection[Point]) -> None:
        """A command takes a point's specializations along, so general points go first."""
        node, below = self._existing(id_), self._transaction.model.dimensions.specializations
        strategy = c.NodeVariantSelectionStrategy.ALL_SPECIALIZATIONS
        if len({point in wanted for point in node.placements}) == 1:
            strategy = c.NodeVariantSelectionStrategy.ALL_VARIANTS
        for point in sorted(node.placements, key=lambda each: (-len(below(each)), each.key)):
            if (point in wanted) != (DISABLED in node.placements[point].tags):
                kind = c.DisableNodeAggregate if point in wanted else c.EnableNodeAggregate
                self._send(
                    kind(
                        workspace_name=self._workspace,
                        node_aggregate_id=id_,
                        covered_dimension_space_point=point,
                        node_variant_selection_strategy=strategy,
                    )
                )
                node = self._existing(id_)

    # Children

    def _move_children(
        self, parent: Aggregate, targets: Sequence[Aggregate], only: Collection[str] | None = None
    ) -> list[str]:
        """A tethered child stays, and its children go to its namesake."""
        moved = []
        for child in child_aggregates(self._view, parent.id):
            if child.classification is Classification.TETHERED:
                name = child.name or ""
                namesakes = [
                    x for each in targets for x in self._view.named_children(each.id, name)
                ]
                moved += self._move_children(child, namesakes or targets, only)
            elif only is None or child.id in only:
                self._move(child, parent.id, targets)
                moved.append(child.id)
        return moved

    def _move(self, child: Aggregate, parent_id: str, targets: Sequence[Aggregate]) -> None:
        """To the first target that is visible wherever the child is."""
        points = _in_order([p for p, x in child.placements.items() if x.parent_id == parent_id])
        target = next((x for x in targets if x.placements.keys() >= set(points)), targets[0])
        strategy = c.RelationDistributionStrategy.SCATTER
        if len(points) == len(child.placements):
            strategy, points = c.RelationDistributionStrategy.GATHER_ALL, points[:1]
        try:
            for point in points:
                self._send(
                    c.MoveNodeAggregate(
                        workspace_name=self._workspace,
                        node_aggregate_id=child.id,
                        dimension_space_point=point,
                        relation_distribution_strategy=strategy,
                        new_parent_node_aggregate_id=target.id,
                    )
                )
        except TreeringError as refusal:
            place = f"The child {child.id!r} cannot move along; rename it or move it elsewhere"
            raise refusal.at(place) from None


def _properties(node: Aggregate) -> Mapping[str, Any]:
    return node.nodes[node.origins[-1]].properties


def _is_hidden(properties: Mapping[str, Any]) -> bool:
    return is_hidden(properties.get(n.COLLECTIONS, ()))


def _noted(node: Aggregate) -> _BeforeHiding:
    return parse(_properties(node).get(n.METADATA, {}).get(BEFORE_HIDING, {}), _BeforeHiding)


def _disabled_by_editors(node: Aggregate) -> set[Point]:
    tagged = {point for point, each in node.placements.items() if DISABLED in each.tags}
    return tagged & set(_noted(node).disabled) if _is_hidden(_properties(node)) else tagged


def _in_order(points: Collection[Point]) -> tuple[Point, ...]:
    return tuple(sorted(points, key=str))
