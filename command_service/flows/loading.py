"""From files to flows. Whatever is wrong shows at start-up, with its file and key."""

from __future__ import annotations

import re
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import Any, TypeVar

from command_service.flows.definitions import artifacts as a
from command_service.flows.definitions.code import load_function
from command_service.flows.definitions.flow import (
    ConfiguredStep,
    CustomHook,
    Flow,
    Interceptor,
    merged,
)
from command_service.flows.steps.catalog import build_step, require_no_misspelling
from treering._server.config.configuration import RepositoryConfiguration
from treering._server.config.reading import Place
from treering._server.config.yaml_files import read_yaml
from treering.model.values import alternatives

E = TypeVar("E", bound=StrEnum)
T = TypeVar("T")

_STEP_KEYS = a.StepSettings.__struct_encode_fields__
_MODULE_ARGUMENTS = ("content", "options", "database")
_HOOK_ARGUMENTS = (*_MODULE_ARGUMENTS, "uris", "flow_name", "step_number", "step")


def load_flows(repository: RepositoryConfiguration) -> dict[str, Flow]:
    flows = _Artifacts(repository.flow_files).flows()
    for flow in flows.values():
        for step in flow.steps.values():
            build_step(step, repository.model)
    return flows


class _Artifacts:
    def __init__(self, files: Iterable[Path]) -> None:
        self._flows: dict[str, tuple[Place, a.FlowSettings]] = {}
        self._definitions: dict[str, tuple[Place, a.DefinitionSettings]] = {}
        self._steps: dict[str, tuple[Place, dict[str, Any]]] = {}
        for file in files:
            place = Place(file)
            self._add(place.read(read_yaml(file) or {}, dict[str, Any]), place)

    def _add(self, document: dict[str, Any], place: Place) -> None:
        if "stepDefinitionType" in document:
            kind = _choice(document["stepDefinitionType"], a.StepType, place / "stepDefinitionType")
            _register(
                self._steps, f"{_step_settings(document, place).name}-{kind}", place, document
            )
        elif "type" in document:
            definition = place.read(document, a.DefinitionSettings)
            _register(self._definitions, definition.name, place, definition)
        elif "steps" in document:
            flow = place.read(document, a.FlowSettings)
            _register(self._flows, flow.name, place, flow)
        else:
            raise place.error(
                "Expected a flow with `steps`, a step with `stepDefinitionType`, "
                "or a step definition with `type`."
            )

    def flows(self) -> dict[str, Flow]:
        return {name: self._flow(flow, place) for name, (place, flow) in self._flows.items()}

    def _flow(self, flow: a.FlowSettings, place: Place) -> Flow:
        steps = {}
        for key, entry in flow.steps.items():
            if not re.fullmatch(r"[1-9][0-9]{0,2}", key):
                raise (place / "steps" / key).error("The key of a step is its number, 1 to 999.")
            steps[int(key)] = self._step(flow, int(key), entry, place / "steps" / key)
        if not steps:
            raise (place / "steps").error("A flow needs at least one step.")
        if len({each.name for each in steps.values()}) < len(steps):
            raise (place / "steps").error("Two steps have the same name.")
        in_order = dict(sorted(steps.items()))
        return Flow(flow.name, flow.description, flow.workspace, flow.stop_on_error, in_order)

    def _step(self, flow: a.FlowSettings, number: int, entry: Any, place: Place) -> ConfiguredStep:
        entry = place.read(entry, dict[str, Any])
        if "stepId" in entry and "name" not in entry:
            if len(entry) > 1:
                raise place.error("A step that is given by `stepId` takes no other key.")
            place, entry = _named(self._steps, str(entry["stepId"]), "step", place / "stepId")
        step = _step_settings(entry, place)
        defined_at, definition = self._definition(step, place)
        kind = _choice(definition.type, a.StepType, defined_at / "type")
        own = {key: value for key, value in entry.items() if key not in _STEP_KEYS}
        require_no_misspelling(own, kind, place, also_known=set(_STEP_KEYS) - {"timeout"})
        options = merged(_options(definition), _options(flow), _options(step), own)
        path_at, path = (place, step.module_path)
        if not path:
            path_at, path = defined_at, definition.module_path
        if bool(path) != (kind is a.StepType.CUSTOM):
            raise (path_at / "modulePath").error("A custom step needs one, and no other has one.")
        timeout_at, timeout = (place, step.timeout)
        if "timeout" not in entry:
            timeout_at, timeout = defined_at, definition.timeout
        seconds = (timeout_at / "timeout").timeout(timeout)
        module = None
        if path:
            module = load_function(path, path_at / "modulePath", _MODULE_ARGUMENTS, seconds)
        hooks_at, hooks = (place, step.custom_hook)
        if hooks is None:
            hooks_at, hooks = defined_at, definition.custom_hook
        interceptors = [
            _interceptor(each, place / "interceptors" / str(index), seconds)
            for index, each in enumerate(step.interceptors)
        ]
        return ConfiguredStep(
            flow_name=flow.name,
            number=number,
            name=step.name,
            type=kind,
            place=place,
            options=options,
            timeout=seconds,
            module=module,
            interceptors=interceptors,
            hooks=_hooks(hooks, hooks_at / "customHook", seconds),
        )

    def _definition(self, step: a.StepSettings, place: Place) -> tuple[Place, a.DefinitionSettings]:
        name, given = step.step_definition_name, step.step_definition_type
        type_at = place / "stepDefinitionType"
        if name in self._definitions or (name and not name.startswith("default-")):
            found = _named(self._definitions, name, "step definition", place / "stepDefinitionName")
            if given and given.lower() != found[1].type.lower():
                raise type_at.error(f"The definition {name!r} has the type {found[1].type}.")
            return found
        kind = _choice(given or name.removeprefix("default-"), a.StepType, type_at)
        return place, a.DefinitionSettings(name=f"default-{kind}", type=kind)


def _register(known: dict[str, tuple[Place, T]], name: str, place: Place, artifact: T) -> None:
    if name in known:
        raise (place / "name").error(f"{name!r} is defined in {known[name][0]} too.")
    known[name] = (place, artifact)


def _named(known: dict[str, T], name: str, kind: str, place: Place) -> T:
    if name not in known:
        raise place.error(f"There is no {kind} {name!r}.{alternatives(name, known)}")
    return known[name]


def _choice(text: Any, choices: type[E], place: Place) -> E:
    for each in choices:
        if each.lower() == str(text).lower():
            return each
    raise place.error(f"Expected one of {', '.join(choices)}, but found {text!r}.")


def _step_settings(entry: dict[str, Any], place: Place) -> a.StepSettings:
    return place.read({k: v for k, v in entry.items() if k in _STEP_KEYS}, a.StepSettings)


def _options(artifact: a.DefinitionSettings | a.FlowSettings | a.StepSettings) -> dict[str, Any]:
    size = artifact.batch_size
    return artifact.options | ({} if size is None else {"batchSize": size})


def _interceptor(entry: Any, place: Place, usual_timeout: float | None) -> Interceptor:
    settings = place.read(entry, a.InterceptorSettings)
    when = _choice(settings.when, a.When, place / "when")
    timeout = (place / "timeout").timeout(settings.timeout) if "timeout" in entry else usual_timeout
    offered = (*_MODULE_ARGUMENTS, *settings.vars)
    code = load_function(settings.path, place / "path", offered, timeout)
    return Interceptor(code, when, settings.vars)


def _hooks(entries: Any, place: Place, usual_timeout: float | None) -> list[CustomHook]:
    listed = [(place, entries)] if entries else []
    if isinstance(entries, list):
        listed = [(place / str(index), each) for index, each in enumerate(entries)]
    hooks = []
    for at, entry in listed:
        settings = at.read(entry, a.HookSettings)
        offered = (*_HOOK_ARGUMENTS, *settings.parameters)
        timeout = (
            (at / "timeout").timeout(settings.timeout) if "timeout" in entry else usual_timeout
        )
        code = load_function(settings.module, at / "module", offered, timeout)
        hooks.append(CustomHook(code, settings))
    return hooks
