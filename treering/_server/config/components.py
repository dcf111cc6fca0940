"""Users' code that the configuration names: hooks, projections and services."""

from __future__ import annotations

import inspect
import pkgutil
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from treering._server.config.mistakes import import_advice, method_mistakes
from treering._server.config.reading import Place
from treering._server.config.settings import CatchUpHookSettings, CodeSettings, CommandHookSettings
from treering._server.runtime.activity import calling
from treering.errors import ConfigurationError, TreeringError
from treering.model.positioning import anchor_of, in_position_order
from treering.model.subscriptions import CodeKind
from treering.model.values import suggestion

S = TypeVar("S", bound=CodeSettings)
H = TypeVar("H", CommandHookSettings, CatchUpHookSettings)
T = TypeVar("T")


@dataclass(frozen=True)
class Component(Generic[S]):
    name: str
    place: Place
    settings: S

    @property
    def reference(self) -> str:
        target = self.settings.class_name or self.settings.factory or ""
        return getattr(target, "__qualname__", str(target))

    def load(self, base: type = object) -> Callable[..., Any]:
        """Import the class or factory."""
        target = self.settings.class_name or self.settings.factory
        if not target or (self.settings.class_name and self.settings.factory):
            raise self.place.error("Give either `class` or `factory`, in the form module:name.")
        if not callable(target) and ":" not in self.reference:
            module, _, name = self.reference.rpartition(".")
            hint = f" Did you mean '{module}:{name}'?" if module else ""
            raise self.place.error(f"{self.reference!r} is not in the form module:name.{hint}")
        try:
            found = target if callable(target) else pkgutil.resolve_name(self.reference)
        except (Exception, SystemExit) as error:
            cause = f"{explain(error)}{import_advice(self.reference, error)}"
            raise self.place.error(f"Cannot import {self.reference}: {cause}") from None
        is_class = isinstance(found, type) and issubclass(found, base)
        if not (is_class if self.settings.class_name else callable(found)):
            wanted = f"subclass of {base.__name__}" if self.settings.class_name else "function"
            raise self.place.error(f"{self.reference} is not a {wanted}.")
        return found  # type: ignore[no-any-return]

    def build(self, base: type[T], context: object) -> T:
        make = self.load(base)
        built = self.call(make, context) if inspect.signature(make).parameters else self.call(make)
        if not isinstance(built, base):
            raise self.place.error(f"{self.reference} gave {built!r:.80}, not a {base.__name__}.")
        for name, mistake in method_mistakes(built, base):
            raise self.place.error(f"{name} of {self.reference} {mistake}")
        # A plain class may have a constructor of its own.
        vars(built).setdefault("context", context)
        return built

    def call(self, make: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
        try:
            with calling(CodeKind.SET_UP, self.name):
                return make(*arguments, **options)
        except (Exception, SystemExit) as error:
            raise self.place.error(f"{self.reference} failed: {explain(error)}") from None


class Services(Mapping[str, Any]):
    """The user's own objects. Each is built from its options when it is first asked for."""

    def __init__(self, components: list[Component[CodeSettings]]) -> None:
        self._components = {each.name: each for each in components}
        self._built: dict[str, Any] = {}
        self._lock = threading.RLock()

    def load(self) -> None:
        for component in self._components.values():
            component.load()

    def named(self) -> list[Component[CodeSettings]]:
        """Those that another process can build, unlike the objects that a test hands over."""
        return [
            each
            for each in self._components.values()
            if isinstance(each.settings.class_name or each.settings.factory, str)
        ]

    def __getitem__(self, name: str) -> Any:
        with self._lock:
            if name not in self._built:
                component = self._components[name]
                self._built[name] = component.call(component.load(), **component.settings.options)
            return self._built[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._components)

    def __len__(self) -> int:
        return len(self._components)


def read_components(entries: dict[str, Any], expected: type[S], place: Place) -> list[Component[S]]:
    """Null disables an entry, and text is short for `class: TEXT`."""
    return [
        Component(
            name,
            place / name,
            (place / name).read(entry if isinstance(entry, dict) else {"class": entry}, expected),
        )
        for name, entry in entries.items()
        if entry is not None
    ]


def read_hooks(entries: dict[str, Any], expected: type[H], place: Place) -> list[Component[H]]:
    hooks = {each.name: each for each in read_components(entries, expected, place)}
    try:
        for hook in hooks.values():
            anchor = anchor_of(hook.settings.position)
            if anchor is not None and anchor not in entries:
                raise ConfigurationError(
                    f"{hook.name}.position: There is no hook {anchor!r}."
                    + suggestion(anchor, entries)
                )
        order = in_position_order({name: hook.settings.position for name, hook in hooks.items()})
    except ConfigurationError as error:
        raise error.at(str(place)) from None
    return [hooks[name] for name in order]


def explain(error: BaseException) -> str:
    """What users' code has raised and, unless Treering has worded it, in which line."""
    if isinstance(error, TreeringError):
        return error.message
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)[1:]
        if frame.filename != pkgutil.__file__ and "importlib" not in frame.filename
    ]
    place = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{place}"
