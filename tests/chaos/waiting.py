"""No wait of a run is endless."""

import time
from contextlib import suppress

from treering.errors import PositionNotReached, ServiceUnavailable

# All that a fault may make a client see.
AWAY = (ServiceUnavailable, PositionNotReached)
PATIENCE_SECONDS = 90


class Stalled(Exception):
    pass


def wait_until(condition, failure, seconds=PATIENCE_SECONDS):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(*AWAY):
            if result := condition():
                return result
        time.sleep(0.05)
    raise Stalled(failure)


def answer_of(call, failure):
    """Repeats the call while the service is away."""
    return wait_until(lambda: [call()], failure)[0]
