"""From files to flows. All that is wrong shows at start-up, with its file and key."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from command_service.flows.checking.effects import Effects, Layer, Receiver
from command_service.flows.checking.extensions import Extensions
from command_service.flows.checking.keys import Sieve, fields_of
from command_service.flows.checking.prefixes import refuse_shared_prefixes
from command_service.flows.checking.refusals import Refusals
from command_service.flows.definitions import artifacts as a
from command_service.flows.definitions.flow import ConfiguredStep, Flow, merged
from command_service.flows.steps.catalog import build_step, options_type_of
from treering._server.config.configuration import RepositoryConfiguration
from treering._server.config.reading import Place
from treering._wire.yaml_files import read_yaml
from treering.errors import ConfigurationError
from treering.model.content_model import ContentModel
from treering.model.values import alternatives

T = TypeVar("T")

_STEP_KEYS = a.StepSettings.__struct_encode_fields__
_BUILT_IN = {f"default-{each}": each for each in a.StepType} | {
    "entity-services-mapping": a.StepType.MAPPING
}


def load_flows(repository: RepositoryConfiguration) -> dict[str, Flow]:
    return _Artifacts(repository.flow_files, repository.model).flows()


class _Artifacts:
    def __init__(self, files: Iterable[Path], model: ContentModel) -> None:
        self._model = model
        self._refusals = Refusals()
        self._sieve = Sieve(self._refusals)
        self._effects = Effects()
        self._flows: dict[str, tuple[Place, a.FlowSettings]] = {}
        self._definitions: dict[str, tuple[Place, a.DefinitionSettings]] = {}
        self._steps: dict[str, tuple[Place, dict[str, Any]]] = {}
        self._used_steps: set[Place] = set()
        for file in files:
            with self._refusals.gathering():
                self._add(Place(file).read(read_yaml(file) or {}, dict[str, Any]), Place(file))

    def _add(self, document: dict[str, Any], place: Place) -> None:
        if "stepDefinitionType" in document:
            at = place / "stepDefinitionType"
            kind = a.choice(document["stepDefinitionType"], a.StepType, at)
            name = self._step_settings(document, place).name
            _register(self._steps, f"{name}-{kind}", place, document)
        elif "type" in document:
            definition = self._sieve.read(document, a.DefinitionSettings, place)
            _register(self._definitions, definition.name, place, definition)
        elif "steps" in document:
            flow = self._sieve.read(document, a.FlowSettings, place)
            _register(self._flows, flow.name, place, flow)
        elif "properties" in document:
            raise place.error("Move this mapping's `properties` into its mapping step.")
        else:
            raise place.error(
                "Expected a flow with `steps`, a step with `stepDefinitionType`, "
                "or a step definition with `type`."
            )

    def flows(self) -> dict[str, Flow]:
        flows = {name: self._flow(flow, place) for name, (place, flow) in self._flows.items()}
        for place, entry in self._steps.values():
            if place not in self._used_steps:
                self._check_unused(entry, place)
        self._effects.refuse_idle(self._refusals)
        steps = (step for flow in flows.values() for step in flow.steps.values())
        refuse_shared_prefixes(steps, self._refusals)
        self._refusals.raise_any()
        return flows

    def _flow(self, flow: a.FlowSettings, place: Place) -> Flow:
        steps = {}
        for key, entry in flow.steps.items():
            with self._refusals.gathering():
                if not re.fullmatch(r"[1-9][0-9]{0,2}", key):
                    raise (place / "steps" / key).error("A step's key is its number, 1 to 999.")
                steps[int(key)] = self._step(flow, place, int(key), entry)
        if not flow.steps:
            self._refusals.add(place / "steps", "A flow needs at least one step.")
        if len({each.name for each in steps.values()}) < len(steps):
            self._refusals.add(place / "steps", "Two steps have the same name.")
        in_order = dict(sorted(steps.items()))
        return Flow(flow.name, flow.description, flow.workspace, flow.stop_on_error, in_order)

    def _step(
        self, flow: a.FlowSettings, flow_at: Place, number: int, entry: Any
    ) -> ConfiguredStep:
        place = flow_at / "steps" / str(number)
        entry = place.read(entry, dict[str, Any])
        if "stepId" in entry and "name" not in entry:
            if len(entry) > 1:
                raise place.error("A step that is given by `stepId` takes no other key.")
            place, entry = _named(self._steps, str(entry["stepId"]), "step", place / "stepId")
            self._used_steps.add(place)
        before = self._refusals.count
        step = self._step_settings(entry, place)
        defined_at, definition = self._definition(step, place)
        kind = a.choice(definition.type, a.StepType, defined_at / "type")
        layers = [
            *_layers(definition, defined_at),
            *_layers(flow, flow_at),
            *_layers(step, place),
            _own_layer(entry, place),
        ]
        options = merged(*(self._sifted(each, kind) for each in layers))
        are_options_whole = self._refusals.count == before
        code = Extensions(self._refusals, entry, (place, step), (defined_at, definition), kind)
        configured = ConfiguredStep(
            flow_name=flow.name,
            number=number,
            name=step.name,
            type=kind,
            place=place,
            options=options,
            timeout=code.timeout,
            module=code.module,
            interceptors=code.interceptors,
            hooks=code.hooks,
        )
        receiver = self._receiver(configured, are_options_whole, code.is_whole, "timeout" in entry)
        self._effects.note(layers, receiver)
        return configured

    def _receiver(
        self, step: ConfiguredStep, are_options_whole: bool, is_code_whole: bool, has_timeout: bool
    ) -> Receiver:
        """What merely follows from an earlier refusal is not told."""
        try:
            built = build_step(step, self._model)
        except ConfigurationError as error:
            if are_options_whole:
                self._refusals.add_error(error)
            has_code = step.module or step.has_extensions or not is_code_whole
            return Receiver(step.type, bool(has_code))
        receiver = Receiver.of(built, self._refusals)
        if not is_code_whole:
            return replace(receiver, has_code_for_options=True)
        if has_timeout and not built.functions():
            problem = "This has no effect, as the step calls no code of yours."
            self._refusals.add(step.place / "timeout", problem)
        return receiver

    def _check_unused(self, entry: dict[str, Any], place: Place) -> None:
        """Its keys alone, since the flow that will take it may supply what it lacks."""
        kind = a.choice(entry["stepDefinitionType"], a.StepType, place)
        self._sifted(own := _own_layer(entry, place), kind)
        self._effects.note([own], Receiver(kind, has_code_for_options=False))

    def _sifted(self, layer: Layer, kind: a.StepType) -> dict[str, Any]:
        options: dict[str, Any] = {}
        settings = options_type_of(kind)
        for key, value in layer.options.items():
            if key in fields_of(settings) and value is not None:
                options |= self._sieve.entry(key, merged({key: value})[key], settings, layer.place)
            else:
                options[key] = value
        return options

    def _step_settings(self, entry: dict[str, Any], place: Place) -> a.StepSettings:
        own = {key: value for key, value in entry.items() if key in _STEP_KEYS}
        return self._sieve.read(own, a.StepSettings, place)

    def _definition(self, step: a.StepSettings, place: Place) -> tuple[Place, a.DefinitionSettings]:
        name, given = step.step_definition_name, step.step_definition_type
        type_at = place / "stepDefinitionType"
        is_built_in = not name or name.startswith("default-") or name in _BUILT_IN
        if name in self._definitions or not is_built_in:
            with self._refusals.gathering():
                at = place / "stepDefinitionName"
                found = _named(self._definitions, name, "step definition", at)
                if given and given.lower() != found[1].type.lower():
                    raise type_at.error(f"The definition {name!r} has the type {found[1].type}.")
                return found
        kind = a.choice(given or _BUILT_IN.get(name, name), a.StepType, type_at)
        return place, a.DefinitionSettings(name=f"default-{kind}", type=kind)


def _register(known: dict[str, tuple[Place, T]], name: str, place: Place, artifact: T) -> None:
    if name in known:
        raise (place / "name").error(f"{name!r} is defined in {known[name][0]} too.")
    known[name] = (place, artifact)


def _named(known: Mapping[str, T], name: str, kind: str, place: Place) -> T:
    if name not in known:
        raise place.error(f"There is no {kind} {name!r}.{alternatives(name, known)}")
    return known[name]


def _layers(
    artifact: a.DefinitionSettings | a.FlowSettings | a.StepSettings, place: Place
) -> list[Layer]:
    size = {} if artifact.batch_size is None else {"batchSize": artifact.batch_size}
    return [Layer(place / "options", artifact.options), Layer(place, size)]


def _own_layer(entry: dict[str, Any], place: Place) -> Layer:
    own = {key: value for key, value in entry.items() if key not in _STEP_KEYS}
    return Layer(place, own, may_be_for_code=False)
