"""What the clients were told during a run, and what the services hold after it."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple


class Read(NamedTuple):
    """Of one writer's pair of pages. Its nth request sets both to n."""

    writer: str
    # The writer's last request that had been acknowledged when the read began.
    at_least: int
    position: int
    left: int
    right: int
    tags: frozenset


class Logged(NamedTuple):
    position: int
    request_id: str
    ends_request: bool


class Arrival(NamedTuple):
    id: str
    key: str | None
    # A position, or the number of a publisher's message. Rises within a key.
    number: int


@dataclass
class History:
    # By request id: the position and the number of events that the service answered with.
    acknowledged: dict = field(default_factory=dict)
    # By writer: the positions of its first request, its second and so on.
    positions: dict = field(default_factory=lambda: defaultdict(list))
    reads: list = field(default_factory=list)
    # By follower: the flushes that it heard.
    flushes: dict = field(default_factory=lambda: defaultdict(list))
    # The publisher's messages from 1 up to this one were acknowledged.
    published: int = 0
    # By subscriber.
    arrivals: dict = field(default_factory=lambda: defaultdict(list))
    purged_tags: list = field(default_factory=list)
    # Failures that no fault excuses.
    surprises: list = field(default_factory=list)


@dataclass
class Outcome:
    log: list
    head: int
    flushes: list
    # The positions in the hook's table.
    witnessed: list
    # Each maps a name to what is compared: before a replay, and after it.
    served: dict
    replayed: dict
