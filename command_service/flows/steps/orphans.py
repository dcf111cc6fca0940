"""Retiring what a step made of a record that is still there, but no longer yields it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from command_service.flows.documents.loads import LOADS, Load, loads_of
from command_service.flows.jobs.scratch import Collector, Item
from command_service.flows.steps.step import Step, Surroundings
from treering.flows import Query

# Scopes of a job's marks: records of which an item has failed, and documents that a step has
# yielded or, but for such a failure, would have.
FAILED = "failed record"


def yielded_in(workspace_name: str) -> str:
    return f"yielded in {workspace_name}"


def is_retiring(load: Load, step: Step, on_missing: Mapping[str, str]) -> bool:
    return load.through == step.full_name and load.name in on_missing and not load.missing


def collect_orphans(
    step: Step, around: Surroundings, on_missing: Mapping[str, str], collector: Collector
) -> None:
    """After the step has had all its input. `on_missing` is by the name of each load."""
    scratch = around.scratch
    for chunk in around.target.scan(Query(metadata={LOADS: [{"through": step.full_name}]})):
        collector.check()
        yielded = scratch.marked(yielded_in(around.target.workspace_name), (x.uri for x in chunk))
        records = {
            each.uri: load.uri
            for each in chunk
            for load in loads_of(each.context.metadata)
            if each.uri not in yielded and is_retiring(load, step, on_missing)
        }
        judged = _judged(step, around, records.values())
        for uri, record in records.items():
            if record in judged:
                collector.add(Item(uri, record=uri))


def _judged(step: Step, around: Surroundings, records: Iterable[str]) -> set[str]:
    """Those of which this job knows what they yield."""
    judged = set(records)
    if step.options.constrain_source_query_to_job:
        judged = around.scratch.marked(around.source.workspace_name, judged)
    return judged - around.scratch.marked(FAILED, judged)
