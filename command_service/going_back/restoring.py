"""What a restore wants: which nodes it is about, and what becomes of them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from command_service.going_back.contents import facts_of
from command_service.going_back.goal import Goal, children_below
from treering._server.graph.pages import is_document
from treering._server.graph.records import Aggregate, Placement
from treering._server.graph.source import View
from treering._server.graph.traversal import chunks
from treering.model.commands import RestoreExtent
from treering.model.content_model import ContentModel
from treering.model.events import Classification

# Whether a child belongs to what is restored, given whether its parent is the node that was named.
_Belongs = Callable[[Aggregate, bool], bool]


def restoring(
    model: ContentModel, present: View, earlier: View, top: Aggregate, extent: RestoreExtent
) -> Goal:
    """`top` is the node as it was."""
    belongs, goal = _belonging(model, top, extent), Goal(present, earlier)
    places: list[Placement] = []
    members = {top.id: top} | {x.id: x for x in _below(earlier, [top], top.id, belongs)}
    for chunk in chunks(members):
        found = present.aggregates(chunk)
        for id_ in chunk:
            then, now = members[id_], found.get(id_)
            places += then.placements.values()
            if now and now.classification is Classification.ROOT is then.classification:
                # Its points follow the configuration.
                then = replace(then, placements=now.placements | then.placements)
            if facts_of(then) != facts_of(now):
                goal.wanted[id_] = then

    # What has come since. Below a node that was only moved here, all goes along with that.
    inside, arrivals = set(members), []

    def is_new_inside(child: Aggregate, is_below_top: bool) -> bool:
        if child.id in members or not belongs(child, is_below_top):
            return False
        if then := earlier.aggregate(child.id):
            arrivals.append((child, then))
        return then is None

    staying = (each for ids in chunks(members) for each in present.aggregates(ids).values())
    for created in _below(present, staying, top.id, is_new_inside):
        goal.wanted[created.id] = None
        inside.add(created.id)
    for now, then in arrivals:
        arrived = [point for point, each in now.placements.items() if each.parent_id in inside]
        former = next(iter(then.placements.values()))
        back = {
            p: replace(now.placements[p], parent_id=then.placements.get(p, former).parent_id)
            for p in arrived
        }
        if moved := [p for p in arrived if back[p] != now.placements[p]]:
            goal.wanted[now.id] = replace(now, placements=now.placements | back)
            places += (then.placements[p] for p in moved if p in then.placements)
    goal.put_back(places)
    return goal


def _belonging(model: ContentModel, top: Aggregate, extent: RestoreExtent) -> _Belongs:
    """A page's content is what publishing it takes."""

    if extent is RestoreExtent.SUBTREE:
        return lambda child, is_below_top: True
    if extent is RestoreExtent.PAGE and model.document_type not in model.node_types:
        return lambda child, is_below_top: child.is_tethered or not is_below_top
    if extent is RestoreExtent.PAGE and is_document(model, top.node_type_name):
        return lambda child, is_below_top: (
            child.is_tethered or not is_document(model, child.node_type_name)
        )
    return lambda child, is_below_top: child.is_tethered


def _below(
    view: View, level: Iterable[Aggregate], top_id: str, belongs: _Belongs
) -> Iterator[Aggregate]:
    """At any point, as far down as they belong."""
    seen: set[str] = set()
    while parents := _placements(level):
        children = (x for x in children_below(view, parents) if x.aggregate_id not in seen)
        is_below_top = {each.aggregate_id: each.parent_id == top_id for each in children}
        seen.update(is_below_top)
        found = (each for ids in chunks(is_below_top) for each in view.aggregates(ids).values())
        level = [each for each in found if belongs(each, is_below_top[each.id])]
        yield from level


def _placements(aggregates: Iterable[Aggregate]) -> list[Placement]:
    return [each for aggregate in aggregates for each in aggregate.placements.values()]
