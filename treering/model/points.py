"""Dimension space points."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, NoReturn

import msgspec

from treering import limits
from treering.errors import LimitExceeded

__all__ = ["EMPTY_POINT", "Point"]


class Point(dict[str, str]):
    """One value for each dimension, as in `Point(language="en")`. Immutable and hashable."""

    # Each holds its key's own `__hash__`, which spares every lookup a call into Python.
    __slots__ = ("__hash__", "key")
    __hash__: Callable[[], int]  # type: ignore[assignment, misc]

    def __init__(self, coordinates: Mapping[str, str] | None = None, /, **more: str) -> None:
        super().__init__(coordinates or {}, **more)
        self.key = msgspec.json.encode(self, order="sorted").decode()
        self.__hash__ = self.key.__hash__

    @staticmethod
    def of(coordinates: Mapping[str, str]) -> Point:
        """The shared instance for these coordinates, which compares fastest."""
        return point_from_key(msgspec.json.encode(coordinates, order="sorted").decode())

    @property
    def digest(self) -> str:
        return hashlib.md5(self.key.encode(), usedforsecurity=False).hexdigest()

    def __str__(self) -> str:
        return self.key

    def __reduce__(self) -> tuple[Any, ...]:
        return point_from_key, (self.key,)

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise TypeError("A Point cannot be changed; make a new one.")

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse


@lru_cache(maxsize=2 * limits.POINTS)
def point_from_key(key: str) -> Point:
    if len(key.encode()) > limits.POINT_BYTES:
        raise LimitExceeded(f"A point may have {limits.POINT_BYTES:,} bytes as JSON at most.")
    return Point(msgspec.json.decode(key, type=dict[str, str]))


@lru_cache(maxsize=2 * limits.POINTS)
def _point_with(*coordinates: tuple[str, str]) -> Point:
    return Point.of(dict(coordinates))


def decode_point(expected: type, value: Any) -> Point:
    """The `dec_hook` for records that hold points. PHP writes the empty point as `[]`."""
    if expected is not Point:
        raise NotImplementedError(expected)
    try:
        return _point_with(*value.items()) if value != [] else EMPTY_POINT
    except (AttributeError, TypeError, msgspec.ValidationError):
        raise ValueError('Expected a point, such as {"language": "en"}') from None


EMPTY_POINT = Point.of({})
