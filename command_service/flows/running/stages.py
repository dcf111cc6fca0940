"""The order of a job's work."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from command_service.flows.definitions.artifacts import StepType
from command_service.flows.definitions.flow import Flow
from command_service.flows.documents.nodes import FINAL
from command_service.flows.jobs.store import JobState
from command_service.flows.steps.catalog import build_step
from command_service.flows.steps.ingestion import IngestionStep
from command_service.flows.steps.step import Step
from treering.model.content_model import ContentModel

_INPUT_OPTIONS = ("sourceQuery", "sourceDatabase")


@dataclass(frozen=True)
class Stage:
    """A step, or the retiring of what its files no longer have or its records no longer yield."""

    step: Step
    source: str
    target: str
    retires: bool = False
    # Whether these are documents made from the records, and not the records themselves.
    is_derived: bool = False
    # For a step that retires what its records no longer yield: the job's ingestion steps.
    loads: Sequence[IngestionStep] = ()


def steps_of(flow: Flow, state: JobState, model: ContentModel) -> list[Step]:
    return [
        build_step(each, model) for each in flow.steps_to_run(state.step_numbers, state.options)
    ]


def with_pruning(state: JobState, steps: Sequence[Step], flows: Mapping[str, Flow]) -> JobState:
    """A step may work on the records of another flow's load. One that the request gives other
    input than its definition does cannot tell what is no longer yielded."""
    defined = [step for flow in flows.values() for step in flow.steps.values()]
    modes = {
        f"{each.flow_name}/{each.name}": each.options.get("onMissing", "keep")
        for each in (*defined, *(step.configured for step in steps))
        if each.type is StepType.INGESTION
    }
    on_missing = {name: mode for name, mode in modes.items() if mode != "keep"}

    def prunes(step: Step) -> bool:
        own = flows[state.job.flow].steps[step.configured.number].options
        is_as_defined = all(step.configured.options.get(x) == own.get(x) for x in _INPUT_OPTIONS)
        is_deriving = step.configured.type in (StepType.MAPPING, StepType.CUSTOM)
        return is_deriving and is_as_defined and not step.options.source_query_limit

    numbers = tuple(each.configured.number for each in steps if on_missing and prunes(each))
    return replace(state, on_missing=on_missing, pruning_steps=numbers)


def stages_of(steps: Sequence[Step], state: JobState) -> list[Stage]:
    """In `final`, retiring comes after mapping, which may keep a document alive through another
    record, and before mastering, which must not count what has gone."""
    final = state.job.workspace_name
    loads = [each for each in steps if isinstance(each, IngestionStep)]

    def workspace(database: str) -> str:
        return final if database == FINAL else database

    stages: list[Stage] = []
    waiting: list[Stage] = []
    for step in steps:
        if step.owns_mastering:
            stages, waiting = stages + waiting, []
        target = workspace(step.options.target_database or step.default_target)
        source = workspace(step.options.source_database or step.default_source)
        stages.append(Stage(step, target if isinstance(step, IngestionStep) else source, target))
        if isinstance(step, IngestionStep) and step.options.on_missing != "keep":
            stages.append(Stage(step, target, target, retires=True))
            if target != final:
                waiting.append(Stage(step, final, final, retires=True, is_derived=True))
        if step.configured.number in state.pruning_steps:
            pruning = Stage(step, source, target, retires=True, is_derived=True, loads=loads)
            (waiting if target == final else stages).append(pruning)
    return stages + waiting
