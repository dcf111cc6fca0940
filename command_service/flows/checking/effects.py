"""Whether an option has an effect on any of the steps that it reaches."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

from command_service.flows.checking import data_hub
from command_service.flows.checking.keys import fields_of
from command_service.flows.checking.mappings import idle_conversions, refuse_idle_conversions
from command_service.flows.checking.refusals import Refusals
from command_service.flows.definitions.artifacts import StepSettings, StepType
from command_service.flows.definitions.flow import Flow
from command_service.flows.steps.catalog import options_type_of, types_with
from command_service.flows.steps.mapping import MappingStep
from command_service.flows.steps.step import Step
from treering._server.config.reading import Place
from treering.errors import InvalidArgumentException
from treering.model.values import suggestion

_REQUEST = Place(Path("options"))
_NESTED = "A mastering step has it under `{}`."
_DIRECT = "A {} step takes `{}` and the keys beside it directly."
_MISPLACED = {
    (StepType.MATCHING, "matchOptions"): _DIRECT.format("matching", "matchRulesets"),
    (StepType.MERGING, "mergeOptions"): _DIRECT.format("merging", "mergeRules"),
    (StepType.MASTERING, "matchRulesets"): _NESTED.format("matchOptions"),
    (StepType.MASTERING, "thresholds"): _NESTED.format("matchOptions"),
    (StepType.MASTERING, "mergeRules"): _NESTED.format("mergeOptions"),
    (StepType.MASTERING, "mergeStrategies"): _NESTED.format("mergeOptions"),
    (StepType.MASTERING, "timestampPath"): _NESTED.format("mergeOptions"),
}


class Layer(NamedTuple):
    """The options that are set in one place."""

    place: Place
    options: Mapping[str, Any]
    # Otherwise they are a step's own keys, which are never meant for users' code.
    may_be_for_code: bool = True


@dataclass(frozen=True)
class Receiver:
    """A step, as far as it matters to the options that reach it."""

    type: StepType
    has_code_for_options: bool
    idle: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, step: Step, refusals: Refusals) -> Receiver:
        """Also refuses what has no effect within the step's options."""
        idle = dict(step.idle_options())
        if isinstance(step, MappingStep):
            refuse_idle_conversions(step, refusals)
            idle |= idle_conversions(step)
            if not step.on_duplicate:
                idle["onDuplicate"] = "It needs a `uriExpression`."
        reads = any(each.takes("options") or each.takes("step") for each in step.functions())
        return cls(step.configured.type, reads, idle)

    def why_not(self, key: str, value: Any, may_be_for_code: bool) -> str:
        """Empty if the option may have an effect."""
        declared, replacement = fields_of(options_type_of(self.type)), data_hub.instead_of_key(key)
        if key in declared and key not in self.idle:
            return ""
        is_void = data_hub.asks_for_nothing(value) and types_with(key)
        if is_void or data_hub.only_describes(key, value):
            return ""
        # Data Hub would have given such a key to the built-in step.
        is_for_step = replacement and self.type is not StepType.CUSTOM
        if may_be_for_code and self.has_code_for_options and not is_for_step:
            return ""
        if owners := types_with(key):
            elsewhere = f"It is for {' and '.join(owners)} steps."
            why = self.idle.get(key) or _MISPLACED.get((self.type, key), elsewhere)
            return f"This has no effect. {why}"
        if may_be_for_code:
            unread = "This has no effect: it is not built in, and no code takes `options`."
            return replacement or unread + suggestion(key, declared)
        hint = suggestion(key, [*declared, *fields_of(StepSettings)])
        return replacement or f"This key is unknown.{hint} Your own options go under `options`."


class Effects:
    def __init__(self) -> None:
        self._reasons: dict[Place, list[str]] = {}

    def note(self, layers: Iterable[Layer], receiver: Receiver) -> None:
        for place, options, may_be_for_code in layers:
            for key, value in options.items():
                why = receiver.why_not(key, value, may_be_for_code)
                self._reasons.setdefault(place / key, []).append(why)

    def refuse_idle(self, refusals: Refusals) -> None:
        for place, reasons in self._reasons.items():
            if all(reasons):
                # A step of the type that the option is for knows best.
                refusals.add(place, min(reasons, key=lambda each: each.endswith(" steps.")))


def require_effective(options: Mapping[str, Any], flow: Flow, steps: Sequence[Step]) -> None:
    """For a request's options, and the steps that were built with them."""
    common = Layer(_REQUEST, {k: v for k, v in options.items() if k != "stepOptions"})
    own = {
        int(number): Layer(_REQUEST / "stepOptions" / number, each)
        for number, each in (options.get("stepOptions") or {}).items()
    }
    refusals, effects = Refusals(), Effects()
    for step in steps:
        number = step.configured.number
        layers = [common, own.pop(number)] if number in own else [common]
        effects.note(layers, Receiver.of(step, refusals))
        for layer in layers:
            _refuse_near_misses(layer, step, flow.steps[number].options, refusals)
    for layer in filter(lambda each: each.options, own.values()):
        refusals.add(layer.place, "This has no effect, as the step does not run.")
    effects.refuse_idle(refusals)
    refusals.raise_any(InvalidArgumentException)


def _refuse_near_misses(
    layer: Layer, step: Step, defined: Mapping[str, Any], refusals: Refusals
) -> None:
    """A request has no `options` by which to say that a key is meant for users' code."""
    by_folded = {each.casefold(): each for each in fields_of(step.options_type)}
    for key in layer.options:
        is_known = key in defined or types_with(key)
        if not is_known and (close := get_close_matches(key[:80].casefold(), by_folded, 1, 0.85)):
            refusals.add(
                layer.place / key,
                f"Did you mean {by_folded[close[0]]!r}? "
                "If this is an option of your own, declare it under the step's `options`.",
            )
