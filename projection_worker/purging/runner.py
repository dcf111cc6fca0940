"""Feeds one purger: each flush at once, and again after a delay.

The second purge is for a page that was read before an edit, but reached the cache after the first.
"""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial

import psycopg
import structlog

from projection_worker.outbound.failures import Failed, failure_of
from projection_worker.outbound.http import with_grace
from projection_worker.purging.observer import PassObserver
from projection_worker.purging.progress import Progress, PurgerState
from projection_worker.purging.purgers import build_purger
from projection_worker.resources import Resources
from treering._server.config.configuration import RepositoryConfiguration
from treering._server.config.queue import PurgerConfiguration
from treering._server.runtime.backoff import Backoff
from treering._server.runtime.calling import CallFailed, CallTimedOut
from treering._server.runtime.code_thread import CodeThread
from treering._server.runtime.tasks import SupervisedTask
from treering._server.runtime.waiting import POLL_SECONDS
from treering.errors import ConfigurationError, ServiceUnavailable
from treering.hooks.subscribers import Purger
from treering.model.cache_tags import everything_tag
from treering.model.subscriptions import CodeKind

_BACKOFF = Backoff(first_seconds=0.25, longest_seconds=30)
_RENEW_SECONDS = 2.0
_log = structlog.get_logger()


@dataclass
class _Pass:
    """The tags of the flushes after one sequence and up to another, as far as they are unsent."""

    is_repeat: bool
    after: int
    until: int
    chunks: deque[list[str]]
    observer: PassObserver

    def continues(self, state: PurgerState) -> bool:
        return self.after == (state.repeated if self.is_repeat else state.purged)


class PurgeRunner:
    def __init__(
        self, resources: Resources, repository: RepositoryConfiguration, purger: PurgerConfiguration
    ) -> None:
        self._resources = resources
        self._repository = repository.id
        self._name = purger.component.name
        self._repeat_after = purger.repeat_after
        self._build = partial(build_purger, repository, purger.component)
        built = self._build()
        # None after a timeout, until it is built anew.
        self._purger: Purger | None = built
        self._chunk_size = purger.component.settings.chunk_size or built.chunk_size
        self._chunk_bytes = built.chunk_bytes
        self._code = purger.component.code(CodeKind.PURGER, repository.id)
        if not purger.component.reference:
            self._code.timeout = with_grace(self._code.timeout)
        self._code_thread = CodeThread(f"purge {repository.id} {self._name}")
        self._renew_at = 0.0
        self._task = SupervisedTask(
            f"purger {repository.id} {self._name}",
            0,
            self._work,
            resources.wakeups.alarm(repository.id),
        )
        self._pass: _Pass | None = None

    def set_up(self) -> None:
        with self._progress() as progress:
            progress.set_up()

    def start(self) -> None:
        self.set_up()
        self._task.start()

    def stop(self) -> None:
        self._task.stop(patience=2)
        self._code_thread.close()
        with suppress(psycopg.Error), self._progress() as progress:
            progress.let_go()

    @contextmanager
    def _progress(self) -> Iterator[Progress]:
        database = self._resources.database
        with database.borrow() as connection:
            yield Progress(connection, self._repository, self._name, database.process_id)

    def _work(self) -> None:
        with self._progress() as progress:
            state = progress.read()
            if state.seconds_blocked <= 0 and not (self._pass and self._pass.continues(state)):
                self._pass = self._next_pass(progress, state)
            may_send = state.seconds_blocked <= 0 and self._pass is not None and progress.hold()
        if may_send and self._pass:
            self._send_next(self._pass, state)
        elif state.seconds_blocked > 0:
            self._task.stopping.wait(min(state.seconds_blocked, POLL_SECONDS))
        else:
            owes_repeat = state.repeated < state.repeat_until
            seconds = state.seconds_until_repeat if owes_repeat else POLL_SECONDS
            self._task.alarm.wait(seconds)

    def _next_pass(self, progress: Progress, state: PurgerState) -> _Pass | None:
        is_repeat = state.repeated < state.repeat_until and state.seconds_until_repeat <= 0
        after = state.repeated if is_repeat else state.purged
        everything = everything_tag(self._repository)
        if (page := progress.feed.after(after)) is None:
            # They are no longer kept.
            until = state.repeat_until if is_repeat else progress.feed.last_sequence()
            observer = PassObserver(self._repository, self._name, is_repeat)
            return _Pass(is_repeat, after, until, deque([[everything]]), observer)
        flushes = [x for x in page.flushes if not is_repeat or x.sequence <= state.repeat_until]
        if not flushes:
            return None
        tags = sorted({tag for each in flushes for tag in each.tags})
        chunks = chunked(tags, self._chunk_size, self._chunk_bytes)
        observer = PassObserver(self._repository, self._name, is_repeat, flushes)
        return _Pass(is_repeat, after, flushes[-1].sequence, deque(chunks), observer)

    def _send_next(self, current: _Pass, state: PurgerState) -> None:
        try:
            if current.chunks:
                with current.observer.sending(is_last=len(current.chunks) == 1):
                    self._purge(current.chunks[0])
                current.chunks.popleft()
        except InterruptedError:
            return
        except CallFailed as failure:
            timed_out = Failed(failure.reason, failure.trace)
            self._note(failure_of(failure.error) if failure.error else timed_out, state)
            return
        except ConfigurationError as error:
            self._note(Failed(error.message), state)
            return
        if not current.chunks:
            self._pass = None
            with self._progress() as progress:
                progress.advance(current.until, current.is_repeat, self._repeat_after)

    def _purge(self, tags: list[str]) -> None:
        self._renew_at = time.monotonic() + _RENEW_SECONDS
        purger = self._purger = self._purger or self._code_thread.run(self._build, self._keep_hold)
        try:
            self._code_thread.run(
                lambda: self._code.call(purger.purge, tags.copy(), method="purge"), self._keep_hold
            )
        except CallTimedOut:
            # The abandoned call may still be using it.
            self._purger = None
            raise

    def _keep_hold(self) -> None:
        """While a call runs, so that no other replica makes it too."""
        if self._task.stopping.is_set():
            raise InterruptedError
        if time.monotonic() > self._renew_at:
            # An outage is no reason to give up the call: a second purge does no harm.
            with suppress(psycopg.Error, ServiceUnavailable), self._progress() as progress:
                progress.hold()
            self._renew_at = time.monotonic() + _RENEW_SECONDS

    def _note(self, failed: Failed, state: PurgerState) -> None:
        self._code.count_error()
        seconds = failed.retry_after or _BACKOFF.after(state.failures + 1)
        _log.warning(
            "purge failed",
            repository=self._repository,
            purger=self._name,
            reason=failed.reason,
            retry_in=seconds,
            **({"exception": failed.trace} if failed.trace else {}),
        )
        with self._progress() as progress:
            progress.fail(failed.reason, seconds, stops=failed.is_gone)


def chunked(tags: Iterable[str], most_tags: int, most_bytes: int) -> Iterator[list[str]]:
    chunk: list[str] = []
    size = 0
    for tag in tags:
        if chunk and (len(chunk) == most_tags or size + len(tag) + 1 > most_bytes):
            yield chunk
            chunk, size = [], 0
        chunk.append(tag)
        size += len(tag) + 1
    if chunk:
        yield chunk
