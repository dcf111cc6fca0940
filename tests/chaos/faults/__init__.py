"""What can go wrong, and the order in which a seed makes it happen."""

import itertools
import random
from dataclasses import replace

from tests.chaos.faults.abandoning import ABANDONED_CALLS
from tests.chaos.faults.failovers import FAILOVERS
from tests.chaos.faults.outages import CRASHES, CUTS, FREEZES, KILLS, NETWORK_FAULTS
from tests.chaos.faults.rollouts import ROLLOUTS

FAMILIES = {
    "kill": KILLS,
    "freeze": FREEZES,
    "database-connections": CUTS,
    "grpc-connections": NETWORK_FAULTS,
    "postgres-crash": CRASHES,
    "failover": FAILOVERS,
    "rollout": ROLLOUTS,
    "abandoned-call": ABANDONED_CALLS,
}


def plan(seed, count, families=FAMILIES):
    """A shorter plan is the start of a longer one. Each round has one fault of every family."""
    chance = random.Random(seed)
    decks = [(name, _shuffled_for_ever(FAMILIES[name], chance)) for name in families]
    drawn = itertools.islice(_shuffled_for_ever(decks, chance), count)
    return [_timed(replace(next(deck), family=name), chance) for name, deck in drawn]


def _shuffled_for_ever(items, chance):
    while True:
        yield from chance.sample(items, len(items))


def _timed(fault, chance):
    return replace(
        fault,
        delay=chance.uniform(0, 0.3),
        seconds=fault.seconds or chance.uniform(0.1, 1.5),
        overlaps=chance.random() < 0.25,
    )
