"""The story of one request. A `gap` is a sentence about a part that cannot be told."""

from __future__ import annotations

from datetime import datetime

from treering import limits
from treering.errors import LimitExceeded
from treering.model.changes import NodeChange
from treering.model.events import Event
from treering.model.queue import Item, ItemStatus
from treering.model.record import Record
from treering.model.subscriptions import Failure

__all__ = [
    "Effects",
    "EventCount",
    "Explanation",
    "FieldChange",
    "HandledCommand",
    "HookCount",
    "HookEffect",
    "LoggedEvent",
    "MessageCount",
    "RequestStory",
]

DEFAULT_LIMIT = 10


class FieldChange(Record, frozen=True, kw_only=True):
    # Such as `propertyValues.slug`. `command` stands for the command's type.
    field: str
    # JSON, shortened. None where there was no value, and empty once it is erased.
    before: str | None = None
    after: str | None = None


class HookEffect(Record, frozen=True, kw_only=True):
    """What one hook did to one command."""

    hook: str
    # The first ten.
    changes: tuple[FieldChange, ...] = ()
    change_count: int = 0
    # Why a remote hook was passed over.
    error: str = ""


class HandledCommand(Record, frozen=True, kw_only=True):
    # As the hooks left it. An import is one command, `Import`.
    type: str
    workspace_name: str
    node_aggregate_id: str | None = None
    author: str
    # Of its first event, if it made any.
    position: int | None = None
    # For a follow-up: its hook, and how many commands led to it.
    added_by: str | None = None
    depth: int = 0
    effects: tuple[HookEffect, ...] = ()


class EventCount(Record, frozen=True, kw_only=True):
    type: str
    count: int


class HookCount(Record, frozen=True, kw_only=True):
    """How many commands a hook has changed, and added."""

    hook: str
    changed: int
    added: int


class RequestStory(Record, frozen=True, kw_only=True):
    """What the command service knows."""

    first_position: int
    last_position: int
    recorded_at: datetime
    request_id: str
    # Who sent it, if that is known.
    author: str | None = None
    workspace_names: tuple[str, ...]
    # In the order in which they ran.
    commands: tuple[HandledCommand, ...]
    has_more_commands: bool
    # These two cover the whole request.
    event_counts: tuple[EventCount, ...]
    hook_counts: tuple[HookCount, ...]
    # Crashes of command hooks under its request id: on items of a flow, or in an earlier attempt.
    errors: tuple[Failure, ...]
    gaps: tuple[str, ...]

    @property
    def event_count(self) -> int:
        return self.last_position - self.first_position + 1


class LoggedEvent(Record, frozen=True, kw_only=True):
    position: int
    type: str
    # For an event that was published or rebased, its editor.
    author: str
    payload: Event


class MessageCount(Record, frozen=True, kw_only=True):
    subscriber: str
    status: ItemStatus
    count: int


class Effects(Record, frozen=True, kw_only=True):
    """What the worker knows."""

    # Net, for each node and point.
    changes: tuple[NodeChange, ...] = ()
    has_more_changes: bool = False
    tags: tuple[str, ...] = ()
    has_more_tags: bool = False
    # Those that have failed come first.
    messages: tuple[Item, ...] = ()
    # Of the first 1,000 messages.
    message_counts: tuple[MessageCount, ...] = ()
    has_uncounted_messages: bool = False
    # Of catch-up hooks and projections, unless they have been cleared.
    errors: tuple[Failure, ...] = ()
    has_more_errors: bool = False
    gaps: tuple[str, ...] = ()


class Explanation(Record, frozen=True, kw_only=True):
    request: RequestStory
    events: tuple[LoggedEvent, ...]
    effects: Effects


def checked_limit(limit: int) -> int:
    """0 stands for the default."""
    if not 0 <= limit <= limits.EXPLAINED_ITEMS:
        raise LimitExceeded(f"`limit` must be from 1 to {limits.EXPLAINED_ITEMS}.")
    return limit or DEFAULT_LIMIT
