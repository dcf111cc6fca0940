"""What a feature keeps outside a projection's copies, and yet ties to its positions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

from projection_worker.subscriptions.copies import ProjectionCopy
from treering._server.postgres.connections import Connection
from treering.model.events import Envelope, ValuesWereErased


class Eraser(Protocol):
    def prepare(
        self,
        connection: Connection,
        copy: ProjectionCopy,
        event: ValuesWereErased,
        envelope: Envelope,
    ) -> Callable[[], None]:
        """Before the copy forgets the values. The result is called at the end of that batch."""


class Dependent(Protocol):
    """Is told where the log may have lost events, in the transaction of the batch."""

    def check_starts(
        self, connection: Connection, copy: ProjectionCopy, stamp_of: Callable[[int], int]
    ) -> None:
        """Before a batch, if somebody has subscribed from a position that is still ahead."""

    def take_back(self, connection: Connection, old: ProjectionCopy, new: ProjectionCopy) -> None:
        """In the switch from a copy with lost events to one without."""
