"""What a service and its child process say to each other. All of it is pickled."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

# Puts a question to the service, and returns its answer.
Ask = Callable[[Any], Any]


class Assignment(Protocol):
    """What a kind of users' code adds to the child program. Its methods run in the child."""

    def load(self, ask: Ask) -> Callable[[Any], object]:
        """Returns the function that makes one call."""

    def detail_of(self, error: BaseException) -> object:
        """What the service needs to know of an error. The error itself may not pickle."""


class Start(NamedTuple):
    log_level: str
    secrets: tuple[str, ...]


class Round(NamedTuple):
    arguments: Sequence[object]
    # On the monotonic clock, which processes share.
    begin_by: float
    # The service may have learned further ones.
    secrets: tuple[str, ...]


class Question(NamedTuple):
    value: Any


class Returned(NamedTuple):
    value: Any
    # No further call of the round will begin.
    is_last: bool = True


class Raised(NamedTuple):
    """Ends the round."""

    reason: str
    trace: str
    detail: Any
