"""The users' code that a step names: its module, interceptors and custom hooks."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from command_service.flows.checking.data_hub import asks_for_nothing
from command_service.flows.checking.keys import Sieve
from command_service.flows.checking.refusals import Refusals
from command_service.flows.definitions import artifacts as a
from command_service.flows.definitions.code import FlowFunction, load_function
from command_service.flows.definitions.flow import CustomHook, Interceptor
from treering._server.config.reading import Place

_MODULE_ARGUMENTS = ("content", "options", "database")
_HOOK_ARGUMENTS = (*_MODULE_ARGUMENTS, "uris", "flow_name", "step_number", "step")

_Source = tuple[Place, a.StepSettings | a.DefinitionSettings]


class Extensions:
    """Each of the step's own keys replaces its definition's. What is refused is left out."""

    def __init__(
        self,
        refusals: Refusals,
        entry: Mapping[str, Any],
        step: tuple[Place, a.StepSettings],
        definition: _Source,
        kind: a.StepType,
    ) -> None:
        self._refusals, self._sieve = refusals, Sieve(refusals)
        self.timeout: float | None = None
        self.module: FlowFunction | None = None
        self.interceptors: list[Interceptor] = []
        self.hooks: list[CustomHook] = []
        before = refusals.count
        with refusals.gathering():
            place, settings = step if "timeout" in entry else definition
            self.timeout = (place / "timeout").timeout(settings.timeout)
        with refusals.gathering():
            self._add_module(step if entry.get("modulePath") else definition, kind)
        for index, each in enumerate(step[1].interceptors):
            with refusals.gathering():
                self._add_interceptor(each, step[0] / "interceptors" / str(index))
        self._add_hooks(definition if step[1].custom_hook is None else step)
        lacks_module = kind is a.StepType.CUSTOM and not self.module
        self.is_whole = refusals.count == before and not lacks_module

    def _add_module(self, source: _Source, kind: a.StepType) -> None:
        place, path = source[0] / "modulePath", source[1].module_path
        if self._refusals.has(place):
            return
        if bool(path) != (kind is a.StepType.CUSTOM):
            raise place.error("A custom step needs one, and no other has one.")
        if path:
            self.module = load_function(path, place, _MODULE_ARGUMENTS, self.timeout)

    def _add_interceptor(self, entry: Any, place: Place) -> None:
        settings = self._sieve.read(entry, a.InterceptorSettings, place)
        when = a.choice(settings.when, a.When, place / "when")
        offered = (*_MODULE_ARGUMENTS, *settings.vars)
        timeout = self._timeout(entry, settings.timeout, place)
        code = load_function(settings.path, place / "path", offered, timeout)
        _require_passed(code, settings.vars, _MODULE_ARGUMENTS, place / "vars")
        self.interceptors.append(Interceptor(code, when, settings.vars))

    def _add_hooks(self, source: _Source) -> None:
        place, entries = source[0] / "customHook", source[1].custom_hook
        listed = [(place, entries)]
        if isinstance(entries, list):
            listed = [(place / str(index), each) for index, each in enumerate(entries)]
        for at, entry in listed:
            # Data Hub's templates have a hook whose keys are all empty.
            if not asks_for_nothing(entry):
                with self._refusals.gathering():
                    self._add_hook(entry, at)

    def _add_hook(self, entry: Any, place: Place) -> None:
        settings = self._sieve.read(entry, a.HookSettings, place)
        offered = (*_HOOK_ARGUMENTS, *settings.parameters)
        timeout = self._timeout(entry, settings.timeout, place)
        code = load_function(settings.module, place / "module", offered, timeout)
        _require_passed(code, settings.parameters, ["content"], place / "parameters")
        self.hooks.append(CustomHook(code, settings))

    def _timeout(self, entry: Any, own: str | None, place: Place) -> float | None:
        return (place / "timeout").timeout(own) if "timeout" in entry else self.timeout


def _require_passed(
    code: FlowFunction, names: Collection[str], reserved: Collection[str], place: Place
) -> None:
    for name in reserved:
        if name in names:
            raise (place / name).error("This has no effect, as the step passes its own. Rename it.")
    code.require_takes(names, place)
