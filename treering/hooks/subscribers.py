"""What callbacks and purgers are written against."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

from treering.hooks.context import Context

if TYPE_CHECKING:
    from structlog.typing import FilteringBoundLogger

    from treering.client import Client


class DeliveryFailed(Exception):
    """A failure that needs no trace. With `retry_after`, nothing is sent for so long.

    That is seconds, a duration, a moment, or the text of a Retry-After header. Any other value,
    such as the None of a missing header, asks for no pause.
    """

    def __init__(
        self, reason: str, retry_after: float | timedelta | datetime | str | None = 0
    ) -> None:
        super().__init__(reason)
        self.retry_after = retry_after


@dataclass(frozen=True, kw_only=True)
class CallbackContext:
    """A callback's second argument, if it takes one. It lasts as long as the process."""

    # The subscriber's key and options in treering.yaml.
    name: str
    options: Mapping[str, Any]
    services: Mapping[str, Any]
    client: Client
    log: FilteringBoundLogger


class Purger:
    """Override `purge`. It runs on a thread of its own, and is built anew after a timeout."""

    # The most that one call takes: tags, and their bytes with a separator each.
    chunk_size: int = 100
    chunk_bytes: int = 7_000

    def __init__(self, context: Context) -> None:
        self.context = context

    def purge(self, tags: Sequence[str]) -> None:
        """Drop what is cached under any of these tags. If it raises, it is called again."""
        raise NotImplementedError
