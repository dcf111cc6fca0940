"""The one way to wait for a wake-up, for threads and coroutines.

Set an alarm, and then look and wait in turns. An alarm that rings during a look ends the next wait
at once, so nothing slips between the two. It is only a hint: a wait ends after a second anyway.

    with alarms.alarm(topic) as alarm:
        while not look():
            alarm.wait()
"""

from __future__ import annotations

import asyncio
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

POLL_SECONDS = 1.0
_AS_LONG_AS_ALLOWED = float("inf")


class Alarm:
    """One thread or coroutine waits for it, and any may ring it."""

    def __init__(self) -> None:
        self._has_rung = threading.Event()
        # While a coroutine waits.
        self._sleeper: asyncio.Future[None] | None = None

    def ring(self) -> None:
        _ring([self])

    def wait(self, seconds: float = _AS_LONG_AS_ALLOWED) -> None:
        self._has_rung.wait(min(seconds, POLL_SECONDS))
        self._has_rung.clear()

    async def wait_async(self, seconds: float = _AS_LONG_AS_ALLOWED) -> None:
        # In this order, a ring finds either the sleeper or a flag that is yet to be read.
        self._sleeper = asyncio.get_running_loop().create_future()
        try:
            if not self._has_rung.is_set():
                await asyncio.wait([self._sleeper], timeout=min(seconds, POLL_SECONDS))
        finally:
            self._sleeper = None
            self._has_rung.clear()


class Alarms:
    """Those of one process, by topic. A topic is known only while somebody waits for it."""

    def __init__(self) -> None:
        self._by_topic: dict[str, set[Alarm]] = {}
        self._lock = threading.RLock()

    @property
    def topics(self) -> list[str]:
        return list(self._by_topic)

    @contextmanager
    def alarm(self, topic: str) -> Iterator[Alarm]:
        alarm = Alarm()
        with self._lock:
            self._by_topic.setdefault(topic, set()).add(alarm)
        try:
            yield alarm
        finally:
            with self._lock:
                self._by_topic[topic].remove(alarm)
                if not self._by_topic[topic]:
                    del self._by_topic[topic]

    def wake(self, topic: str) -> None:
        """From any thread, once there is something to see."""
        _ring(list(self._by_topic.get(topic, ())))

    def wake_all(self) -> None:
        for topic in self.topics:
            self.wake(topic)


def _ring(alarms: Iterable[Alarm]) -> None:
    """Interrupts an event loop once, however many of its coroutines wait."""
    sleepers = defaultdict(list)
    for alarm in alarms:
        alarm._has_rung.set()
        if sleeper := alarm._sleeper:
            sleepers[sleeper.get_loop()].append(sleeper)
    for loop, its_sleepers in sleepers.items():
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(_rouse, its_sleepers)


def _rouse(sleepers: Iterable[asyncio.Future[None]]) -> None:
    for sleeper in sleepers:
        if not sleeper.done():
            sleeper.set_result(None)
