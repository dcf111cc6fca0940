"""Mistakes in definitions, gathered so that they can be told at once."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from treering._server.config.reading import Place
from treering.errors import ConfigurationError, TreeringError


class AlreadyRefused(Exception):
    """The work cannot go on without a key whose refusal has been gathered."""


class Refusals:
    def __init__(self) -> None:
        # Of all that were added, also for a key that several steps share.
        self.count = 0
        self._by_key: dict[str, str] = {}

    def add(self, place: Place, message: str) -> None:
        """It replaces an earlier one for the same key."""
        self._add(str(place), place.error(message))

    def add_error(self, error: ConfigurationError) -> None:
        self._add(str(error), error)

    def has(self, place: Place) -> bool:
        return str(place) in self._by_key

    @contextmanager
    def gathering(self, place: Place | None = None) -> Iterator[None]:
        try:
            yield
        except AlreadyRefused:
            self.count += 1
        except ConfigurationError as error:
            self._add(str(place or error), error)

    def _add(self, key: str, error: ConfigurationError) -> None:
        self.count += 1
        self._by_key[key] = str(error)

    def raise_any(self, kind: type[TreeringError] = ConfigurationError) -> None:
        lines = sorted(set(self._by_key.values()))
        if len(lines) > 1:
            lines.insert(0, f"{len(lines)} settings of flows are refused:")
        if lines:
            raise kind("\n- ".join(lines))
