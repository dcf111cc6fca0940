"""One page of a list, and what the worker remembers for the next ones."""

from __future__ import annotations

import threading
from collections.abc import Hashable, Iterable
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from cachetools import LRUCache

from treering._server.graph.queries.context import Pager
from treering._wire.paging import Cursor, fill_page, page_size, to_token

T = TypeVar("T")

# About 30 MiB.
_IDS_KEPT = 300_000


class _Stretch(NamedTuple):
    # How many items lead up to the first one, with itself.
    offset: int
    last_ids: list[str]


class Stretches:
    """Parts of lists that were dear to get to. Losing one costs time, and changes no answer."""

    def __init__(self) -> None:
        self._kept = LRUCache[Hashable, _Stretch](_IDS_KEPT, lambda each: len(each.last_ids))
        self._lock = threading.Lock()

    def put(self, key: Hashable, offset: int, last_ids: list[str]) -> None:
        with self._lock:
            self._kept[key] = _Stretch(offset, last_ids[:_IDS_KEPT])

    def get(self, key: Hashable, offset: int) -> list[str]:
        with self._lock:
            found = self._kept.get(key)
        return found.last_ids[offset - found.offset :] if found and offset >= found.offset else []


class Page(Pager):
    """Moves items straight into the response."""

    def __init__(
        self,
        request: Any,
        response: Any,
        field: str,
        start: Cursor,
        stretches: Stretches,
        circumstances: Hashable,
    ) -> None:
        """`circumstances` are all that the list depends on beside the request."""
        self.last_id, self.offset = start.last_id, start.offset
        self._request = request
        self._response = response
        self._field = field
        self._start = start
        self._stretches = stretches
        self._circumstances = circumstances
        # Refuses a bad size now, since a query that finds nothing never calls `take`.
        page_size(request)

    def take(self, items: Iterable[T], resumed: bool = False) -> list[T]:
        rest = items if resumed else islice(items, self.offset, None)
        return self.take_placed((_node_id(each), each) for each in rest)

    def take_placed(self, items: Iterable[tuple[str | None, T]]) -> list[T]:
        numbered = enumerate(items, self.offset + 1)
        with_cursors = ((x, self._start.past(count, place)) for count, (place, x) in numbered)
        fill_page(self._request, self._response, self._field, with_cursors)
        return []

    def remember(self, last_ids: list[str]) -> None:
        self._stretches.put(self._key(), self.offset, last_ids)

    def recall(self) -> list[str]:
        found = self._stretches.get(self._key(), self.offset)
        return found if found[:1] == [self.last_id] else []

    def _key(self) -> Hashable:
        return to_token(self._start.past(0), self._request), self._circumstances


def _node_id(item: object) -> str | None:
    return getattr(getattr(item, "node", item), "id", None)
