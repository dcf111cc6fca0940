"""Requests and their results."""

from __future__ import annotations

import uuid
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field

from treering import limits
from treering._wire.convert import command_to_message, from_message, to_message
from treering._wire.status import from_refusal
from treering.client.depth import carrying_depth
from treering.client.seen import Seen
from treering.errors import (
    CommandFromCatchUpHook,
    Conflict,
    LimitExceeded,
    TreeringError,
)
from treering.model.commands import Command, UnchangedSince, validated
from treering.model.events import Event
from treering.model.subscriptions import Failure
from treering.model.values import storable
from treering.v1 import command_service_pb2 as pb

# Leaves room for the message around the requests.
MESSAGE_BYTES = limits.REQUEST_BYTES - 64

# Set on the worker's catch-up threads, where the client refuses to send commands.
catching_up: ContextVar[bool] = ContextVar("catching_up", default=False)


@dataclass(frozen=True)
class Request:
    """Commands that commit together."""

    commands: Sequence[Command]
    id: str = ""
    author: str = ""
    preconditions: Sequence[UnchangedSince] = ()
    dry_run: bool = False


@dataclass(frozen=True)
class Sent:
    position: int
    event_count: int
    # The request id was known, and this is the first result.
    repeated: bool = False
    # What a forced rebase dropped.
    skipped: tuple[Conflict, ...] = ()
    # Tells this position from the same one after a failover that lost it.
    stamp: int = field(default=0, compare=False, repr=False)


@dataclass(frozen=True)
class DryRun:
    # Cut at 3 MiB; `event_count` counts all.
    events: tuple[Event, ...]
    event_count: int
    skipped: tuple[Conflict, ...] = ()


class CatchUpHadErrors(TreeringError):
    def __init__(self, sent: Sent, failures: Sequence[Failure]) -> None:
        more = f" ({len(failures) - 1} more in `failures`)" if len(failures) > 1 else ""
        super().__init__(
            f"The request did commit, at position {sent.position}, but {failures[0]}{more}"
        )
        self.sent = sent
        self.failures = tuple(failures)


def refuse_in_catch_up_hooks() -> None:
    if catching_up.get():
        raise CommandFromCatchUpHook(
            "A catch-up hook cannot send commands: its batch may be rolled back or run again. "
            "Queue an event for a callback with `context.trigger`, or return follow-ups from a "
            "command hook."
        )


def to_request_message(
    request: Request, repository: str, author: str, seen: Seen
) -> pb.SendRequest:
    message = pb.SendRequest(
        repository=repository,
        request_id=carrying_depth(storable(request.id)),
        author=storable(request.author or author),
        dry_run=request.dry_run,
    )
    for command in request.commands:
        command_to_message(validated(command), message.commands.add())
    for precondition in request.preconditions:
        sent = to_message(precondition, message.preconditions.add())
        sent.stamp = sent.stamp or seen.stamp_of(sent.position)
    if message.ByteSize() > MESSAGE_BYTES:
        raise LimitExceeded("A request may have 4 MiB at most.")
    return message


def new_request_id() -> str:
    return uuid.uuid4().hex


def outcome_of(response: pb.SendResponse) -> Sent | TreeringError:
    if response.HasField("refusal"):
        return from_refusal(response.refusal)
    skipped = tuple(from_message(each, Conflict) for each in response.skipped)
    return Sent(response.position, response.event_count, response.repeated, skipped, response.stamp)


def is_cut_short(refusal: TreeringError) -> bool:
    overwrites = (each.overwrite for each in refusal.conflicts if each.overwrite)
    return "omitted_violations" in refusal.details or any(x.is_shortened for x in overwrites)
