"""Which event gave a node a value. The log tells that for ever, and erasure reaches it there."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from command_service.log.event_log import EventLog, StoredEvent, content_event
from treering._server.graph.records import LATEST, Layer
from treering._server.graph.values import Slot, values_given
from treering.model import events as e
from treering.model.points import Point


class Setting(NamedTuple):
    value: Any = None
    # None if the node has never been there.
    event: StoredEvent | None = None


class Past:
    """The events of some layers, but for those at the positions `without`."""

    def __init__(
        self, log: EventLog, layers: Sequence[Layer], without: Sequence[range] = ()
    ) -> None:
        self._without = without
        self._log = log
        self._layers = layers

    @cached_property
    def dimension_events(self) -> list[tuple[int, e.DimensionEvent]]:
        """With their positions, newest first."""
        found = ((x.position, content_event(x)) for x in self._backwards("", LATEST))
        return [(position, x) for position, x in found if isinstance(x, e.DimensionEvent)]

    def labels(self, point: Point, since: int = 0, until: int = LATEST) -> list[Point]:
        """The point as it was called at `until`, and then what it had been called before."""
        labels = [point]
        for position, each in self.dimension_events:
            is_move = isinstance(each, e.DimensionSpacePointWasMoved)
            if is_move and since < position < until and each.target == labels[-1]:
                labels.append(each.source)
        return labels

    def setting(self, id_: str, origin: Point, slot: Slot, before: int = LATEST) -> Setting:
        """The last one before a position. A variant's copy counts as given by its source's."""
        for stored in self._backwards(id_, before, slot.name):
            event = content_event(stored)
            origin, before = self.labels(origin, stored.position, before)[-1], stored.position
            if isinstance(event, e.NodeVariantWasCreated) and event.target_origin == origin:
                origin = event.source_origin
            origins, values = values_given(event)
            is_first = isinstance(event, e.NodeAggregateWithNodeWasCreated)
            is_counted = not any(stored.position in each for each in self._without)
            if origin in origins and (is_first or (slot in values and is_counted)):
                return Setting(values.get(slot), stored)
        return Setting()

    def mark(self, id_: str, origin: Point, slot: Slot) -> e.Contested | None:
        """What says that a draft's edit of the value is contested."""
        for stored in self._backwards(id_, LATEST, slot.name):
            for each in e.decode_metadata(stored.metadata).contested:
                if each.origin == origin and Slot(each.name, each.is_reference) == slot:
                    return each
        return None

    def _backwards(self, id_: str, before: int, name: str = "") -> Iterator[StoredEvent]:
        limit = 2
        while True:
            yield from (page := self._log.earlier_events(self._layers, id_, before, name, limit))
            if len(page) < limit:
                return
            before, limit = page[-1].position, min(2 * limit, 32)
