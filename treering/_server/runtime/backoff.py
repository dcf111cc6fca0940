"""How long to pause after a failure: twice as long as after the one before, up to a limit."""

from __future__ import annotations

import random
from typing import NamedTuple

# Far beyond any limit, and far below an overflow.
_MOST_DOUBLINGS = 40


class Backoff(NamedTuple):
    first_seconds: float
    longest_seconds: float
    # Up to this share is added at random, so that what failed together does not return together.
    jitter: float = 0

    def after(self, failures: int) -> float:
        """`failures` counts the latest one."""
        seconds = self.first_seconds * 2.0 ** min(max(failures - 1, 0), _MOST_DOUBLINGS)
        return min(seconds * (1 + random.uniform(0, self.jitter)), self.longest_seconds)
