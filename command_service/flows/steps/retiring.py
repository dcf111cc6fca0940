"""Disabling or removing the documents whose records a load no longer has."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from command_service.flows.documents.loads import LOADS, Load, as_metadata, loads_of
from command_service.flows.jobs.scratch import Collector, Item
from command_service.flows.steps.ingestion import IngestionStep
from command_service.flows.steps.step import Surroundings
from treering.errors import LimitExceeded
from treering.flows import Content, Query


def collect_missing(
    step: IngestionStep, around: Surroundings, load_plan: int, collector: Collector
) -> int:
    """Returns how many documents of this load there are in all."""
    total = 0
    for chunk in around.target.scan(Query(metadata={LOADS: [{"name": step.full_name}]})):
        collector.check()
        records = {
            each.uri: load.uri
            for each in chunk
            for load in loads_of(each.context.metadata)
            if load.name == step.full_name and not load.missing
        }
        in_files = around.scratch.last_items(records.values(), load_plan)
        total += len(records)
        for uri, record in records.items():
            if record not in in_files:
                collector.add(Item(uri, record=record))
    return total


def require_small_share(step: IngestionStep, missing: int, total: int) -> None:
    if missing > (share := step.options.max_missing_share) * total:
        raise LimitExceeded(
            f"The files lack {missing:,} of {total:,} records, more than `maxMissingShare` allows "
            f"({share:g}). None was retired. If the files are whole, raise that option."
        )


def retire(
    around: Surroundings,
    items: Sequence[Item],
    is_gone: Callable[[Load], bool],
    on_missing: Mapping[str, str],
) -> list[Content]:
    """`on_missing` is by the name of each load."""
    found = around.target.get_all(each.uri for each in items)
    output = []
    for item in items:
        if content := found.get(item.uri):
            loads = loads_of(content.context.metadata)
            content.context.metadata |= as_metadata(
                replace(each, missing=True) if is_gone(each) else each for each in loads
            )
            removes = any(on_missing[each.name] == "remove" for each in loads if is_gone(each))
            output.append(Content(item.uri, None, content.context, removes, item.number))
    return output
