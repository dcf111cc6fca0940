import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from treering._server.runtime import waiting
from treering._server.runtime.tasks import SupervisedTask
from treering._server.runtime.waiting import Alarms

PATIENCE = 20


@pytest.fixture
def alarms(monkeypatch):
    monkeypatch.setattr(waiting, "POLL_SECONDS", 2 * PATIENCE)
    return Alarms()


def test_a_wake_up_during_the_look_ends_the_next_wait_and_no_later_one(alarms):
    async def look_and_wait():
        with alarms.alarm("a") as alarm:
            alarms.wake("a")
            await asyncio.wait_for(alarm.wait_async(), PATIENCE)
            alarms.wake("another")
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(alarm.wait_async(), 0.05)

    asyncio.run(look_and_wait())


def test_one_wake_up_reaches_threads_and_coroutines(alarms):
    async def wait_together(pool):
        with alarms.alarm("a") as first, alarms.alarm("a") as second, alarms.alarm("a") as third:
            waits = [asyncio.create_task(each.wait_async()) for each in (first, second)]
            waits.append(asyncio.wrap_future(pool.submit(third.wait)))
            await asyncio.sleep(0)
            pool.submit(alarms.wake, "a")
            return await asyncio.wait(waits, timeout=PATIENCE)

    with ThreadPoolExecutor(2) as pool:
        assert len(asyncio.run(wait_together(pool))[0]) == 3


def test_nothing_is_kept_for_a_topic_that_nobody_waits_for(alarms):
    has_worked = threading.Event()

    def work():
        has_worked.set()
        task.alarm.wait()

    task = SupervisedTask("idler", 0, work, alarms.alarm("task"))
    task.start()
    with alarms.alarm("pull") as alarm:
        alarms.wake("unheard")
        alarm.wait(0)
        assert alarms.topics == ["task", "pull"]
    assert has_worked.wait(PATIENCE)
    task.stop()
    assert alarms.topics == []
