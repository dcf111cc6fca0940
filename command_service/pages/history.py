"""A page's events, told as requests with old and new values."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby
from operator import itemgetter

import msgspec

from command_service.log.event_log import StoredEvent, content_event
from command_service.pages.chronicle import Chronicle, Spans
from treering import limits
from treering._server.graph.values import values_given
from treering.model import events as e
from treering.model.identifiers import DEFAULT_AUTHOR
from treering.model.pages import VALUE_EDITS, Edit, EditKind, PageRequest, gist_of

_MOST_AT_ONCE = 128
# What protobuf adds to JSON's size is at most a multiple of it.
_PAGE_BYTES = limits.PAGE_BYTES // 3


class History:
    def __init__(self, chronicle: Chronicle, spans: Spans, may_name: Callable[[str], bool]) -> None:
        """`may_name` tells whether the caller may know of a workspace."""
        self._chronicle = chronicle
        self._spans = spans
        self._may_name = may_name

    def page(self, until: int, size: int) -> tuple[list[PageRequest], int]:
        """Newest first, and the position up to which the next page goes, or 0."""
        requests: list[PageRequest] = []
        room = _PAGE_BYTES
        for end, group in groupby(self._events(until, size), key=itemgetter(0)):
            taken: list[tuple[StoredEvent, list[Edit]]] = []
            for _, stored in group:
                if len(requests) == size or room < 0:
                    return requests + self._request(end, taken[::-1]), stored.position
                taken.append((stored, edits := list(self._edits(stored))))
                room -= len(msgspec.json.encode(edits))
            requests += self._request(end, taken[::-1])
        return requests, 0

    def _events(self, until: int, expected: int) -> Iterator[tuple[int, StoredEvent]]:
        """Each with the end of its request."""
        limit = min(expected + 1, _MOST_AT_ONCE)
        while page := self._chronicle.events(self._spans, until, limit):
            ends = self._chronicle.request_ends([each.position for each in page])
            yield from ((ends[each.position], each) for each in page)
            if len(page) < limit:
                return
            until, limit = page[-1].position - 1, min(2 * limit, _MOST_AT_ONCE)

    def _request(self, end: int, events: list[tuple[StoredEvent, list[Edit]]]) -> list[PageRequest]:
        if not (edits := tuple(edit for _, each in events for edit in each)):
            return []
        first = events[0][0]
        source = e.decode_metadata(first.metadata).published_from
        publisher = source and self._chronicle.publisher(first.position, end)
        request = PageRequest(
            position=end,
            request_id=first.request_id,
            author=publisher or edits[0].author,
            at=first.recorded_at,
            published_from=source if source and self._may_name(source) else None,
            edits=edits,
        )
        return [request]

    def _edits(self, stored: StoredEvent) -> Iterator[Edit]:
        event, metadata = content_event(stored), e.decode_metadata(stored.metadata)
        assert isinstance(event, e.NodeEvent)
        id_, position = event.node_aggregate_id, stored.position
        edit = partial(
            Edit,
            node_aggregate_id=id_,
            author=metadata.initiating_user_id or DEFAULT_AUTHOR,
            at=metadata.initiating_timestamp or stored.recorded_at,
            position=position,
        )
        kind, points, names = gist_of(event)
        is_edit = kind in VALUE_EDITS
        if not is_edit:
            old, new = _old_and_new(event, self._chronicle.outlines[id_].replaced.get(position))
            yield edit(kind=kind, points=points, name="".join(names), old=old, new=new)
        origins, values = values_given(event)
        for slot, new in values.items():
            kind = EditKind.REFERENCES_SET if slot.is_reference else EditKind.PROPERTY_SET
            for origin in origins:
                past = self._chronicle.past
                old = past.setting(id_, origin, slot, position).value if is_edit else None
                yield edit(kind=kind, points=(origin,), name=slot.name, old=old, new=new)


def _old_and_new(event: e.NodeEvent, replaced: object) -> tuple[object, object]:
    match event:
        case e.NodeAggregateWithNodeWasCreated() | e.RootNodeAggregateWithNodeWasCreated():
            return None, event.node_type_name
        case e.NodeVariantWasCreated():
            return event.source_origin, event.target_origin
        case e.NodeAggregateWasMoved():
            return replaced, event.new_parent_node_aggregate_id
        case e.NodeAggregateNameWasChanged():
            return replaced, event.new_node_name
        case e.NodeAggregateTypeWasChanged():
            return replaced, event.new_node_type_name
    return None, None
