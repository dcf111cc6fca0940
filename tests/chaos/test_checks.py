"""Each check of a fault run passes a sound history, and notices the harm that it is named for."""

from collections import Counter

import pytest
from msgspec.structs import replace

from tests.chaos import checks
from tests.chaos.faults import Kind, plan
from tests.chaos.history import Arrival, History, Logged, Outcome, Read
from tests.chaos.hooks import tag_of
from tests.chaos.workload import FOLLOWERS, PUBLISHER, SUBSCRIBERS, pages_of
from treering.model.subscriptions import Flush

ENDS = [2, 4]


def sound_run():
    """One writer's two requests of two events each, with a read between them."""
    log = [Logged(n, f"first-{(n + 1) // 2}", n in ENDS) for n in range(1, 5)]
    flushes = [
        Flush(sequence=number, position=end, tags=(tag_of(end), "pages"))
        for number, end in enumerate(ENDS, 1)
    ]
    arrivals = [
        Arrival(f"{key} {end}", key, end) for key in (None, *pages_of("first")) for end in ENDS
    ]
    history = History(
        acknowledged={"first-1": (2, 2), "first-2": (4, 2)},
        positions={"first": ENDS},
        reads=[Read("first", 1, 2, 1, 1, frozenset(["pages"]))],
        flushes={name: list(flushes) for name in FOLLOWERS},
        published=1,
        arrivals={name: [*arrivals, Arrival("news", PUBLISHER, 1)] for name in SUBSCRIBERS},
        purged_tags=[tag_of(end) for end in ENDS] * 2,
    )
    served, replayed = ({"nodes": Counter(["row"])} for _ in range(2))
    return history, Outcome(log, 4, flushes, [1, 2, 3, 4], served, replayed)


def reading(**differently):
    return lambda history, _: history.reads.append(history.reads[0]._replace(**differently))


def deliver_anew(history, _):
    history.arrivals["puller"].append(history.arrivals["puller"][0]._replace(id="another"))


def flush_twice(history, outcome):
    for feed in (outcome.flushes, *history.flushes.values()):
        feed.append(replace(feed[-1], sequence=3))


HARMS = {
    checks.nothing_is_lost: [
        lambda history, _: history.acknowledged.update(gone=(5, 1)),
        lambda history, _: history.acknowledged.update(overwritten=(4, 1)),
    ],
    checks.nothing_is_doubled: [lambda _, outcome: outcome.log.append(Logged(5, "first-2", True))],
    checks.positions_have_no_gaps: [lambda _, outcome: outcome.log.pop(0)],
    checks.reads_see_their_writes: [reading(at_least=2)],
    checks.reads_see_whole_requests: [reading(left=2), reading(position=3), reading(position=4)],
    checks.projections_equal_a_replay: [
        lambda _, outcome: outcome.witnessed.append(4),
        lambda _, outcome: outcome.witnessed.pop(),
        lambda _, outcome: outcome.served["nodes"].update(["row"]),
    ],
    checks.every_flush_arrives: [
        lambda history, _: history.flushes[FOLLOWERS[0]].pop(),
        lambda history, _: history.purged_tags.pop(),
        reading(tags=frozenset(["never flushed"])),
        flush_twice,
    ],
    checks.every_message_arrives: [
        lambda history, _: history.arrivals["webhook"].pop(),
        lambda history, _: history.arrivals["puller"].reverse(),
        deliver_anew,
    ],
    checks.only_faults_cause_failures: [lambda history, _: history.surprises.append("It died.")],
}


def test_a_sound_run_passes_even_if_messages_come_again():
    history, outcome = sound_run()
    history.arrivals["puller"] *= 2
    assert checks.breaches(history, outcome) == {}


@pytest.mark.parametrize("check", checks.CHECKS)
def test_a_check_notices_its_harms(check):
    for harm in HARMS[check]:
        harm(*(run := sound_run()))
        assert check in checks.breaches(*run)


def test_a_seed_fixes_the_faults_and_a_full_run_has_every_kind():
    assert plan(1, 5) == plan(1, 200)[:5] != plan(2, 5)
    assert {each.kind for each in plan(1, 200)} == set(Kind)
