"""Slips in users' code that can be found before it runs, each with its remedy."""

from __future__ import annotations

import inspect
import re
import sys
from collections.abc import Iterator

from treering.model.values import suggestion

_LIKE_A_HOOK_METHOD = re.compile("on[_A-Z]")


def import_advice(reference: str, error: BaseException) -> str:
    """Sentences to append. None if the fault lies inside the module."""
    module, _, name = reference.partition(":")
    if isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}."):
        if module.endswith(".py"):
            return ". Leave out the '.py'."
        return ". It must be installed, or lie beside the configuration or on its `pythonPath`."
    if isinstance(error, AttributeError) and module in sys.modules:
        return f".{suggestion(name, dir(sys.modules[module]))}"
    return ""


def method_mistakes(built: object, base: type) -> Iterator[tuple[str, str]]:
    """Each method that cannot work as it is written, and why."""
    offered = [name for name in dir(base) if name.startswith("on_")]
    own = {
        name: method
        for name, method in inspect.getmembers(type(built), inspect.isfunction)
        if not name.startswith("_") and method is not getattr(base, name, None)
    }
    # Otherwise a method with a similar name may be a helper.
    is_idle = not any(hasattr(base, name) for name in own)
    for name, method in own.items():
        if not hasattr(base, name):
            hint = suggestion(name, offered)
            if _LIKE_A_HOOK_METHOD.match(name) or (is_idle and hint):
                yield name, f"would never be called.{hint}"
        elif inspect.iscoroutinefunction(method):
            yield name, "must not be async."
        elif inspect.isfunction(expected := getattr(base, name)):
            parameters = list(inspect.signature(expected).parameters)
            try:
                # A decorator may supply further arguments, so its own signature counts.
                inspect.signature(getattr(built, name), follow_wrapped=False).bind(*parameters[1:])
            except (TypeError, ValueError):
                yield name, f"must take ({', '.join(parameters)})."
