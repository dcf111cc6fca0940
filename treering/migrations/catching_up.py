"""Reading what editors have changed, in drafts or meanwhile, and amending the plan for it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from treering import errors, limits
from treering.client import Client, Reads
from treering.client.migration_calls import LateChanges
from treering.client.whole import walk
from treering.migrations.amendments import amendment_in_draft, amendment_in_source
from treering.migrations.content import aggregate_of, brought_up
from treering.migrations.plan import Plan, after_plans
from treering.model.migrations import EVERY_AGGREGATE, Amendment


class CatchUp:
    def __init__(self, client: Client, plan: Plan, late: LateChanges, source_name: str) -> None:
        self._reads = client.reads(late.position)
        self._plan = plan
        self._late = late
        self._source = source_name

    def in_drafts(self, earlier_plans: Sequence[Plan] = ()) -> Iterator[Amendment]:
        """A dry run has plans that did not land."""
        for name in (each for each in self._late.ids if each != self._source):
            try:
                yield from self._in_draft(name, earlier_plans)
            except errors.TreeringError as refusal:
                raise refusal.at(f"The draft {name!r}") from refusal.__cause__

    def _in_draft(self, name: str, earlier_plans: Sequence[Plan]) -> Iterator[Amendment]:
        earlier = self._late.earlier[name]
        places: dict[str, list[int]] = defaultdict(list)
        for index, each in enumerate(earlier):
            id_ = each.node_aggregate_id if isinstance(each, Amendment) else EVERY_AGGREGATE
            places[id_].append(index)
        for ids in _pages(self._late.ids[name]):
            for structure in walk(self._reads, name, ids=ids, only_changed=True):
                now = aggregate_of(structure)
                at_fork = aggregate_of(structure.at_fork) if structure.at_fork else None
                for index in sorted(places[EVERY_AGGREGATE] + places[now.id]):
                    now, at_fork = brought_up(now, at_fork, earlier[index])
                at_fork = after_plans(earlier_plans, at_fork) if at_fork else None
                yield amendment_in_draft(self._plan, name, after_plans(earlier_plans, now), at_fork)

    def in_source(self, as_planned: Reads) -> Iterator[Amendment]:
        if EVERY_AGGREGATE in (changed := self._late.ids.get(self._source, [])):
            raise errors.NodeWasChanged(
                f"All of {self._source!r} has changed during the migration. Discard the "
                "migration's draft if that is still there, and run it again."
            )
        for ids in _pages(changed):
            before = {x.id: aggregate_of(x) for x in walk(as_planned, self._source, ids=ids)}
            for now in map(aggregate_of, walk(self._reads, self._source, ids=ids)):
                yield amendment_in_source(self._plan, self._source, now, before.get(now.id))


def _pages(ids: Sequence[str]) -> Iterator[Sequence[str]]:
    return (ids[n : n + limits.PAGE_ITEMS] for n in range(0, len(ids), limits.PAGE_ITEMS))
