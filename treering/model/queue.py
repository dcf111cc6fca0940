"""The records of publish and subscribe."""

from __future__ import annotations

import re
from collections.abc import Collection
from datetime import datetime
from enum import StrEnum
from typing import Any

import msgspec
from msgspec.structs import replace

from treering import limits
from treering.errors import InvalidArgumentException, LimitExceeded
from treering.model.changes import ChangeKind, NodeChange
from treering.model.points import Point, decode_point
from treering.model.record import Record
from treering.model.values import storable

__all__ = [
    "ContentEventName",
    "EventName",
    "Item",
    "ItemStatus",
    "Message",
    "Publication",
    "PublishedChange",
    "PurgerSummary",
    "QueueSummary",
    "SubscriberKind",
    "SubscriberSummary",
]

# The module of the built-in events.
CONTENT = "content"
# The module and name of the event that tells of an erasure as a whole.
ERASURE, AFTER_ERASE = "erasure", "after_erase"

_DEPTH_PREFIX = re.compile(r"depth-([0-9]{1,4}):")
decode_change = msgspec.json.Decoder(NodeChange, dec_hook=decode_point).decode


class ContentEventName(StrEnum):
    AFTER_ADD = "after_add"
    AFTER_EDIT = "after_edit"
    AFTER_DELETE = "after_delete"
    # Beside one of the others, if a publish made the change.
    AFTER_PUBLISH = "after_publish"
    # One for a whole or partial publish, however many nodes it has changed.
    AFTER_WORKSPACE_PUBLISH = "after_workspace_publish"


class PublishedChange(Record, frozen=True, kw_only=True):
    node_aggregate_id: str
    node_type_name: str
    point: Point
    kinds: tuple[ChangeKind, ...]


class Publication(Record, frozen=True, kw_only=True):
    """One publish. It names nodes, and holds none of their values."""

    # None if the subscriber's token may not read it, and with `takes_back`.
    source_workspace_name: str | None = None
    target_workspace_name: str
    is_partial: bool = False
    # Who published, not who edited.
    author: str
    position: int
    request_id: str = ""
    changes: tuple[PublishedChange, ...] = ()
    # There may be more changes than are listed.
    has_more: bool = False
    # It undoes changes that the log has lost, in a failover or a restore.
    takes_back: bool = False


_decode_publication = msgspec.json.Decoder(Publication, dec_hook=decode_point).decode


class Message(Record, frozen=True, kw_only=True):
    """One event, as one subscriber gets it."""

    # The same in every attempt.
    id: str
    subscriber: str
    module: str
    event: str
    data_json: str
    # A subscriber gets the messages of one module and key in order, one at a time.
    key: str | None = None
    # The author of the change or trigger, or the name of the hook.
    publisher: str
    # How many subscribers, each reacting to the one before, led to this message.
    depth: int
    created_at: datetime
    attempt: int
    # Stands for this attempt when it is acknowledged.
    receipt: str
    # The span that caused it, if that was traced.
    traceparent: str | None = None

    @property
    def data(self) -> Any:
        return msgspec.json.decode(self.data_json)

    @property
    def change(self) -> NodeChange:
        """The data of a content event about one node."""
        if self.is_publication:
            raise InvalidArgumentException(f"{self.event} is about no one node; use `publication`.")
        if self.module != CONTENT:
            raise InvalidArgumentException(
                f"{self.module}.{self.event} is no content event; use `data`."
            )
        return decode_change(self.data_json)

    @property
    def is_publication(self) -> bool:
        return (self.module, self.event) == (CONTENT, ContentEventName.AFTER_WORKSPACE_PUBLISH)

    @property
    def publication(self) -> Publication:
        """The data of `after_workspace_publish`."""
        if not self.is_publication:
            raise InvalidArgumentException(f"{self.module}.{self.event} has no `publication`.")
        return _decode_publication(self.data_json)


class ItemStatus(StrEnum):
    QUEUED = "queued"
    BUSY = "busy"
    ERROR = "error"
    DONE = "done"


class Item(Record, frozen=True, kw_only=True):
    """A message and what has become of it. A list leaves out the data and the trace."""

    message: Message
    status: ItemStatus
    # Why its last attempt failed, or that it was superseded.
    reason: str
    trace: str
    # Its next attempt or, if it is busy, the end of its lease. None while it waits its turn.
    due_at: datetime | None = None
    finished_at: datetime | None = None


class EventName(Record, frozen=True):
    module: str
    event: str


class SubscriberKind(StrEnum):
    CALLBACK = "callback"
    WEBHOOK = "webhook"
    PULL = "pull"


class SubscriberSummary(Record, frozen=True, kw_only=True):
    name: str
    kind: SubscriberKind
    events: tuple[EventName, ...] = ()
    queued: int = 0
    busy: int = 0
    error: int = 0
    done: int = 0
    # When the oldest item that is queued or busy was made.
    oldest_at: datetime | None = None
    awaits_existing: bool = False
    # The nodes whose events wait behind an error: how many, and the ids of the first few.
    held_key_count: int = 0
    held_keys: tuple[str, ...] = ()
    # When its webhook answered 410. It gets nothing until it is resumed.
    stopped_at: datetime | None = None


class PurgerSummary(Record, frozen=True, kw_only=True):
    name: str
    # Flushes that have not been purged at all, and those that have not been purged twice.
    waiting: int
    unrepeated: int
    error: str
    failing_since: datetime | None = None
    stopped_at: datetime | None = None


class QueueSummary(Record, frozen=True, kw_only=True):
    subscribers: tuple[SubscriberSummary, ...]
    purgers: tuple[PurgerSummary, ...]


class Trigger(Record, frozen=True, kw_only=True):
    """An event that a client or hook publishes."""

    module: str
    event: str
    data_json: str
    key: str | None = None
    publisher: str
    depth: int = 0
    # The position that a hook was called for.
    cause: int | None = None

    def __post_init__(self) -> None:
        require_names(module=self.module, event=self.event, publisher=self.publisher)
        if self.key is not None:
            require_names(key=self.key)
        if self.module == CONTENT:
            raise InvalidArgumentException(f"Only Treering triggers events of {CONTENT!r}.")
        if self.depth < 0:
            raise InvalidArgumentException("`depth` must not be negative.")
        _require_size(self.data_json)


def with_cause_of(original: NodeChange, change: NodeChange) -> NodeChange:
    """For a change that is delivered in the original's stead."""
    cause = ("position", "request_id", "author", "published_from", "takes_back", "erased")
    return replace(change, **{name: getattr(original, name) for name in cause})


def encode_data(data: Any) -> str:
    return msgspec.json.encode(storable(data)).decode()


def normalized_data(text: str) -> str:
    """Refuses what is not JSON that any subscriber can read. Empty text is null."""
    _require_size(text)
    try:
        return encode_data(msgspec.json.decode(text or "null"))
    except (msgspec.DecodeError, RecursionError) as error:
        raise InvalidArgumentException(f"The data is not valid JSON: {error}.") from None


def _require_size(data_json: str) -> None:
    if len(data_json.encode()) > limits.TRIGGER_DATA_BYTES:
        raise LimitExceeded("An event's data may have 1 MiB at most, as JSON.")


def require_names(**names: str) -> None:
    for label, name in names.items():
        if not 0 < len(storable(name).encode()) <= limits.NAME_LENGTH:
            raise InvalidArgumentException(f"`{label}` must have 1 to {limits.NAME_LENGTH} bytes.")


def require_subscribable(module: str, events: Collection[str]) -> None:
    if not 0 < len(events) <= limits.PAGE_ITEMS:
        raise InvalidArgumentException(f"Name 1 to {limits.PAGE_ITEMS:,} events.")
    known = [each.value for each in ContentEventName]
    for event in events:
        require_names(module=module, event=event)
        if module == CONTENT and event not in known:
            # The names are so alike that the closest is often the wrong one.
            raise InvalidArgumentException(
                f"{event!r} is no content event. There are: {', '.join(known)}."
            )


def depth_of(request_id: str) -> int:
    """A subscriber's commands carry their depth in the request's id, which events keep."""
    found = _DEPTH_PREFIX.match(request_id)
    return int(found[1]) if found else 0


def with_depth(request_id: str, depth: int) -> str:
    return f"depth-{depth}:{request_id}" if depth else request_id


def without_depth(request_id: str) -> str:
    found = _DEPTH_PREFIX.match(request_id)
    return request_id[found.end() :] if found else request_id
