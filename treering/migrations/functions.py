"""Users' own filters and transformations."""

from __future__ import annotations

import importlib.util
import inspect
import pkgutil
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from msgspec.structs import replace

from treering.errors import InvalidMigrationConfiguration, MigrationException, TreeringError
from treering.migrations.content import Aggregate, Node
from treering.migrations.parts import Level, Part
from treering.model.content_model import ContentModel
from treering.model.identifiers import snake_case

F = TypeVar("F", bound=Callable[..., Any])
Functions = Mapping[str, Callable[..., Any]]

_LEVEL = "treering_migration_level"


def per_aggregate(function: F) -> F:
    """The filter or transformation is given each `Aggregate`, and not each `Node`."""
    setattr(function, _LEVEL, Level.AGGREGATE)
    return function


def once(function: F) -> F:
    """The transformation is called once, with the workspace's `ContentGraph`."""
    setattr(function, _LEVEL, Level.GLOBAL)
    return function


class Function(Part, frozen=True, kw_only=True):
    name: str
    function: Callable[..., Any]
    settings: dict[str, Any]

    @property
    def level(self) -> Level:
        return getattr(self.function, _LEVEL, Level.NODE)

    @property
    def property_names(self) -> None:
        return None

    def __call__(self, subject: Any, model: ContentModel) -> Any:
        try:
            result = self.function(_own_copy(subject), **self.settings)
            return list(result) if isinstance(result, Iterator) else result
        except TreeringError:
            raise
        except (Exception, SystemExit) as error:
            raise MigrationException(f"{self.name} raised {_described(error)}") from error


def _own_copy(subject: Any) -> Any:
    """A function may change a list in place, and return it."""
    if isinstance(subject, Aggregate):
        return replace(subject, nodes=tuple(map(_own_copy, subject.nodes)))
    if isinstance(subject, Node):
        values = subject.properties.items()
        return replace(
            subject, properties={k: x if isinstance(x, str) else deepcopy(x) for k, x in values}
        )
    return subject


def _described(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)[1:]
    own = [each for each in frames if not each.filename.startswith("<")]
    place = f" ({own[-1].filename}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {error}{place}"


class Loader:
    """Finds functions by the names that were given, beside a file, or among the installed ones."""

    def __init__(self, folder: Path, given: Functions) -> None:
        self._folder = folder
        self._given = given
        self._modules: dict[str, ModuleType] = {}

    def knows(self, name: str) -> bool:
        return name in self._given or ":" in name

    def part(self, name: str, settings: Mapping[str, Any]) -> Function:
        function = self._given.get(name) or self._resolve(name)
        arguments = {snake_case(key): value for key, value in settings.items()}
        try:
            inspect.signature(function).bind(None, **arguments)
        except (TypeError, ValueError) as error:
            raise InvalidMigrationConfiguration(
                f"The settings do not fit {name}: {error}."
            ) from None
        return Function(name=name, function=function, settings=arguments)

    def _resolve(self, name: str) -> Any:
        module, _, attribute = name.partition(":")
        try:
            if module.isidentifier() and (self._folder / f"{module}.py").is_file():
                return getattr(self._beside(module), attribute)
            return pkgutil.resolve_name(name)
        except (Exception, SystemExit) as error:
            raise MigrationException(
                f"Cannot load {name}, from beside the file or from Python's path: "
                f"{_described(error)}"
            ) from error

    def _beside(self, module: str) -> ModuleType:
        """Under a name of its own, as another folder may have a namesake."""
        if module not in self._modules:
            name, path = f"treering_migration_{module}", self._folder / f"{module}.py"
            spec = importlib.util.spec_from_file_location(name, path)
            assert spec and spec.loader
            sys.modules[name] = loaded = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(loaded)
            self._modules[module] = loaded
        return self._modules[module]
