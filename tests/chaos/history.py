"""What the clients were told during a run, and what the services hold after it.

Times are those of `time.time`, which is also the clock that stamps the events.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple


class Logged(NamedTuple):
    position: int
    id: str
    request_id: str
    ends_request: bool
    recorded_at: float
    type: str
    payload: str = "{}"
    metadata: str = "{}"


@dataclass
class Call:
    """A request, from its first attempt until its answer."""

    commands: tuple
    began: float
    ended: float = math.inf
    # If it was acknowledged.
    position: int | None = None
    event_count: int = 0
    # The error's name, if it was refused.
    refusal: str | None = None
    # Its caller left long before it could have been done.
    is_abandoned: bool = False


@dataclass
class Plan:
    """A request that was scheduled, for a later time than all before it."""

    # The scheduled request's.
    id: str
    at: float
    # It edits a node that does not exist.
    is_doomed: bool = False
    # If that was acknowledged.
    is_canceled: bool = False


class Read(NamedTuple):
    """Of one writer's pair of pages. Its nth request sets both to n."""

    writer: str
    # The writer's last request that had been acknowledged when the read began.
    at_least: int
    began: float
    ended: float
    position: int
    left: int
    right: int
    tags: frozenset


class Wait(NamedTuple):
    """For the workers to have handled an acknowledged request."""

    request_id: str
    began: float
    ended: float
    was_told_of_loss: bool


class Doubt(NamedTuple):
    """An error which says that what the client had just read is gone."""

    error: str
    began: float
    ended: float


class Sighting(NamedTuple):
    """What a cache held once it had had time to follow a failover or a rollout."""

    cache: str
    page: str
    found: object
    expected: object


class Arrival(NamedTuple):
    id: str
    key: str | None
    # An event's id; or with a key, the number of a request or message, which rises.
    cause: str | int
    # Of a content event: the number that the page had before.
    before: int | None = None
    # It undoes changes that the log has lost, and `cause` is the number that remains.
    takes_back: bool = False


@dataclass
class Loss:
    """What a primary held, and the standby that took its place did not."""

    # When the services could no longer write to the old primary.
    at: float
    # From then on, every service and cache has been seen to follow the new one.
    settled_at: float = math.inf
    events: list = field(default_factory=list)
    flushes: list = field(default_factory=list)
    # These are ids.
    jobs: set = field(default_factory=set)
    queue_items: set = field(default_factory=set)
    triggers: set = field(default_factory=set)
    plans: set = field(default_factory=set)
    cancellations: set = field(default_factory=set)

    @property
    def cut(self):
        """The last position that the log kept, if it lost events."""
        return self.events[0].position - 1


@dataclass
class History:
    # By request id.
    calls: dict = field(default_factory=dict)
    # By writer: how many of its requests have been acknowledged.
    written: dict = field(default_factory=lambda: defaultdict(int))
    reads: list = field(default_factory=list)
    waits: list = field(default_factory=list)
    doubts: list = field(default_factory=list)
    sightings: list = field(default_factory=list)
    # By follower: the flushes that it heard.
    flushes: dict = field(default_factory=lambda: defaultdict(list))
    # The publisher's messages from 1 up to this one were acknowledged.
    published: int = 0
    # By subscriber.
    arrivals: dict = field(default_factory=lambda: defaultdict(list))
    purged_tags: list = field(default_factory=list)
    # By job id: the number of the file that it was started with.
    jobs: dict = field(default_factory=dict)
    # By request id.
    plans: dict = field(default_factory=dict)
    losses: list = field(default_factory=list)
    # After each failover: the seconds until every command service had taken a write.
    resumptions: list = field(default_factory=list)
    # Statements of reads that went on waiting for a lock after their callers had left.
    lingering_reads: list = field(default_factory=list)
    # No check needs them: when a client found a service away or behind, and what it was told.
    absences: list = field(default_factory=list)
    # What the run waited for in vain.
    stalls: list = field(default_factory=list)
    # Failures that no fault excuses.
    surprises: list = field(default_factory=list)

    @property
    def log_losses(self):
        return [each for each in self.losses if each.events]


@dataclass
class Outcome:
    log: list
    head: int
    # The ids under which the command service remembers a result.
    remembered: set
    # By the id of an event and of a request: what the referee makes of the request after it.
    verdicts: dict

    # The rest is known only if the run has come to rest.
    is_at_rest: bool = False
    flushes: list = field(default_factory=list)
    # The ids of the events in the hook's table.
    witnessed: list = field(default_factory=list)
    # By job id: its status.
    jobs: dict = field(default_factory=dict)
    # By workspace: the file number and row of each document that a job has written.
    documents: dict = field(default_factory=dict)
    # Each maps a name to what is compared: before a replay, and after it.
    served: dict = field(default_factory=dict)
    replayed: dict = field(default_factory=dict)
