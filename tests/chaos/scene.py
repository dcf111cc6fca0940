"""A running cluster with its clients, as a fault finds it."""

import time

from tests.chaos.site import WRITERS
from tests.chaos.waiting import wait_until


class Scene:
    def __init__(self, cluster, crew, visitors):
        self.cluster = cluster
        self.crew = crew
        self.history = crew.history
        self.visitors = visitors
        self._suspects = set()

    def suspect(self, pages):
        """A fault may have left them stale in a cache. The next recovery looks."""
        self._suspects.update(pages)

    def recover(self):
        """Returns the seconds until all replicas were up, and a new write had been read."""
        began, history = time.monotonic(), self.history
        known, written = len(history.reads), {x: history.written[x] for x in WRITERS}

        def has_recovered():
            fresh = {x.writer for x in history.reads[known:] if x.left > written[x.writer]}
            # After a failover, every client must have moved on to the new history.
            return history.surprises or len(fresh) >= (len(written) if self._suspects else 1)

        self.cluster.wait_until_up()
        wait_until(has_recovered, "No new write could be read.")
        seconds = time.monotonic() - began
        if self._suspects:
            self.visitors.audit(self._suspects)
            self._suspects.clear()
            for loss in history.losses:
                loss.settled_at = min(loss.settled_at, time.time())
        return seconds
