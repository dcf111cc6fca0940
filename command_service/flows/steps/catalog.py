"""Which class runs which type of step."""

from __future__ import annotations

from command_service.flows.definitions.artifacts import StepType
from command_service.flows.definitions.flow import ConfiguredStep
from command_service.flows.steps.custom import CustomStep
from command_service.flows.steps.ingestion import IngestionStep
from command_service.flows.steps.mapping import MappingStep
from command_service.flows.steps.mastering import MasteringStep, MatchingStep, MergingStep
from command_service.flows.steps.step import Options, Step
from treering.model.content_model import ContentModel

_STEPS: dict[StepType, type[Step]] = {
    StepType.INGESTION: IngestionStep,
    StepType.MAPPING: MappingStep,
    StepType.MATCHING: MatchingStep,
    StepType.MERGING: MergingStep,
    StepType.MASTERING: MasteringStep,
    StepType.CUSTOM: CustomStep,
}


def build_step(configured: ConfiguredStep, model: ContentModel) -> Step:
    return _STEPS[configured.type](configured, model)


def options_type_of(kind: StepType) -> type[Options]:
    return _STEPS[kind].options_type


def types_with(key: str) -> list[StepType]:
    """Those that declare the option."""
    return [each for each in _STEPS if key in options_type_of(each).__struct_encode_fields__]
