"""Users' code that the configuration names: hooks, projections and services."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

from treering._server.config.reading import Place
from treering._server.config.settings import CatchUpHookSettings, CodeSettings, CommandHookSettings
from treering._server.runtime import loading
from treering._server.runtime.calling import UsersCode
from treering.errors import ConfigurationError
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
        return loading.reference_of(self.settings.class_name or self.settings.factory or "")

    @property
    def timeout(self) -> float | None:
        return (self.place / "timeout").timeout(self.settings.timeout)

    def load(self, base: type = object) -> Callable[..., Any]:
        """Import the class or factory."""
        class_, factory = self.settings.class_name, self.settings.factory
        if bool(class_) == bool(factory):
            raise self.place.error("Give either `class` or `factory`, in the form module:name.")
        with self._naming_its_place():
            return loading.load(class_, base) if class_ else loading.load(factory)

    def build(self, base: type[T], context: object) -> T:
        make = self.load(base)
        with self._naming_its_place():
            return loading.build(self.name, self.reference, make, base, context, self.timeout)

    def set_up(self, make: Callable[..., T], /, *arguments: Any, **options: Any) -> T:
        with self._naming_its_place():
            return loading.set_up(self.name, self.reference, partial(make, *arguments, **options))

    def code(self, kind: CodeKind, repository: str, subscription: str = "") -> UsersCode:
        """Through which the built object is called."""
        name = "" if kind is CodeKind.PROJECTION else self.name
        return UsersCode(kind, name, self.timeout, repository, subscription)

    @contextmanager
    def _naming_its_place(self) -> Iterator[None]:
        try:
            yield
        except ConfigurationError as error:
            raise self.place.error(error.message) from None


class Services(Mapping[str, Any]):
    """The user's own objects. Each is built from its options when it is first asked for."""

    def __init__(self, components: list[Component[CodeSettings]]) -> None:
        self._components = {each.name: each for each in components}
        self._built: dict[str, Any] = {}
        # One each, so that a constructor that hangs holds up only those who need its service.
        self._locks = {name: threading.RLock() for name in self._components}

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
        with self._locks[name]:
            if name not in self._built:
                component = self._components[name]
                self._built[name] = component.set_up(component.load(), **component.settings.options)
            return self._built[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._components)

    def __len__(self) -> int:
        return len(self._components)


def read_components(entries: dict[str, Any], expected: type[S], place: Place) -> list[Component[S]]:
    """Null disables an entry, and text is short for `class: TEXT`."""
    components = [
        Component(
            name,
            place / name,
            (place / name).read(entry if isinstance(entry, dict) else {"class": entry}, expected),
        )
        for name, entry in entries.items()
        if entry is not None
    ]
    for each in components:
        (each.place / "timeout").timeout(each.settings.timeout)
    return components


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
