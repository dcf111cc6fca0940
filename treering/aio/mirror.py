"""Derives an asynchronous class from a blocking one. `make stubs` derives its types likewise."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection
from enum import Enum, auto
from functools import partial, wraps
from typing import Any, ClassVar

from treering.aio.fibers import on_fiber, park
from treering.aio.streams import AsyncStream

MIRRORS: dict[type, type[Mirror]] = {}


class Kind(Enum):
    PLAIN = auto()
    AWAITED = auto()
    STREAM = auto()


class Mirror:
    """Has each public method and attribute of the class `of` that it does not define itself.

    A method stays plain if it is named in `plain`, or returns a class that has got its mirror by
    then. Such a method must not wait, nor may a property. One that returns an `Iterator` gives an
    `AsyncStream`. All others are awaited.
    """

    _of: ClassVar[type]
    _kinds: ClassVar[dict[str, Kind]]

    def __init_subclass__(cls, of: type, plain: Collection[str] = ()) -> None:
        MIRRORS[of], cls._of, cls._kinds = cls, of, {}
        for name, member in inspect.getmembers(of):
            if name.startswith("_") or name in vars(cls):
                continue
            if inspect.isfunction(member):
                cls._kinds[name] = kind = Kind.PLAIN if name in plain else _kind_of(member)
                setattr(cls, name, wraps(member)(_method(name, kind)))
            else:
                setattr(cls, name, _attribute(name))
        for name in inspect.get_annotations(cls):
            setattr(cls, name, _attribute(name))

    def __init__(self, *arguments: Any, **named: Any) -> None:
        self._blocking = _bound(self._of, arguments, named)()


def mirrored(value: Any) -> Any:
    """Its mirror if it has one, or else the value."""
    for each in type(value).__mro__:
        if mirror_class := MIRRORS.get(each):
            mirror = object.__new__(mirror_class)
            mirror._blocking = value
            return mirror
    return value


def blocking(value: Any) -> Any:
    """What the blocking logic takes in the place of this argument."""
    if isinstance(value, Mirror):
        return value._blocking
    if callable(value):
        return lambda *arguments: _awaited(value(*map(mirrored, arguments)))
    return value


def _awaited(result: object) -> object:
    return park(result) if inspect.isawaitable(result) else result


def _kind_of(method: Callable[..., Any]) -> Kind:
    # As text, since the annotations of a module may name what it does not load.
    returned = method.__annotations__["return"].partition("[")[0]
    if returned in ("Iterator", "Generator"):
        return Kind.STREAM
    is_mirrored = returned == "Self" or any(each.__name__ == returned for each in MIRRORS)
    return Kind.PLAIN if is_mirrored else Kind.AWAITED


def _attribute(name: str) -> property:
    return property(lambda self: mirrored(getattr(self._blocking, name)))


def _method(name: str, kind: Kind) -> Callable[..., Any]:
    def plain(self: Mirror, /, *arguments: Any, **named: Any) -> Any:
        return mirrored(_bound(getattr(self._blocking, name), arguments, named)())

    async def awaited(self: Mirror, /, *arguments: Any, **named: Any) -> Any:
        return await on_fiber(plain, self, *arguments, **named)

    def stream(self: Mirror, /, *arguments: Any, **named: Any) -> Any:
        return AsyncStream(_bound(getattr(self._blocking, name), arguments, named))

    methods: dict[Kind, Callable[..., Any]]
    methods = {Kind.PLAIN: plain, Kind.AWAITED: awaited, Kind.STREAM: stream}
    return methods[kind]


def _bound(
    method: Callable[..., Any], arguments: tuple[Any, ...], named: dict[str, Any]
) -> Callable[[], Any]:
    return partial(method, *map(blocking, arguments), **{k: blocking(v) for k, v in named.items()})
