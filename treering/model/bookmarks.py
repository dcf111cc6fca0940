"""A position is not a history: after a failover or a restore, it can name another event.

So a position that outlives a transaction travels with a stamp, the microsecond at which its event
was recorded. Stamps never fall along a log, and what is written after a loss is stamped later than
what was lost.
"""

from __future__ import annotations

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

EPOCH = datetime.fromtimestamp(0, UTC)
_MICROSECOND = timedelta(microseconds=1)


class Bookmark(NamedTuple):
    position: int = 0
    # 0 for position 0, and where it is not known.
    stamp: int = 0

    def has_reached(self, other: Bookmark) -> bool:
        """A lost history may have got further, but has no stamp as late as a new event's."""
        return self.position >= other.position and self.stamp >= other.stamp


def stamp_at(recorded_at: datetime) -> int:
    return (recorded_at - EPOCH) // _MICROSECOND
