"""The commands that translate a page. Each is handled as if the caller had sent it."""

from __future__ import annotations

from collections.abc import Iterator

from command_service.rules.situation import Situation, require_covers, require_non_root
from treering._server.graph.pages import has_documents, is_document
from treering._server.graph.records import Aggregate
from treering._server.graph.traversal import Visit, chunks, lineage, pre_order
from treering.errors import InvalidArgumentException, NodeAggregateCurrentlyDoesNotExist
from treering.model import commands as c
from treering.model.identifiers import REMOVED


def translation(situation: Situation, command: c.TranslatePage) -> list[c.NodeCommand]:
    source, target = command.source_dimension_space_point, command.target_origin
    situation.require_point(source)
    situation.require_point(target)
    if source == target:
        raise InvalidArgumentException(f"The source and the target are both {target}.")
    page = situation.existing(command.node_aggregate_id)
    require_non_root(page)
    require_covers(page, source)
    line = lineage(situation.view, source, page.id)
    if any(REMOVED in each.tags for each in line):
        raise NodeAggregateCurrentlyDoesNotExist(
            f"{page.id!r}, or a node above it, is tagged {REMOVED!r}. Untag it to translate it.",
            node_aggregate_id=page.id,
        )
    upwards = [situation.existing(each.aggregate_id) for each in line]
    return list(_Translation(situation, command, upwards).commands())


class _Translation:
    def __init__(
        self, situation: Situation, command: c.TranslatePage, line: list[Aggregate]
    ) -> None:
        """The line leads from the page up to its root."""
        self._situation = situation
        self._source = command.source_dimension_space_point
        self._target = command.target_origin
        self._page, *self._ancestors, self._root = line
        self._varied: set[str] = set()

    def commands(self) -> Iterator[c.NodeCommand]:
        for each in (*reversed(list(self._needed_ancestors())), self._page):
            yield from self._translated(each)
        top = Visit(self._page.placements[self._source])
        for chunk in chunks(pre_order(self._situation.view, [top], self._content)):
            for each in self._situation.view.aggregates([x.id for x in chunk]).values():
                yield from self._translated(each)

    def _needed_ancestors(self) -> Iterator[Aggregate]:
        """Nearest first. A fallback will do, but a tethered node only comes with its parent."""
        below = self._page
        for each in self._ancestors:
            brings_it = below.is_tethered and self._target not in below.nodes
            if self._target in each.placements and not brings_it:
                return
            yield (below := each)

    def _content(self, visits: list[Visit]) -> list[Visit]:
        ids = [each.id for each in visits]
        found, withheld = self._situation.view.aggregates(ids), self._situation.withheld(ids)
        return [x for x in visits if x.id not in withheld and self._is_wanted(found[x.id], x.level)]

    def _is_wanted(self, aggregate: Aggregate, level: int) -> bool:
        model = self._situation.model
        if has_documents(model):
            is_content = not is_document(model, aggregate.node_type_name)
        else:
            is_content = level > 1 or aggregate.is_tethered
        is_removed = REMOVED in aggregate.placements[self._source].tags
        return is_content and not is_removed and not self._was_taken_out(aggregate)

    def _was_taken_out(self, aggregate: Aggregate) -> bool:
        """Whether it would show at the target as a fallback, had nobody removed it there."""
        shown, target = aggregate.placements[self._source], self._target
        return (
            target not in aggregate.placements
            and self._situation.model.dimensions.specializes(target, shown.origin)
            and target in self._situation.existing(shown.parent_id).placements
            and aggregate.nodes[shown.origin].born > self._root.added_at(target)
        )

    def _translated(self, aggregate: Aggregate) -> Iterator[c.NodeCommand]:
        shown, target = aggregate.placements[self._source], self._target
        if target in aggregate.nodes:
            return
        if aggregate.is_tethered and shown.parent_id not in self._varied:
            return
        self._varied.add(aggregate.id)
        name = self._situation.workspace.name
        if not aggregate.is_tethered:
            yield c.CreateNodeVariant(
                workspace_name=name,
                node_aggregate_id=aggregate.id,
                source_origin=shown.origin,
                target_origin=target,
                keep_hidden=True,
            )
        # A variant is made after the node's own origin, from which a fallback may differ.
        home = aggregate.home(shown.origin)
        if shown.parent_id != home.parent_id and target not in aggregate.placements:
            yield c.MoveNodeAggregate(
                workspace_name=name,
                node_aggregate_id=aggregate.id,
                dimension_space_point=target,
                relation_distribution_strategy=c.RelationDistributionStrategy.GATHER_SPECIALIZATIONS,
                new_parent_node_aggregate_id=shown.parent_id,
            )
        for tag in sorted(set(shown.tags).difference(home.tags)):
            yield c.TagSubtree(
                workspace_name=name,
                node_aggregate_id=aggregate.id,
                covered_dimension_space_point=target,
                node_variant_selection_strategy=c.NodeVariantSelectionStrategy.ALL_SPECIALIZATIONS,
                tag=tag,
            )
