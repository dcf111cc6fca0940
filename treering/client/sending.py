"""Requests and their results."""

from __future__ import annotations

import queue
import threading
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from treering import limits
from treering.client.depth import carrying_depth
from treering.client.peer import Peer
from treering.errors import (
    CommandFromCatchUpHook,
    Conflict,
    LimitExceeded,
    ServiceUnavailable,
    TreeringError,
)
from treering.hooks.catch_up import catching_up
from treering.model.commands import Command, UnchangedSince, validated
from treering.model.events import Event
from treering.model.subscriptions import Failure
from treering.model.values import storable
from treering.rpc.convert import command_to_message, from_message, to_message
from treering.rpc.status import from_refusal, to_refusal
from treering.v1 import command_service_pb2 as pb
from treering.v1.command_service_pb2_grpc import CommandServiceStub

_REQUESTS_PER_MESSAGE = 250
# Leaves room for the message around the requests.
_MESSAGE_BYTES = limits.REQUEST_BYTES - 64
_UNANSWERED = pb.SendResponse(refusal=to_refusal(ServiceUnavailable("The stream ended early.")))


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


def to_request_message(request: Request, repository: str, author: str) -> pb.SendRequest:
    message = pb.SendRequest(
        repository=repository,
        request_id=carrying_depth(storable(request.id)),
        author=storable(request.author or author),
        dry_run=request.dry_run,
    )
    for command in request.commands:
        command_to_message(validated(command), message.commands.add())
    for precondition in request.preconditions:
        to_message(precondition, message.preconditions.add())
    if message.ByteSize() > _MESSAGE_BYTES:
        raise LimitExceeded("A request may have 4 MiB at most.")
    return message


def new_request_id() -> str:
    return uuid.uuid4().hex


def outcome_of(response: pb.SendResponse) -> Sent | TreeringError:
    if response.HasField("refusal"):
        return from_refusal(response.refusal)
    skipped = tuple(from_message(each, Conflict) for each in response.skipped)
    return Sent(response.position, response.event_count, response.repeated, skipped)


class Pipeline:
    """Sends requests without waiting for each answer, and yields the answers in order.

    A thread of its own reads the requests, so an answer never waits for a source that is slow to
    give the next one, such as a terminal.
    """

    def __init__(
        self, messages: Iterable[pb.SendRequest | TreeringError], keep_going: bool
    ) -> None:
        self._source = messages
        self._keep_going = keep_going
        self._outgoing: queue.Queue[pb.SendRequest | None] = queue.Queue(2 * _REQUESTS_PER_MESSAGE)
        # For each request: True if the service answers it, otherwise what went wrong here.
        self._turns: queue.SimpleQueue[bool | Exception] = queue.SimpleQueue()
        self._is_over = threading.Event()

    def outcomes(self, peer: Peer, stub: CommandServiceStub) -> Iterator[Sent | TreeringError]:
        threading.Thread(target=self._read_source, daemon=True).start()
        batches = peer.stream(stub.SendStream, self._messages())
        responses = (response for batch in batches for response in batch.responses)
        try:
            while turn := self._turns.get():
                outcome = outcome_of(next(responses, _UNANSWERED)) if turn is True else turn
                if not isinstance(outcome, Sent | TreeringError):
                    raise outcome
                yield outcome
                if isinstance(outcome, ServiceUnavailable if self._keep_going else TreeringError):
                    return
        finally:
            self._is_over.set()
            responses.close()

    def _read_source(self) -> None:
        try:
            for message in self._source:
                is_refused = isinstance(message, TreeringError)
                self._turns.put(message if isinstance(message, TreeringError) else True)
                if not isinstance(message, TreeringError):
                    self._hand_over(message)
                if self._is_over.is_set() or (is_refused and not self._keep_going):
                    break
        except Exception as error:
            self._turns.put(error)
        finally:
            self._turns.put(False)
            self._hand_over(None)

    def _hand_over(self, message: pb.SendRequest | None) -> None:
        while not self._is_over.is_set():
            with suppress(queue.Full):
                return self._outgoing.put(message, timeout=0.2)
        return None

    def _messages(self) -> Iterator[pb.SendStreamRequest]:
        batch: list[pb.SendRequest] = []
        size = 0
        while not self._is_over.is_set():
            try:
                request = self._outgoing.get(block=not batch, timeout=0.2)
                is_last = request is None
            except queue.Empty:
                request, is_last = None, False
            added = request.ByteSize() + 8 if request else 0
            is_full = size + added > _MESSAGE_BYTES or len(batch) == _REQUESTS_PER_MESSAGE
            if batch and (request is None or is_full):
                yield pb.SendStreamRequest(requests=batch, keep_going=self._keep_going)
                batch, size = [], 0
            if is_last:
                return
            if request is not None:
                batch.append(request)
                size += added
