"""Disabling or removing the documents whose records a load no longer has."""

from __future__ import annotations

from collections.abc import Sequence

from command_service.flows.documents.nodes import MISSING
from command_service.flows.jobs.scratch import Collector, Item
from command_service.flows.steps.ingestion import IngestionStep
from command_service.flows.steps.step import LOAD, Surroundings
from treering.errors import LimitExceeded
from treering.flows import Content, Query


def collect_missing(
    step: IngestionStep, around: Surroundings, load_plan: int, collector: Collector
) -> int:
    """Returns how many documents of this load there are in all."""
    stored, total = around.target, 0
    for chunk in stored.scan(Query(metadata={LOAD: {"name": step.load_name}})):
        collector.check()
        active = [each for each in chunk if MISSING not in each.context.collections]
        records = {each.uri: str(each.context.metadata[LOAD].get("uri")) for each in active}
        in_files = around.scratch.last_items(records.values(), load_plan)
        # What this job has made of another record stays, too.
        made_anew = around.scratch.marked(stored.workspace_name, records)
        total += len(active)
        for uri, record in records.items():
            if record not in in_files and uri not in made_anew:
                collector.add(Item(uri))
    return total


def require_small_share(step: IngestionStep, missing: int, total: int) -> None:
    if missing > (share := step.options.max_missing_share) * total:
        raise LimitExceeded(
            f"The files lack {missing:,} of {total:,} records, more than `maxMissingShare` allows "
            f"({share:g}). None was retired. If the files are whole, raise that option."
        )


def retire(step: IngestionStep, around: Surroundings, items: Sequence[Item]) -> list[Content]:
    found = around.target.get_all(each.uri for each in items)
    output = []
    for item in items:
        if content := found.get(item.uri):
            content.context.collections.append(MISSING)
            removes = step.options.on_missing == "remove"
            output.append(Content(item.uri, None, content.context, removes, item.number))
    return output
