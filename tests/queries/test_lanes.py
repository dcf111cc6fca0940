"""Slow reads hold up only each other, and none outlasts its caller."""

import asyncio
import threading
import time
from contextlib import closing

import pytest

from treering._server.postgres.connections import Database
from treering._server.postgres.read_lanes import LANES, ReadLanes

SLEEPING = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = %s"


@pytest.fixture
def lanes(treering):
    with closing(Database(treering.empty_database())) as database:
        yield ReadLanes(database)


async def until(condition):
    async with asyncio.timeout(60):
        while not await condition():
            await asyncio.sleep(0.02)


def sleepers(connection):
    return connection.execute(SLEEPING, [connection.info.dbname]).fetchone()[0]


def test_slow_reads_leave_room_for_quick_ones_and_all_are_answered_in_the_end(lanes):
    may_end = threading.Event()

    def slow(connection):
        while not may_end.is_set():
            connection.execute("SELECT pg_sleep(0.01)")
        return "slow"

    async def scenario():
        count = sum(lane.width for lane in LANES) + 2
        reads = [asyncio.create_task(lanes.run(slow)) for _ in range(count)]
        await asyncio.sleep(0)
        async with asyncio.timeout(60):
            assert await lanes.run(lambda _: "quick") == "quick"
        assert not any(each.done() for each in reads)
        may_end.set()
        assert await asyncio.gather(*reads) == ["slow"] * count

    asyncio.run(scenario())


def test_a_read_whose_caller_has_left_is_stopped_in_the_middle_of_a_statement(lanes):
    reached = []

    def slow(connection):
        connection.execute("SELECT pg_sleep(600)")
        reached.append("the next statement")

    async def scenario():
        reading = asyncio.create_task(lanes.run(slow))
        await until(lambda: lanes.run(sleepers))
        reading.cancel()
        await until(lambda: lanes.run(lambda connection: not sleepers(connection)))

    asyncio.run(scenario())
    assert not reached


def test_a_quick_read_that_a_busy_machine_holds_up_does_not_queue_behind_slow_ones(lanes):
    may_end, attempts = threading.Event(), []

    def slow(connection):
        while not may_end.is_set():
            connection.execute("SELECT pg_sleep(0.01)")

    def held_up(connection):
        attempts.append(connection)
        time.sleep(3 * LANES[0].seconds)
        return connection.execute("SELECT 'quick'").fetchone()[0]

    async def scenario():
        reads = [asyncio.create_task(lanes.run(slow)) for _ in range(12)]
        await asyncio.sleep(0)
        assert await lanes.run(held_up) == "quick"
        may_end.set()
        await asyncio.gather(*reads)

    asyncio.run(scenario())
    assert len(attempts) == 1
