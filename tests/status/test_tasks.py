import asyncio
import queue
from contextlib import ExitStack

import psycopg
import pytest

from tests.status.helpers import alarms, await_alarms, findings, run
from treering._server.runtime import tasks as background
from treering._server.runtime.tasks import SupervisedTask, running
from treering._server.runtime.vitals import Vitals
from treering.model import processes
from treering.testing import eventually


class Script:
    """A task's work, which does what it is told, one attempt at a time."""

    def __init__(self):
        self._outcomes, self._begun = queue.SimpleQueue(), queue.SimpleQueue()
        self.task = SupervisedTask("scripted", 0, self._work)

    def _work(self):
        self._begun.put(True)
        if error := self._outcomes.get():
            raise error

    def start(self):
        self.task.start()
        self._begun.get(timeout=30)

    def stop(self):
        self.task.ask_to_stop()
        self._outcomes.put(None)
        self.task.stop()

    def play(self, *outcomes):
        for each in outcomes:
            self._outcomes.put(each)
            self._begun.get(timeout=30)
        return self.task.report()


@pytest.fixture
def script(monkeypatch):
    monkeypatch.setattr(background, "_RETRY_SECONDS", 0.002)
    monkeypatch.setattr(processes, "FAILING_SECONDS", 0.001)
    with ExitStack() as stack:
        yield running(stack, Script())


class Unspeakable(Exception):
    def __str__(self):
        raise SystemExit


@pytest.mark.parametrize("kind", [asyncio.CancelledError, SystemExit, GeneratorExit, Unspeakable])
def test_nothing_that_its_work_raises_ends_a_task(script, kind):
    first = script.play(kind())
    assert kind.__name__ in first.last_failure.message and not first.keeps_failing
    again = script.play(kind())
    assert again.keeps_failing and again.failing_since == first.failing_since
    mended = script.play(None)
    assert (mended.failing_since, mended.last_failure) == (None, again.last_failure)


@pytest.mark.parametrize(
    ("kind", "counts"),
    [
        (psycopg.OperationalError, False),
        (psycopg.errors.AdminShutdown, False),
        (psycopg.errors.ReadOnlySqlTransaction, False),
        (psycopg.errors.DiskFull, True),
        (psycopg.errors.QueryCanceled, True),
    ],
)
def test_an_outage_is_waited_out_but_a_full_disk_is_none(script, kind, counts):
    report = script.play(kind(), kind())
    assert report.failing_since and report.keeps_failing is counts


def test_a_first_failure_after_an_outage_is_a_first_failure(script):
    outage = psycopg.OperationalError()
    assert not script.play(outage, outage, ValueError()).keeps_failing


def test_idle_rounds_between_failures_do_not_hide_them(script, monkeypatch):
    assert script.play(ValueError(), None, ValueError(), None).keeps_failing
    monkeypatch.setattr(background, "_RELAPSE_SECONDS", 0)
    eventually(lambda: script.task.report().failing_since is None)


def test_work_that_knows_it_has_recovered_starts_afresh(script):
    script.play(ValueError(), ValueError())
    script.task.note_success()
    assert script.task.report().failing_since is None
    assert not script.play(ValueError()).keeps_failing


def test_a_failure_is_reported_without_secrets_or_what_postgresql_refuses(script):
    message = script.play(ValueError("postgres://me:hunter2@db \0 \ud800")).last_failure.message
    assert "hunter2" not in message and "\0" not in message and message.encode()


def test_a_task_belongs_to_the_service_that_started_it():
    one, other = Vitals(), Vitals()
    with ExitStack() as stack:
        with one.covering():
            task = running(stack, SupervisedTask("mine", 60, list))
        assert (one.tasks, other.tasks) == ({task}, set())
    assert not one.tasks


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_dead_task_shows_until_it_is_revived(impatient, scrape, site, monkeypatch):
    vitals, errors = site.start_command_service().service.vitals, [ValueError()]

    def work():
        if errors:
            raise errors.pop()

    task = SupervisedTask("frail", 0.01, work)
    monkeypatch.setattr(task, "_log_failure", lambda *_: 1 / 0)
    with ExitStack() as stack:
        with monkeypatch.context() as patch, vitals.covering("default"):
            patch.setattr(vitals, "revive_tasks", list)
            running(stack, task)
            await_alarms(site, ("deadTask", "frail"))
            assert scrape()("task_healthy", task="frail") == 0
        await_alarms(site)
        assert scrape()("task_healthy", task="frail") == 1


@pytest.mark.slow
def test_a_failing_task_shows_only_to_its_own_repository(impatient, site):
    with ExitStack() as stack:
        for name in ("intranet", "default"):
            with site.worker.service.vitals.covering(name):
                running(stack, SupervisedTask(f"of {name}", 0, lambda: 1 / 0))
        await_alarms(site, ("failingTask", "of default"))
        assert "ZeroDivisionError" in (shown := run(site, "status").stdout)
        assert "1 / 0" not in shown and "1 / 0" in run(site, "status", "--traces").stdout
    await_alarms(site)


@pytest.mark.slow
def test_a_replica_that_cannot_reach_the_command_service_shows_at_any_other(impatient, site):
    usual, site.command_service = site.command_service, site.start_command_service()
    site.start_worker()
    lost, site.command_service = site.command_service, usual
    lost.stop()
    (finding,) = await_alarms(site, ("workerCutOff", "Runner default contentGraph")).values()
    assert lost.address in finding["message"]
    site.start_command_service(lost.address)
    await_alarms(site)


@pytest.mark.slow
def test_a_service_that_does_not_answer_leaves_the_other_shown(site):
    assert findings(site) == {}
    site.worker.stop()
    assert list(alarms(site)) == [("noAnswer", "projection-worker")]
    shown = run(site, "status")
    assert "The log of default is at position 1." in shown.stdout
    assert site.worker.address in shown.stderr
