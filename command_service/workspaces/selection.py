"""What a selection of nodes and pages asks for."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from command_service.workspaces.facts import VALUES, Aspect, Fact
from command_service.workspaces.pages import Pages
from command_service.workspaces.recorded import RecordedCommand
from command_service.workspaces.rehearsal import Rehearsal
from command_service.workspaces.sketch import placement
from treering._server.graph.traversal import lineage
from treering.errors import NodeAggregateCurrentlyDoesNotExist
from treering.model import commands as c
from treering.model.dimensions import Dimensions
from treering.model.events import Classification
from treering.model.points import Point


class Nodes:
    """Aggregates, each at some points. None stands for all."""

    def __init__(self, dimensions: Dimensions, nodes: Iterable[c.NodeSelection] = ()) -> None:
        self._dimensions = dimensions
        self._points: dict[str | None, set[Point | None]] = defaultdict(set)
        for node in nodes:
            self.add(node.node_aggregate_id, node.dimension_space_point)

    def add(self, aggregate_id: str, point: Point | None) -> None:
        self._points[aggregate_id].add(point)

    def names(self, aggregate_id: str | None, point: Point | None) -> bool:
        return not self._points.get(aggregate_id, set()).isdisjoint((point, None))

    def reaches(self, aggregate_id: str, point: Point) -> bool:
        """Whether it is named there, or at a point that this one falls back to."""
        return any(
            each is None or point in self._dimensions.specializations(each)
            for each in self._points.get(aggregate_id, ())
        )

    def takes(self, recorded: RecordedCommand) -> bool:
        """Whether the command was given for one of them."""
        if recorded.is_for_all_points:
            return recorded.node_aggregate_id in self._points
        return self.names(recorded.node_aggregate_id, recorded.point)


def as_in_neos(nodes: Iterable[c.NodeSelection]) -> Callable[[RecordedCommand], bool]:
    """Which commands they take. There, a node without a point is only renamed and retyped."""
    given = {(each.node_aggregate_id, each.dimension_space_point) for each in nodes}
    ids = {id_ for id_, _ in given}

    def takes(recorded: RecordedCommand) -> bool:
        if recorded.is_for_all_points:
            return recorded.node_aggregate_id in ids
        return recorded.point is not None and (recorded.node_aggregate_id, recorded.point) in given

    return takes


def nodes_on_pages(whole: Rehearsal, pages: Sequence[c.PageSelection]) -> list[c.NodeSelection]:
    """The pages and the content that the draft has touched, each at the points chosen."""
    dimensions, known = whole.stage.model.dimensions, Pages(whole)
    chosen = Nodes(dimensions)
    for page in pages:
        _require_page(whole, page.node_aggregate_id)
        for point in page.dimension_space_points or (None,):
            chosen.add(page.node_aggregate_id, point)
    places = {(x.node_aggregate_id, x.point) for x in whole.played}
    places |= {(fact.id, fact.point) for fact in whole.writers}
    return [
        c.NodeSelection(node_aggregate_id=id_, dimension_space_point=point)
        for id_, given in places
        for point in (dimensions.points if given is None else [given])
        if id_ and any(chosen.names(page, point) for page in known.holding(id_, point))
    ]


def _require_page(whole: Rehearsal, id_: str) -> None:
    if not (Fact(Aspect.TYPE, id_) in whole.writers or whole.stage.base.aggregate(id_)):
        raise NodeAggregateCurrentlyDoesNotExist(
            f"The page {id_!r} is not in the workspace.", node_aggregate_id=id_
        )


class Selection:
    """Nodes, pages with their content, and the pages' ancestors that the base lacks."""

    def __init__(
        self, whole: Rehearsal, nodes: Iterable[c.NodeSelection], pages: Sequence[c.PageSelection]
    ) -> None:
        self._whole = whole
        self._base = whole.stage.base
        self._dimensions = dimensions = whole.stage.model.dimensions
        self.nodes = Nodes(dimensions, nodes)
        self.pages = Pages(whole)
        self._pages, self._ancestors = Nodes(dimensions), Nodes(dimensions)
        self._has_pages = bool(pages)
        for page in pages:
            self._add_page(page.node_aggregate_id, page.dimension_space_points)

    def _add_page(self, id_: str, chosen: Sequence[Point]) -> None:
        _require_page(self._whole, id_)
        for each in chosen or (None,):
            self._pages.add(id_, each)
        shown = self._whole.view.aggregate(id_)
        for point in shown.placements if shown else ():
            if self._pages.reaches(id_, point):
                self._add_ancestors(id_, point)

    def _add_ancestors(self, id_: str, point: Point) -> None:
        for above in lineage(self._whole.view, point, id_)[1:]:
            if placement(self._base, above.aggregate_id, point):
                return
            maker = self._whole.last_writer(Fact(Aspect.PRESENCE, above.aggregate_id, point))
            if maker and maker.node_aggregate_id:
                self._ancestors.add(above.aggregate_id, maker.point)
            if self._pages.names(id_, point):
                self._ancestors.add(above.aggregate_id, point)

    # Commands

    def takes(self, recorded: RecordedCommand) -> bool:
        if (id_ := recorded.node_aggregate_id) is None:
            return False
        # An ancestor that is there at other points needs no new name or type to be here too.
        is_spared = recorded.is_for_all_points and self._base.aggregate(id_)
        return (
            self.nodes.takes(recorded)
            or (self._ancestors.takes(recorded) and not is_spared)
            or (self._has_pages and self._is_for_a_page(recorded, id_))
        )

    def _is_for_a_page(self, recorded: RecordedCommand, id_: str) -> bool:
        """What an edit or a tag does to a page can be published without it, so it is taken only if
        it does nothing else."""
        facts = [each for each in self._whole.facts[recorded] if each.id == id_]
        on_pages = [each for each in facts if self._is_about_a_page(each)]
        if recorded.is_edit:
            own = Fact(Aspect.PROPERTY, id_, recorded.point)
            is_shared = on_pages and {x.name for x in on_pages} == {x.name for x in facts}
            return bool(is_shared) or self._is_about_a_page(own)
        if isinstance(recorded.command, c.CoverageCommand) and facts[0].aspect is Aspect.TAG:
            return bool(on_pages) and all(self.includes(id_, x.point) for x in facts)
        is_covering = (
            x for x in on_pages if x.aspect is not Aspect.NODE or recorded.point == x.point
        )
        return any(is_covering) or self._is_about_a_page(Fact(Aspect.PLACE, id_, recorded.point))

    # Facts

    def facts_of_pages(self) -> Iterator[Fact]:
        """All that the draft has changed on them, other than by a command for a whole dimension."""
        for fact, writers in self._whole.writers.items() if self._has_pages else ():
            if writers[-1].node_aggregate_id and self._is_about_a_page(fact):
                yield fact

    def _is_about_a_page(self, fact: Fact) -> bool:
        points: Iterable[Point] = self._dimensions.points if fact.point is None else [fact.point]
        shown = self._whole.view.aggregate(fact.id) if fact.aspect in VALUES else None
        if shown and fact.point in shown.nodes:
            points = shown.coverage(fact.point)
        return any(
            self._pages.names(page, point)
            for point in points
            for page in self.pages.holding(fact.id, point)
        )

    # Places

    def selects(self, id_: str, point: Point) -> bool:
        """Whether it was asked for, so that what lies below it may follow."""
        return self.nodes.reaches(id_, point) or (
            self._has_pages
            and any(self._pages.reaches(page, point) for page in self.pages.holding(id_, point))
        )

    def includes(self, id_: str, point: Point | None) -> bool:
        """Whether it may change. A tethered node goes with its parent."""
        while point is not None:
            if self.selects(id_, point) or self._ancestors.reaches(id_, point):
                return True
            aggregate = self._whole.view.aggregate(id_)
            is_tethered = aggregate and aggregate.classification is Classification.TETHERED
            if not (aggregate and is_tethered and point in aggregate.placements):
                break
            id_ = aggregate.placements[point].parent_id
        return False
