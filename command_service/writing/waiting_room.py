"""Bounds what waits for one repository's writer, so that an overload is refused, not stored up."""

from __future__ import annotations

from collections.abc import Callable

from command_service.metrics import TURNED_AWAY
from treering import limits
from treering.errors import ServiceOverloaded


class WaitingRoom:
    """Used on the event loop only."""

    def __init__(self, repository: str) -> None:
        self.count = 0
        self._repository = repository
        self._bytes = 0

    def has_room(self, size: int) -> bool:
        return self.count < limits.WAITING_REQUESTS and self._bytes + size <= limits.WAITING_BYTES

    def enter(self, size: int) -> Callable[..., None]:
        """Returns the function by which to leave."""
        if not self.has_room(size):
            TURNED_AWAY.add(1, self._repository)
            raise ServiceOverloaded(
                f"At most {limits.WAITING_REQUESTS:,} requests and "
                f"{limits.WAITING_BYTES // limits.MIB} MiB may wait for a repository's writer. "
                "Try again; if it stays so, `treering status` shows what holds up writes.",
                resumable="true",
            )
        self.count, self._bytes = self.count + 1, self._bytes + size

        def leave(*_: object) -> None:
            self.count, self._bytes = self.count - 1, self._bytes - size

        return leave
