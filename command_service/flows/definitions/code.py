"""Users' functions that a definition names."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from treering._server.config.components import Component
from treering._server.config.reading import Place
from treering._server.config.settings import CodeSettings
from treering._server.runtime.calling import CallFailed, UsersCode
from treering._server.runtime.loading import explain
from treering.errors import TreeringError
from treering.model.subscriptions import CodeKind
from treering.model.values import suggestion


@dataclass(frozen=True)
class FlowFunction:
    reference: str
    function: Callable[..., Any]
    # None if it takes any.
    parameters: frozenset[str] | None
    timeout: float | None

    def arguments(self, offered: Mapping[str, Any]) -> dict[str, Any]:
        """A function gets, by name, just what it asks for."""
        return {k: v for k, v in offered.items() if self.takes(k)}

    def takes(self, name: str) -> bool:
        return self.parameters is None or name in self.parameters

    def require_takes(self, names: Iterable[str], place: Place) -> None:
        """For the values that a definition gives to this function alone."""
        for name in names:
            if not self.takes(name):
                hint = suggestion(name, self.parameters or ())
                problem = f"This has no effect, as {self.reference} has no such argument.{hint}"
                raise (place / name).error(problem)

    def __call__(self, /, **offered: Any) -> Any:
        """Its timeout holds within a `Timekeeper`. Whatever it raises arrives as an `Exception`."""
        code = UsersCode(CodeKind.FLOW_FUNCTION, self.reference, self.timeout)
        try:
            return code.call(self._to_its_end, self.arguments(offered), method="call")
        except CallFailed as failure:
            code.count_error()
            raise TreeringError(explain(failure.error or failure)) from None

    def _to_its_end(self, arguments: dict[str, Any]) -> Any:
        """A generator does its work only when it is read."""
        returned = self.function(**arguments)
        return list(returned) if isinstance(returned, Iterator) else returned


def load_function(
    reference: str, place: Place, offered: Collection[str], timeout: float | None
) -> FlowFunction:
    """`module:function`, or `module` for its `main`."""
    reference = reference if ":" in reference else f"{reference}:main"
    function = Component(reference, place, CodeSettings(factory=reference)).load()
    if inspect.iscoroutinefunction(function):
        raise place.error(f"{reference} must not be async.")
    parameters = inspect.signature(function).parameters
    for name, each in parameters.items():
        is_variadic = each.kind in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
        if each.default is each.empty and not is_variadic and name not in offered:
            hint = suggestion(name, offered) or f" It can take: {', '.join(offered)}."
            raise place.error(f"Nothing supplies the argument {name!r} of {reference}.{hint}")
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    return FlowFunction(reference, function, None if takes_any else frozenset(parameters), timeout)
