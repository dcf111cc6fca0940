"""How a long draft moves on to its base's present state without a new stream."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from treering._server.graph.records import Aggregate, Placement, WorkspaceRecord
from treering._server.graph.sort_keys import keys_between
from treering._server.graph.traversal import children_of, chunks
from treering._server.graph.unit_of_work import UnitOfWork
from treering.model.points import Point
from treering.model.renewals import Renewal


def renew(
    graph: UnitOfWork,
    old: WorkspaceRecord,
    base: WorkspaceRecord,
    renewal: Renewal,
    position: int,
) -> None:
    """The draft keeps its stream. In it, each aggregate that is reset gets the base's version.

    For one that is held back, its own further layer stands in for the base.
    """
    for parent_id in renewal.crowded_parent_ids:
        _make_way(graph, old, base, parent_id, set(renewal.node_aggregate_ids), position)
    ids, shared = renewal.node_aggregate_ids, set(renewal.shared_parent_ids)
    for chunk in chunks(ids, 256, 256):
        drafted, in_base = (graph.view(each).aggregates(chunk) for each in (old, base))
        for id_ in chunk:
            ours, theirs = drafted.get(id_), in_base.get(id_)
            if ours and theirs and (keyed := _with_keys_of(ours, theirs, shared)) != theirs:
                graph.put(position, base, theirs, keyed)
                theirs = keyed
            if ours or theirs:
                graph.put(position, old, ours, theirs or Aggregate(id_, {}, {}))
        graph.trim()
    renewed = replace(
        old,
        inherited=base.layers(position),
        is_held_back=base.set_aside is not None,
        changed_at=position,
        forked_since_change=False,
        resets=old.resets + len(ids),
        events_tell_order=old.events_tell_order and not shared,
    )
    graph.put_workspace(position, old.name, renewed)
    # What is cached of the draft was read through its old layers.
    graph.write_pending()
    graph.forget()


def _with_keys_of(drafted: Aggregate, published: Aggregate, parent_ids: set[str]) -> Aggregate:
    keyed = {
        point: replace(each, sort_key=own.sort_key)
        for point, each in published.placements.items()
        if (own := drafted.placements.get(point)) and own.parent_id == each.parent_id in parent_ids
    }
    return replace(published, placements=published.placements | keyed)


def _make_way(
    graph: UnitOfWork,
    draft: WorkspaceRecord,
    base: WorkspaceRecord,
    parent_id: str,
    reset_ids: set[str],
    position: int,
) -> None:
    """Where both have added children in one place, the draft's come last, as in a rebase."""
    views = graph.view(draft), graph.view_at_fork(draft), graph.view(base)
    parent = views[0].aggregate(parent_id)
    moved: dict[str, dict[Point, Placement]] = defaultdict(dict)
    for point in parent.placements if parent else ():
        drafted, at_fork, in_base = (list(children_of(x, point, parent_id)) for x in views)
        old_ids = {each.aggregate_id for each in at_fork}
        published = reset_ids - old_ids
        others = [each for each in in_base if each.aggregate_id not in published]
        for each in _behind_those_of_base(drafted, old_ids, others):
            moved[each.aggregate_id][point] = each
    for chunk in chunks(moved, 256, 256):
        for old in graph.view(draft).aggregates(chunk).values():
            graph.put(position, draft, old, replace(old, placements=old.placements | moved[old.id]))
        graph.trim()


def _behind_those_of_base(
    drafted: list[Placement], old_ids: set[str], in_base: list[Placement]
) -> Iterator[Placement]:
    """The draft's new children that need other keys, with those."""
    keys = [each.sort_key for each in in_base]
    key_before = dict(zip([*keys, None], [None, *keys], strict=True))
    run: list[Placement] = []
    for each in (*drafted, None):
        if each and each.aggregate_id not in old_ids:
            run.append(each)
            continue
        upper = each.sort_key if each else None
        if run and (lower := key_before.get(upper)) and run[0].sort_key <= lower:
            for own, key in zip(run, keys_between(lower, upper, len(run)), strict=True):
                yield replace(own, sort_key=key)
        run = []
