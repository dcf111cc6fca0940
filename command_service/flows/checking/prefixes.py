"""A default URI prefix is a step's name, which steps of different flows may share by chance."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from command_service.flows.checking.refusals import Refusals
from command_service.flows.definitions.artifacts import StepType
from command_service.flows.definitions.flow import ConfiguredStep


def refuse_shared_prefixes(steps: Iterable[ConfiguredStep], refusals: Refusals) -> None:
    first_named: dict[str, ConfiguredStep] = {}
    for step in filter(_has_default_prefix, steps):
        first = first_named.setdefault(step.name, step)
        if first.place != step.place and _behaviour(first) != _behaviour(step):
            refusals.add(
                step.place / "outputURIPrefix",
                f"The step at {first.place} has the default prefix /{step.name}/ too, so they "
                "would overwrite each other's records. Set this key; to share the records, give "
                "it that same value.",
            )


def _has_default_prefix(step: ConfiguredStep) -> bool:
    is_set = "outputURIPrefix" in step.options or step.options.get("outputURIReplacement")
    return step.type is StepType.INGESTION and not is_set


def _behaviour(step: ConfiguredStep) -> Any:
    return step.options, step.interceptors, step.hooks
