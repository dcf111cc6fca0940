"""What a writer is given, and what it answers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import NoReturn

import msgspec

from command_service.log.event_log import StoredEvent
from command_service.log.transaction import Transaction
from command_service.writing.hangs import Hangs
from treering._server.telemetry import tracing
from treering.errors import CallerHasLeft, Conflict, ServiceUnavailable, TreeringError
from treering.model.commands import Command


class Request(msgspec.Struct, frozen=True):
    # Appends the request's events, and returns the commands that it skipped. Raises to refuse.
    run: Callable[[Transaction], Sequence[Conflict]]
    id: str = ""
    dry_run: bool = False
    # Only to load what they name ahead of time.
    commands: Sequence[Command] = ()
    # For one that stores its own refusal or finds its own repetition: its outcome in the metrics.
    counts_as: Callable[[], str] | None = None
    traceparent: str | None = msgspec.field(default_factory=tracing.current.get)
    hangs: Hangs = msgspec.field(default_factory=Hangs)


def refusing(refusal: TreeringError) -> Callable[[Transaction], NoReturn]:
    """The `run` of a request that has failed on its way. If its id is known, the first result
    stands all the same, which only the writer can tell."""

    def run(transaction: Transaction) -> NoReturn:
        raise refusal

    return run


class Accepted(msgspec.Struct, frozen=True):
    position: int
    stamp: int
    event_count: int
    skipped: Sequence[Conflict] = ()
    repeated: bool = False
    dry_run_events: Sequence[StoredEvent] = ()


Outcome = Accepted | TreeringError


@dataclass(eq=False)
class Chain:
    """The requests of one stream. Once it is broken, no further one runs."""

    stops_on_refusal: bool = True
    is_broken: bool = False

    def ends_with(self, outcome: Outcome) -> bool:
        """An outage ends it in any case: going on would leave a hole among valid requests."""
        return isinstance(outcome, TreeringError if self.stops_on_refusal else ServiceUnavailable)


@dataclass
class RequestGroup:
    # An error stands for a request that was refused at the door.
    requests: Sequence[Request | TreeringError]
    chain: Chain | None
    done: Future[list[Outcome]] = field(default_factory=Future)
    is_abandoned: bool = False
    # Called on the writer's thread when it begins to commit the group, which it may do again.
    on_decided: Callable[[], object] = lambda: None

    @property
    def timeouts(self) -> int:
        return sum(len(x.hangs.failures) for x in self.requests if isinstance(x, Request))

    def abandon(self) -> None:
        """From any thread. What is being decided stops at its next step, and is taken back."""
        self.is_abandoned = True
        if self.done.cancel():
            # It stays in the writer's queue, which does not move while a hook hangs.
            self.requests = ()

    def require_caller(self) -> None:
        if self.is_abandoned:
            raise CallerHasLeft
