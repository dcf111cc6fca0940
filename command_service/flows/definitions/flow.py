"""A flow as it was configured, and the options with which its steps run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from command_service.flows.definitions.artifacts import HookSettings, StepType, When
from command_service.flows.definitions.code import FlowFunction
from treering._server.config.reading import Place
from treering.errors import FlowNotFound, InvalidArgumentException
from treering.model.values import alternatives

_ACCUMULATING = ("collections", "additionalCollections")
# These name code or hold regular expressions, which no request may supply.
_CONFIGURATION_ONLY = frozenset(
    {
        "customHook",
        "interceptors",
        "matchOptions",
        "matchRulesets",
        "modulePath",
        "outputURIReplacement",
        "thresholds",
    }
)


@dataclass(frozen=True)
class Interceptor:
    code: FlowFunction
    when: When
    vars: Mapping[str, Any]


@dataclass(frozen=True)
class CustomHook:
    code: FlowFunction
    settings: HookSettings


@dataclass(frozen=True)
class ConfiguredStep:
    flow_name: str
    number: int
    name: str
    type: StepType
    place: Place
    options: Mapping[str, Any]
    # For its code that has none of its own.
    timeout: float | None
    module: FlowFunction | None
    interceptors: Sequence[Interceptor]
    hooks: Sequence[CustomHook]

    @property
    def has_extensions(self) -> bool:
        return bool(self.interceptors or self.hooks)

    @property
    def alters_input(self) -> bool:
        return any(each.when is When.BEFORE_MAIN for each in self.interceptors) or any(
            each.settings.run_before for each in self.hooks
        )


@dataclass(frozen=True)
class Flow:
    name: str
    description: str
    workspace: str
    stop_on_error: bool
    steps: Mapping[int, ConfiguredStep]

    def steps_to_run(self, numbers: Sequence[int], options: dict[str, Any]) -> list[ConfiguredStep]:
        """In number order, with a request's options merged over their own."""
        common = dict(options)
        by_step = common.pop("stepOptions", None) or {}
        if not isinstance(by_step, dict) or not all(isinstance(x, dict) for x in by_step.values()):
            raise InvalidArgumentException("`stepOptions` must map step numbers to options.")
        known = [str(each) for each in self.steps]
        for number in (*map(str, numbers), *by_step):
            if number not in known:
                raise InvalidArgumentException(
                    f"The flow {self.name!r} has no step {number}, only {', '.join(known)}."
                )
        for given in (common, *by_step.values()):
            if refused := sorted(given.keys() & _CONFIGURATION_ONLY):
                raise InvalidArgumentException(f"`{refused[0]}` can only be set in a definition.")
        return [
            replace(step, options=merged(step.options, common, by_step.get(str(number), {})))
            for number, step in self.steps.items()
            if not numbers or number in numbers
        ]


def pick_flow(flows: Mapping[str, Flow], name: str) -> Flow:
    if name not in flows:
        raise FlowNotFound(f"The flow {name!r:.120} is not configured.{alternatives(name, flows)}")
    return flows[name]


def merged(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Shallowly, later ones winning. Collections accumulate, and null unsets."""
    options: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            if key in _ACCUMULATING and value is not None:
                value = [*options.get(key, ()), *(value if isinstance(value, list) else [value])]
            options[key] = value
        options = {key: value for key, value in options.items() if value is not None}
    return options
