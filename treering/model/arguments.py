"""What callers in Python pass, where nothing has checked its type."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TypeVar

from treering.errors import InvalidArgumentException
from treering.model.values import storable

T = TypeVar("T")


def separate(given: tuple[T, ...], name: str) -> tuple[T, ...]:
    """For a parameter `*name`, to which it is easy to pass a list."""
    for kind in set(map(type, given)):
        if not issubclass(kind, str) and issubclass(kind, Iterable):
            raise InvalidArgumentException(
                f"Pass {name} as separate arguments, not as a {kind.__name__}: write *{name}."
            )
    return given


def names(given: Iterable[str]) -> list[str]:
    """A lone text is one name, not a list of letters."""
    return [storable(each) for each in ([given] if isinstance(given, str) else given)]


def coordinates(point: Mapping[str, str]) -> dict[str, str]:
    if not isinstance(point, Mapping) or not all(
        isinstance(each, str) for pair in point.items() for each in pair
    ):
        raise InvalidArgumentException(
            f'A point is a mapping such as {{"language": "en"}}, not {point!r:.80}.'
        )
    return dict(point)
