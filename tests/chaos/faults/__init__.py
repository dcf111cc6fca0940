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
# How often a family comes in each round after the first, if not three times. These take long.
_RARER = {"freeze": 2, "failover": 2, "rollout": 1, "abandoned-call": 2}


def plan(seed, count, families=FAMILIES):
    """A shorter plan is the start of a longer one. Each begins with one fault of every family."""
    chance = random.Random(seed)
    decks = {name: _shuffled_for_ever(FAMILIES[name], chance) for name in families}
    later = [name for name in decks for _ in range(_RARER.get(name, 3))]
    names = itertools.chain(chance.sample([*decks], len(decks)), _shuffled_for_ever(later, chance))
    drawn = itertools.islice(names, count)
    return [_timed(replace(next(decks[name]), family=name), chance) for name in drawn]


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
