"""What can go wrong, and the order in which a seed makes it happen."""

import itertools
import random
import time
from contextlib import nullcontext
from dataclasses import dataclass, replace
from enum import StrEnum

from tests.chaos.ambush import Commit

ROUTES = ("clients to command services", "clients to workers", "workers to command services")
# Long enough for the other replica to end the frozen one's connection and take its lock.
_LONG_FREEZE_SECONDS = 7


class Kind(StrEnum):
    KILL = "SIGKILL"
    FREEZE = "SIGSTOP"
    CUT_DATABASE = "cut database connections"
    CUT_GRPC = "cut gRPC connections"
    LOSE_ANSWERS = "lose gRPC answers"
    KILL_POSTGRES = "SIGKILL PostgreSQL"
    KILL_BACKEND = "SIGKILL a PostgreSQL backend"


@dataclass(frozen=True)
class Fault:
    kind: Kind
    # The index of a replica or a route. An ambush takes whichever replica comes first instead.
    target: int = 0
    commit: Commit | None = None
    is_after_commit: bool = False
    delay: float = 0
    seconds: float = 0
    # The next fault comes without waiting for the cluster to recover.
    overlaps: bool = False

    def inject(self, cluster):
        """Returns when the fault is over: what it struck, and whether that was held at a commit."""
        time.sleep(self.delay)
        ambush = self.commit and cluster.ambushes.holding(self.commit, self.is_after_commit)
        with ambush or nullcontext() as held:
            replica = cluster.replica(held) if held else cluster.replicas[self.target]
            struck = self._strike(cluster, replica)
        if held:
            when = "after" if self.is_after_commit else "before"
            struck += f", just {when} {held} commits a {self.commit.name.lower()}"
        return f"{self.kind}{struck}", bool(held)

    def _strike(self, cluster, replica):
        match self.kind:
            case Kind.KILL:
                replica.kill()
                return f": {replica.name}"
            case Kind.FREEZE:
                return self._last(replica.frozen(), replica.name)
            case Kind.CUT_DATABASE:
                return self._last(replica.database.outage(), replica.name)
            case Kind.CUT_GRPC:
                route = ROUTES[self.target]
                return self._last(cluster.routes[route].outage(), route)
            case Kind.LOSE_ANSWERS:
                route = ROUTES[self.target]
                return self._last(cluster.routes[route].losing_answers(), route)
            case Kind.KILL_POSTGRES:
                cluster.postgres.kill_server()
            case Kind.KILL_BACKEND:
                cluster.postgres.kill_backend()
        return ""

    def _last(self, condition, name):
        with condition:
            time.sleep(self.seconds)
        return f": {name} for {self.seconds:.1f} s"


def plan(seed, count):
    """A shorter plan is the start of a longer one. Each round of five has all families."""
    chance = random.Random(seed)
    families = [
        _variants(Kind.KILL),
        _variants(Kind.FREEZE),
        _variants(Kind.CUT_DATABASE),
        [Fault(x, route) for x in (Kind.CUT_GRPC, Kind.LOSE_ANSWERS) for route in range(3)],
        _variants(Kind.KILL_POSTGRES) + _variants(Kind.KILL_BACKEND),
    ]
    decks = _shuffled_for_ever([_shuffled_for_ever(each, chance) for each in families], chance)
    return [_timed(next(deck), chance) for deck in itertools.islice(decks, count)]


def _variants(kind):
    aimed = [Fault(kind, 0, commit, is_after) for commit in Commit for is_after in (False, True)]
    return aimed + [Fault(kind, replica) for replica in range(4)]


def _shuffled_for_ever(items, chance):
    while True:
        yield from chance.sample(items, len(items))


def _timed(fault, chance):
    is_long = fault.kind is Kind.FREEZE and chance.random() < 0.3
    return replace(
        fault,
        delay=chance.uniform(0, 0.3),
        seconds=_LONG_FREEZE_SECONDS if is_long else chance.uniform(0.1, 1.5),
        overlaps=chance.random() < 0.25,
    )
