"""The order of a job's work."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from command_service.flows.definitions.flow import Flow
from command_service.flows.documents.nodes import FINAL
from command_service.flows.jobs.store import JobState
from command_service.flows.steps.catalog import build_step
from command_service.flows.steps.ingestion import IngestionStep
from command_service.flows.steps.step import Step
from treering.model.content_model import ContentModel


@dataclass(frozen=True)
class Stage:
    """A step, or the retiring of what its files no longer have."""

    step: Step
    source: str
    target: str
    retires: bool = False
    # Whether these are documents made from the records, and not the records themselves.
    is_derived: bool = False


def steps_of(flow: Flow, state: JobState, model: ContentModel) -> list[Step]:
    return [
        build_step(each, model) for each in flow.steps_to_run(state.step_numbers, state.options)
    ]


def stages_of(steps: Sequence[Step], final: str) -> list[Stage]:
    """In `final`, retiring comes after mapping, which may keep a document alive through another
    record, and before mastering, which must not count what has gone."""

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
    return stages + waiting
