"""What every kind of users' code has in common."""

import asyncio
import threading
from pathlib import Path

import pytest

from tests.staging import Gate
from treering._server.config.components import Services, read_components
from treering._server.config.reading import Place
from treering._server.config.settings import CodeSettings
from treering._server.runtime.backoff import Backoff
from treering._server.runtime.calling import CallFailed, CallTimedOut, UsersCode
from treering._server.runtime.code_thread import CodeThread
from treering._server.runtime.vitals import MOST_ABANDONED_THREADS, Vitals
from treering._wire.secrecy import keep_secret
from treering.model.subscriptions import CodeKind
from treering.testing import eventually


@pytest.fixture
def vitals():
    with (vitals := Vitals()).covering("default"):
        yield vitals


class Unspeakable(Exception):
    def __str__(self):
        raise SystemExit


@pytest.mark.parametrize(
    ("error", "reason"),
    [
        (ValueError("key a-long-enough-secret"), "ValueError: key ***"),
        (asyncio.CancelledError(), "CancelledError"),
        (SystemExit(3), "SystemExit: 3"),
        (Unspeakable(), "Unspeakable"),
    ],
    ids=lambda each: type(each).__name__,
)
def test_whatever_a_call_raises_is_its_failure_and_keeps_no_secret(vitals, error, reason):
    def fail():
        raise error

    keep_secret("a-long-enough-secret")
    with pytest.raises(CallFailed) as failure:
        UsersCode(CodeKind.PURGER, "edge").call(fail)
    assert (failure.value.reason, failure.value.error) == (reason, error)
    assert "in fail" in failure.value.trace
    assert "a-long-enough-secret" not in failure.value.trace
    assert not vitals.calls


def test_a_call_past_its_timeout_fails_and_its_thread_gets_no_further(vitals):
    code, thread, gate, reached = (
        UsersCode(CodeKind.PURGER, "edge", 0.01),
        CodeThread("t"),
        Gate(),
        [],
    )
    first = thread.run(threading.current_thread)
    assert thread.run(threading.current_thread) is first

    with pytest.raises(CallTimedOut, match=r"timeout of 0\.01 s") as failure:
        thread.run(lambda: reached.append(code.call(gate.pass_through, position=7)))
    assert (failure.value.call.method, failure.value.call.position) == ("pass_through", 7)
    assert (vitals.abandoned_threads, vitals.calls) == (1, set())
    assert thread.run(threading.current_thread) is not first

    gate.open()
    eventually(lambda: vitals.abandoned_threads == 0)
    assert not reached
    thread.close()


def test_an_owner_can_give_a_call_up_and_too_many_such_threads_end_liveness(vitals):
    code, thread, gate = UsersCode(CodeKind.FLOW_FUNCTION, "hang"), CodeThread("t"), Gate()

    def cancelled():
        raise InterruptedError

    for _ in range(MOST_ABANDONED_THREADS + 1):
        assert vitals.is_alive
        with pytest.raises(InterruptedError):
            thread.run(lambda: code.call(gate.pass_through), cancelled)
    assert not vitals.is_alive
    gate.open()
    eventually(lambda: vitals.is_alive)


def test_the_works_own_timeout_error_is_passed_on(vitals):
    def work():
        raise TimeoutError("of the work")

    with pytest.raises(TimeoutError, match="of the work"):
        (thread := CodeThread("t")).run(work)
    thread.close()


def test_a_pause_doubles_up_to_its_limit():
    assert [Backoff(0.5, 3).after(x) for x in (1, 2, 3, 4, 10**9)] == [0.5, 1, 2, 3, 3]
    assert all(2 <= Backoff(1, 60, jitter=0.25).after(2) <= 2.5 for _ in range(50))


def test_a_service_that_hangs_while_it_is_built_holds_up_no_other(background):
    gate = Gate()
    factories = {"slow": {"factory": gate.pass_through}, "quick": {"factory": lambda: "built"}}
    services = Services(read_components(factories, CodeSettings, Place(Path())))
    background(services.__getitem__, "slow")
    gate.wait_until_reached()
    assert background(services.__getitem__, "quick").result(30) == "built"
    gate.open()
