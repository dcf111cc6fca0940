"""The referee finds wrong decisions by itself, given only the log and what the clients sent."""

import time

import psycopg
import pytest

from tests import site as s
from tests.chaos import holdings
from tests.chaos.checks import decisions_are_right
from tests.chaos.history import Call, History, Loss, Outcome
from tests.chaos.referee import judge

MISSING = "NodeAggregateCurrentlyDoesNotExist"


@pytest.fixture
def run(treering, treering_postgres):
    """A folder is created and then edited. `breaches` has the referee judge a forged history."""
    site, history, times = treering(**s.MODEL), History(), []
    for name, command in [
        ("root", s.ROOT),
        ("create", s.folder("a")),
        ("edit", s.edit("a", rank=1)),
    ]:
        history.calls[name] = Call((command,), time.time())
        site.client.send(command, request_id=name)
        times.append(time.time())
    with psycopg.connect(site.database_url) as connection:
        log = holdings.events(connection)

    def breaches(log):
        repository = site.configuration.repositories["default"]
        outcome = Outcome(log, len(log), set(), judge(history, log, repository, treering_postgres))
        return [each.split()[0] for each in decisions_are_right(history, outcome)]

    return history, log, times, breaches


def test_a_refusal_must_have_been_right_during_its_call(run):
    history, log, (before, after, end), breaches = run
    for name, span in {"overlapping": (before, after), "late": (after, end)}.items():
        history.calls[name] = Call((s.edit("a", rank=2),), *span, refusal=MISSING)
    assert breaches(log) == ["late"]


def test_an_edit_of_what_a_failover_has_lost_is_wrong_and_its_refusal_is_right(run):
    history, (root, creation, edit), (_, after, end), breaches = run
    history.losses.append(Loss(after, events=[creation]))
    history.calls["refused"] = Call((s.edit("a", rank=2),), after + 1e-6, end, refusal=MISSING)
    assert breaches([root, edit._replace(position=2)]) == ["edit"]
