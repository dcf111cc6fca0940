"""Each check of a fault run passes a sound history, and notices the harm that it is named for."""

from collections import Counter

import pytest
from msgspec.structs import replace

from tests.chaos import checks
from tests.chaos.faults import FAMILIES, plan
from tests.chaos.history import (
    Arrival,
    Call,
    Doubt,
    History,
    Logged,
    Loss,
    Outcome,
    Plan,
    Read,
    Sighting,
    Wait,
)
from tests.chaos.hooks import tag_of
from tests.chaos.site import FOLLOWERS, PUBLISHER, ROWS_IN_A_FILE, SUBSCRIBERS, pages_of
from tests.chaos.timeline import START
from treering.flows import JobStatus
from treering.model.subscriptions import Flush

PAGE = pages_of("first")[0]
FAILED_OVER_AT, SETTLED_AT = 35, 50


def request(number, position, at):
    """Of two events. The last one's id is the request's number."""
    return [
        Logged(position - 1, f"before {number}", f"first-{number}", False, at, "Edited"),
        Logged(position, str(number), f"first-{number}", True, at, "Edited"),
    ]


def flush_of(number, position, sequence):
    return Flush(sequence=sequence, position=position, tags=(tag_of(number), "pages"))


def read(at_least, at, position, number):
    return Read("first", at_least, at, at + 1, position, number, number, frozenset(["pages"]))


def arrivals_of(number, item=""):
    before = 2 if number == 4 else number - 1
    changes = [Arrival(f"{item}{x} {number}", x, number, before) for x in pages_of("first")]
    return [Arrival(f"{item}trigger {number}", None, str(number)), *changes]


def sound_run():
    """One writer's request n is sent at the time 10 n. A failover loses the third, and with it the
    flush and the queue items of the second. The fourth takes the third's positions."""
    places = {1: 2, 2: 4, 3: 6, 4: 6, 5: 8}
    log = [event for n in (1, 2, 4, 5) for event in request(n, places[n], at=10 * n + 1)]
    calls = {f"first-{n}": Call((), 10 * n, 10 * n + 2, at, 2) for n, at in places.items()}
    calls["rival"] = Call((), 20, 23, refusal="Taken")
    calls["left"] = Call((), 20, is_abandoned=True)
    lost_flushes = [flush_of(2, 4, sequence=2), flush_of(3, 6, sequence=3)]
    flushes = [
        flush_of(1, 2, sequence=1),
        Flush(sequence=100, position=2, tags=("all",), everything=True),
        *(flush_of(n, places[n], sequence) for sequence, n in enumerate((2, 4, 5), 101)),
    ]
    lost_arrivals = [*arrivals_of(2, "lost"), *arrivals_of(3, "lost")]
    arrivals = [*arrivals_of(1), *lost_arrivals, *arrivals_of(2), *arrivals_of(4), *arrivals_of(5)]
    loss = Loss(
        FAILED_OVER_AT,
        SETTLED_AT,
        events=request(3, 6, at=31),
        flushes=lost_flushes,
        jobs={"lost job"},
        plans={"lost plan"},
        cancellations={"revived"},
        queue_items={each.id for each in lost_arrivals},
        triggers={f"{PUBLISHER}-2"},
    )
    history = History(
        calls=calls,
        # The second is served by a worker that is still ahead of the log.
        reads=[read(1, 13, 2, 1), read(3, 36, 6, 3), read(3, 38, 4, 2), read(4, 43, 6, 4)],
        waits=[Wait("first-3", 33, 34, False), Wait("first-3", 55, 56, True)],
        doubts=[Doubt("EventLogMismatch", 34, 37)],
        sightings=[Sighting("A cache", "address", "new", "new")],
        flushes={name: [flushes[0], *lost_flushes, *flushes[1:]] for name in FOLLOWERS},
        published=2,
        arrivals={name: [*arrivals, Arrival("news", PUBLISHER, 1)] for name in SUBSCRIBERS},
        # The flush of everything has spared the first its second purge.
        purged_tags=[tag_of(1), *map(tag_of, (2, 4, 5) * 2)],
        jobs={"job": 1, "lost job": 2},
        plans={
            "lost": Plan("lost plan", 5),
            "canceled": Plan("canceled plan", 6, is_canceled=True),
            "first-5": Plan("revived", 50, is_canceled=True),
            "first-4": Plan("plan", 40),
        },
        losses=[loss],
        resumptions=[29],
    )
    heads = {1: START, 2: "1", 3: "2", 4: "2", 5: "4"}
    outcome = Outcome(
        log=log,
        head=8,
        remembered={each.request_id for each in log},
        is_at_rest=True,
        flushes=flushes,
        witnessed=[each.id for each in log],
        jobs={"job": JobStatus.FINISHED},
        documents={"staging": [(1, row) for row in range(ROWS_IN_A_FILE)]},
        served={"nodes": Counter(["row"])},
        replayed={"nodes": Counter(["row"])},
        verdicts={(head, f"first-{n}"): 2 for n, head in heads.items()}
        | {("1", "rival"): 1, ("2", "rival"): "Taken"},
    )
    return history, outcome


def adding(field, *items):
    return lambda history, _: getattr(history, field).extend(items)


def calling(name, *arguments, **fields):
    return lambda history, _: history.calls.update({name: Call((), *arguments, **fields)})


def planning(request_id, *arguments, **fields):
    return lambda history, _: history.plans.update({request_id: Plan("id", *arguments, **fields)})


def judging(head, request_id, verdict):
    return lambda _, outcome: outcome.verdicts.update({(head, request_id): verdict})


def logging(request_id):
    return lambda _, outcome: outcome.log.append(Logged(9, "9", request_id, True, 90, "Edited"))


def delivering(*arrivals):
    return lambda history, _: history.arrivals["puller"].extend(arrivals)


def withholding(arrival):
    return lambda history, _: history.arrivals["webhook"].remove(arrival)


def refuse_for_what_was_lost(history, outcome):
    history.calls["late"] = Call((), 36, 37, refusal="Taken")
    outcome.verdicts |= {("3", "late"): "Taken", ("2", "late"): 1}


def flush_twice(history, outcome):
    for feed in (outcome.flushes, *history.flushes.values()):
        feed.append(replace(feed[-1], sequence=104))


def use_lost_sequences_again(history, outcome):
    """The followers are at 3, so they miss the new 2 and 3."""
    del outcome.flushes[1]
    outcome.flushes = [replace(x, sequence=n) for n, x in enumerate(outcome.flushes, 1)]
    history.purged_tags.append(tag_of(1))
    for heard in history.flushes.values():
        heard[3:] = outcome.flushes[3:]


def deliver_a_lost_state_last(history, _):
    lost = arrivals_of(3, "lost")[1]
    history.arrivals["puller"].remove(lost)
    history.arrivals["puller"].append(lost)


def keep_the_lost_change(history, _):
    """As when the worker has a database of its own."""
    history.losses[0].queue_items.remove(arrivals_of(3, "lost")[1].id)
    for arrivals in history.arrivals.values():
        arrivals.remove(second := arrivals_of(2)[1])
        arrivals.insert(arrivals.index(arrivals_of(3, "lost")[1]), second)


HARMS = {
    checks.nothing_is_lost: {
        "gone": calling("gone", 60, 61, 9, 1),
        "overwritten": calling("overwritten", 20, 21, 4, 1),
        "the standby had it": lambda history, _: history.losses.clear(),
        "answered from lost state": calling("first-3", 36, 37, 6, 2),
    },
    checks.nothing_is_doubled: {"twice": logging("first-2")},
    checks.positions_have_no_gaps: {"gap": lambda _, outcome: outcome.log.pop(-2)},
    checks.decisions_are_right: {
        "wrongly accepted": judging("2", "first-4", "NodeIsGone"),
        "other events": judging("2", "first-4", 3),
        "wrong in the lost log": judging("2", "first-3", "NodeIsGone"),
        "never judged": lambda _, outcome: outcome.verdicts.pop(("4", "first-5")),
        "wrongly refused": judging("2", "rival", 1),
        "another error": judging("2", "rival", "Missing"),
        "right only later": calling("rival", 18, 20, refusal="Taken"),
        "right only earlier": calling("rival", 42, 43, refusal="Taken"),
        "right only in the lost log": refuse_for_what_was_lost,
    },
    checks.refusals_leave_nothing: {
        "events": logging("rival"),
        "a result": lambda _, outcome: outcome.remembered.add("rival"),
    },
    checks.abandoned_calls_stop: {
        "request": logging("left"),
        "read": adding("lingering_reads", "SELECT"),
    },
    checks.jobs_finish_with_their_documents: {
        "gone": lambda history, _: history.jobs.update(gone=3),
        "started twice": lambda _, outcome: outcome.jobs.update(again=JobStatus.FINISHED),
        "failed": lambda _, outcome: outcome.jobs.update(job=JobStatus.FINISHED_WITH_ERRORS),
        "row missing": lambda _, outcome: outcome.documents["staging"].pop(),
        "row twice": lambda _, outcome: outcome.documents["staging"].append((1, 0)),
        "row of a lost job": lambda _, outcome: outcome.documents["staging"].append((2, 0)),
    },
    checks.reads_see_their_writes: {
        "behind": adding("reads", read(2, 23, 2, 1)),
        "before it was lost": adding("reads", read(3, 33, 4, 2)),
        "further back than the loss": adding("reads", read(3, 38, 2, 1)),
        "from a worker that is ahead": adding("reads", read(4, 43, 6, 3)),
    },
    checks.reads_see_whole_requests: {
        "half": adding("reads", read(1, 23, 2, 1)._replace(left=2)),
        "within a request": adding("reads", read(1, 23, 3, 1)),
        "not of its position": adding("reads", read(1, 23, 4, 1)),
        "lost long ago": adding("reads", read(0, SETTLED_AT + 1, 6, 3)),
    },
    checks.only_lost_writes_are_reported_lost: {
        "kept": adding("waits", Wait("first-2", 36, 37, True)),
        "not yet lost": adding("waits", Wait("first-3", 33, 34, True)),
        "not told": adding("waits", Wait("first-3", 55, 56, False)),
        "reader, too early": adding("doubts", Doubt("EventLogMismatch", 20, 21)),
        "reader, too late": adding("doubts", Doubt("EventLogMismatch", 60, 61)),
    },
    checks.projections_equal_a_replay: {
        "twice": lambda _, outcome: outcome.witnessed.append("4"),
        "skipped": lambda _, outcome: outcome.witnessed.pop(),
        "lost event kept": lambda _, outcome: outcome.witnessed.append("3"),
        "row": lambda _, outcome: outcome.served["nodes"].update(["row"]),
    },
    checks.no_cache_stays_stale: {
        "stale": adding("sightings", Sighting("A cache", "address", "old", "new"))
    },
    checks.every_flush_arrives: {
        "last one unheard": lambda history, _: history.flushes[FOLLOWERS[0]].pop(),
        "one unheard": lambda history, _: history.flushes[FOLLOWERS[0]].pop(-2),
        "failover unheard": lambda history, _: history.flushes[FOLLOWERS[0]].pop(3),
        "purged once": lambda history, _: history.purged_tags.remove(tag_of(4)),
        "wrong tags": adding("reads", read(1, 13, 2, 1)._replace(tags=frozenset(["other"]))),
        "twice": flush_twice,
        "sequences used again": use_lost_sequences_again,
    },
    checks.every_message_arrives: {
        "trigger missing": withholding(arrivals_of(4)[0]),
        "not made anew": withholding(arrivals_of(2)[1]),
        "publisher's missing": withholding(Arrival("news", PUBLISHER, 1)),
        "under another id": delivering(Arrival("another", None, "4")),
        "of no event": delivering(Arrival("another", PAGE, 6)),
        "out of order": lambda history, _: history.arrivals["puller"].reverse(),
        "not taken back": keep_the_lost_change,
        "taken back too late": delivering(Arrival("undo", PAGE, 2, 3, takes_back=True)),
        "lost state last": deliver_a_lost_state_last,
    },
    checks.scheduled_requests_run_once: {
        "never": planning("forgotten", 7),
        "twice": logging("first-4"),
        "though canceled": logging("canceled"),
        "early": planning("first-4", 42),
        "out of order": planning("first-5", 39),
        "not refused": planning("first-4", 40, is_doomed=True),
    },
    checks.work_resumes_by_itself: {
        "never": adding("stalls", "No new write could be read."),
        "late": adding("resumptions", 31),
    },
    checks.only_faults_cause_failures: {"death": adding("surprises", "It died.")},
}


def test_a_sound_run_passes_with_a_failover_and_messages_that_come_again():
    history, outcome = sound_run()
    history.arrivals["puller"] *= 2
    assert checks.breaches(history, outcome) == {check: [] for check in checks.CHECKS}


def test_a_lost_change_may_be_delivered_if_it_is_taken_back():
    keep_the_lost_change(*(run := sound_run()))
    for arrivals in run[0].arrivals.values():
        undoing = Arrival("undo", PAGE, 2, 3, takes_back=True)
        arrivals.insert(arrivals.index(arrivals_of(4)[1]), undoing)
    assert list(checks.every_message_arrives(*run)) == []


@pytest.mark.parametrize(
    ("check", "harm"),
    [
        pytest.param(check, harm, id=f"{check.__name__}: {name}")
        for check in checks.CHECKS
        for name, harm in HARMS[check].items()
    ],
)
def test_a_check_notices_its_harm(check, harm):
    harm(*(run := sound_run()))
    assert list(check(*run))


def test_a_seed_fixes_the_faults_and_the_first_ones_are_of_every_family():
    assert plan(1, 5) == plan(1, 150)[:5] != plan(2, 5)
    assert {each.family for each in plan(1, len(FAMILIES))} == set(FAMILIES)
    assert {each.family for each in plan(1, 5, ["failover"])} == {"failover"}
