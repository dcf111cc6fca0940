"""Imports and builds the code that the configuration names. Errors say what to correct."""

from __future__ import annotations

import inspect
import pkgutil
import traceback
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from treering._server.runtime import calling
from treering._server.runtime.calling import CallFailed, UsersCode, fit_to_show, reason_of
from treering._server.runtime.mistakes import import_advice, method_mistakes
from treering.errors import ConfigurationError, TreeringError
from treering.model.subscriptions import CodeKind

T = TypeVar("T")
# The `method` of a constructor's call.
SET_UP = "set-up"
# `module:name`. A test may give the class or function itself.
Target = str | Callable[..., Any]


def reference_of(target: Target) -> str:
    return getattr(target, "__qualname__", str(target))


def load(target: Target, base: type | None = None) -> Callable[..., Any]:
    """A subclass of `base` or, without one, any function."""
    reference = reference_of(target)
    if not callable(target) and ":" not in reference:
        module, _, name = reference.rpartition(".")
        hint = f" Did you mean '{module}:{name}'?" if module else ""
        raise ConfigurationError(f"{reference!r} is not in the form module:name.{hint}")
    try:
        found = target if callable(target) else pkgutil.resolve_name(reference)
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        cause = f"{explain(error)}{import_advice(reference, error)}"
        raise ConfigurationError(f"Cannot import {reference}: {cause}") from None
    if not (isinstance(found, type) and issubclass(found, base) if base else callable(found)):
        wanted = f"subclass of {base.__name__}" if base else "function"
        raise ConfigurationError(f"{reference} is not a {wanted}.")
    return found


def set_up(name: str, reference: str, make: Callable[[], T], timeout: float | None = None) -> T:
    """Runs a constructor or the like."""
    try:
        return UsersCode(CodeKind.SET_UP, name, timeout).call(make, method=SET_UP)
    except CallFailed as failure:
        assert failure.error is not None
        if isinstance(failure.error, KeyboardInterrupt):
            raise failure.error from None
        raise ConfigurationError(f"{reference} failed: {explain(failure.error)}") from None


def build(
    name: str,
    reference: str,
    make: Callable[..., Any],
    base: type[T],
    context: object,
    timeout: float | None,
) -> T:
    """`make` gets the context if it takes an argument."""
    built = set_up(
        name,
        reference,
        partial(make, context) if inspect.signature(make).parameters else make,
        timeout,
    )
    if not isinstance(built, base):
        raise ConfigurationError(f"{reference} gave {built!r:.80}, not a {base.__name__}.")
    for method, mistake in method_mistakes(built, base):
        raise ConfigurationError(f"{method} of {reference} {mistake}")
    # A plain class may have a constructor of its own.
    vars(built).setdefault("context", context)
    return built


def explain(error: BaseException) -> str:
    """What users' code has raised and, unless Treering has worded it, in which line."""
    if isinstance(error, TreeringError):
        return fit_to_show(error.message)
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)[1:]
        if frame.filename not in (pkgutil.__file__, calling.__file__)
        and "importlib" not in frame.filename
    ]
    place = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
    return fit_to_show(f"{reason_of(error)}{place}")
