"""Keeps a runner at work on a thread of its own, and replaces both when a call times out."""

from __future__ import annotations

from collections.abc import Callable

from projection_worker.subscriptions.runner import Runner
from treering._server.runtime.calling import CallTimedOut
from treering._server.runtime.code_thread import CodeThread
from treering._server.runtime.tasks import SupervisedTask


class _LeftBehind(Exception):
    """The worker has stopped without waiting for a call."""


class WatchedRunner:
    """All that users' code can reach belongs to one runner: the connection, the stream, the hooks
    and the graph. So an abandoned thread shares nothing with its successor, whenever it wakes."""

    def __init__(self, name: str, new_runner: Callable[[SupervisedTask], Runner]) -> None:
        self._task = SupervisedTask(name, 0, self._work)
        self._thread = CodeThread(f"{name} (code)")
        self._new_runner = new_runner
        self._runner = new_runner(self._task)
        self._is_working = self._has_stopped = False

    @property
    def head(self) -> int:
        return self._runner.head

    def start(self) -> None:
        self._task.start()

    def wake(self) -> None:
        self._task.alarm.ring()

    def stop(self) -> None:
        self._task.ask_to_stop()
        self._runner.close_feed()
        self._task.stop(patience=5)
        self._has_stopped = True
        if self._is_working:
            self._runner.abandon()
        else:
            self._close()

    def _work(self) -> None:
        self._is_working = True
        try:
            self._thread.run(self._runner.work, self._require_running)
        except CallTimedOut as timeout:
            abandoned, self._runner = self._runner, self._new_runner(self._task)
            self._runner.head = abandoned.head
            abandoned.abandon(timeout)
        finally:
            self._is_working = False
            if self._has_stopped:
                self._close()

    def _require_running(self) -> None:
        if self._has_stopped:
            raise _LeftBehind

    def _close(self) -> None:
        self._thread.close()
        self._runner.close()
