"""The log as it was at each time of a run. A failover that loses events ends a branch of it."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict

from tests.chaos.site import WRITERS

# Stands for the empty log, where others have the id of its last event.
START = ""


def requests_in(events):
    """The events of each request."""
    request = []
    for event in events:
        request.append(event)
        if event.ends_request:
            yield request
            request = []


def number_of(request_id, sender):
    """None if it is not one of that sender's."""
    name, _, number = request_id.rpartition("-")
    return int(number) if name == sender else None


class Branch:
    """The final log, or the one that a failover cut short."""

    def __init__(self, events, loss=None):
        self.events = events
        self.lost_at = loss.at if loss else math.inf
        self.settled_at = loss.settled_at if loss else math.inf
        self._request_ids = {each.position: each.request_id for each in events}
        self._ends = {each.position for each in events if each.ends_request}
        # By writer: the position and the number of each of its requests.
        self.writes = defaultdict(list)
        for event in events:
            for writer in WRITERS if event.ends_request else ():
                if number := number_of(event.request_id, writer):
                    self.writes[writer].append((event.position, number))

    def has(self, request_id, call):
        """Whether an acknowledged request is where its answer said."""
        positions = range(call.position, call.position - call.event_count, -1)
        return all(self._request_ids.get(each) == request_id for each in positions)

    def shows(self, read):
        number = self._writes_around(read)[0]
        return read.position in self._ends and read.left == read.right == number

    def next_write_after(self, read):
        """Its position, if there is one."""
        return self._writes_around(read)[1]

    def _writes_around(self, read):
        writes = self.writes[read.writer]
        count = bisect_right(writes, (read.position, math.inf))
        return writes[count - 1][1] if count else 0, writes[count][0] if writes[count:] else None


class Timeline:
    def __init__(self, history, log):
        self.final = Branch(log)
        self.lost = [Branch(log[: x.cut] + x.events, x) for x in history.log_losses]
        self._calls = history.calls
        lost_events = [event for loss in history.log_losses for event in loss.events]
        changes = [(x.recorded_at, x.position, x.id) for x in log + lost_events if x.ends_request]
        changes += [(x.at, x.cut, log[x.cut - 1].id) for x in history.log_losses]
        self._changes = sorted([(-math.inf, 0, START), *changes])

    def lost_at(self, request_id):
        """When a failover took an acknowledged request; infinity if none did."""
        call = self._calls[request_id]
        if self.final.has(request_id, call):
            return math.inf
        return next((x.lost_at for x in self.lost if x.has(request_id, call)), math.inf)

    def heads_during(self, call):
        """The ids of the events that the log ended with at some time of the call.

        An event is stamped under the lock that a request needs too. So the request was decided
        after all that was stamped before it began, and before all that was stamped after it ended.
        """
        first = bisect_left(self._changes, (call.began,)) - 1
        last = bisect_left(self._changes, (call.ended, math.inf))
        return [event_id for *_, event_id in self._changes[first:last]]
