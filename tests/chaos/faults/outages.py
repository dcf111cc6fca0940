"""A process or a connection is away for a moment."""

import time
from dataclasses import dataclass, replace
from enum import StrEnum

from tests.chaos.cluster import Route
from tests.chaos.faults.fault import AT_COMMITS, Fault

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
class Outage(Fault):
    kind: Kind
    # The index of a replica. An ambush takes whichever one comes first instead.
    target: int = 0
    route: Route | None = None

    def inject(self, scene):
        with self.ambush(scene.cluster) as (held, moment):
            struck = self._strike(scene.cluster, held or scene.cluster.replicas[self.target])
        return f"{self.kind}: {struck}{moment}"

    def _strike(self, cluster, replica):
        match self.kind:
            case Kind.KILL:
                replica.kill()
                return replica.name
            case Kind.FREEZE:
                return self._last(replica.frozen(), replica.name)
            case Kind.CUT_DATABASE:
                return self._last(replica.proxy.outage(), replica.name)
            case Kind.CUT_GRPC:
                return self._last(cluster.routes[self.route].outage(), self.route)
            case Kind.LOSE_ANSWERS:
                return self._last(cluster.routes[self.route].losing_answers(), self.route)
            case Kind.KILL_POSTGRES:
                replica.postgres.primary.kill()
            case Kind.KILL_BACKEND:
                replica.postgres.primary.kill_backend()
        return f"the {replica.postgres.name}'s"

    def _last(self, condition, name):
        with condition:
            time.sleep(self.seconds)
        return f"{name} for {self.seconds:.1f} s"


def _variants(kind):
    return [Outage(kind, **each) for each in AT_COMMITS] + [Outage(kind, x) for x in range(4)]


KILLS = _variants(Kind.KILL)
FREEZES = [
    replace(fault, seconds=seconds)
    for fault in _variants(Kind.FREEZE)
    for seconds in (0, 0, _LONG_FREEZE_SECONDS)
]
CUTS = _variants(Kind.CUT_DATABASE)
NETWORK_FAULTS = [
    Outage(kind, route=route) for kind in (Kind.CUT_GRPC, Kind.LOSE_ANSWERS) for route in Route
]
CRASHES = _variants(Kind.KILL_POSTGRES) + _variants(Kind.KILL_BACKEND)
