"""A process for users' code, which may hang or exit and harm nobody. This is the service's end.

The child runs `child_program`. It gets an `Assignment`, and then rounds of calls. While a call
runs, the child may put questions to the service.
"""

from __future__ import annotations

import logging
import os
import select
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from multiprocessing import Pipe
from typing import Any

import structlog

from treering._server.runtime import child_program
from treering._server.runtime.calling import CallFailed, CodeCall, UsersCode
from treering._server.runtime.child_messages import (
    Assignment,
    Question,
    Raised,
    Returned,
    Round,
    Start,
)
from treering._server.runtime.loading import SET_UP
from treering._wire.secrecy import known_secrets
from treering.model.subscriptions import CodeKind

# For the interpreter and the imports, unless a call may take longer.
_START_SECONDS = 60.0
_LOOK_MS = 100


class ChildCallFailed(CallFailed):
    def __init__(self, call: CodeCall, raised: Raised) -> None:
        super().__init__(call, raised.reason, raised.trace, None)
        # What the assignment has made of the error.
        self.detail = raised.detail


class ChildProcess:
    """For one thread at a time. After an exit or a timeout, the next call starts it anew.

    While it is waited for, `check` is asked ten times a second. If that raises, the process is
    ended and the error passed on.
    """

    def __init__(
        self,
        code: UsersCode,
        assignment: Assignment,
        environment: Mapping[str, str],
        check: Callable[[], object],
    ) -> None:
        self._code = code
        self._assignment = assignment
        self._environment = environment
        self._check = check
        self._process: subprocess.Popen[bytes] | None = None
        self._is_ready = False

    @property
    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def start(self) -> None:
        """Does not wait until it is ready."""
        self.end()
        self._pipe, theirs = Pipe()
        # The pipe's own `poll` sets this up anew for each message, which takes longer than a call.
        self._poller = select.poll()
        self._poller.register(self._pipe, select.POLLIN)
        program = ["-m", child_program.__name__, str(theirs.fileno())]
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-u", *program],
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                env={**self._environment, "PYTHONPATH": os.pathsep.join(sys.path)},
                # Ctrl-C is for the service, and ending the group ends what the child has started.
                start_new_session=True,
            )
        level = logging.getLevelName(structlog.get_logger().get_effective_level())
        self._send(Start(level.lower(), known_secrets()))
        self._send(self._assignment)

    def await_start(self) -> None:
        """Raises `CallFailed` if the code cannot be loaded."""
        if not self.is_running:
            self.start()
        if not self._is_ready:
            name, timeout = self._code.name, self._code.timeout
            timeout = timeout and max(timeout, _START_SECONDS)
            try:
                self._await(UsersCode(CodeKind.SET_UP, name.name, timeout, name.repository))
            except CallFailed:
                self.end()
                raise
            self._is_ready = True

    def call(self, argument: object, answer: Callable[[Any], object] | None = None) -> Any:
        """Returns as the code does, or raises `CallFailed`. `answer` replies to its questions."""
        self.await_start()
        self._send(Round([argument], 0, known_secrets()))
        return self._await(self._code, answer).value

    def call_each(self, arguments: Sequence[object], begin_by: float) -> Iterator[Any]:
        """In turn, up to the first failure. Only the first call may begin after that time."""
        self.await_start()
        self._send(Round(arguments, begin_by, known_secrets()))
        while not (returned := self._await(self._code)).is_last:
            yield returned.value
        yield returned.value

    def end(self) -> int | None:
        """Returns its exit status."""
        process, self._process, self._is_ready = self._process, None, False
        if process is None:
            return None
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        self._pipe.close()
        # Closes its input, and waits.
        process.communicate()
        return process.returncode

    def _send(self, message: object) -> None:
        # That it has ended shows when its answer is read.
        with suppress(ConnectionError):
            self._pipe.send(message)

    def _await(self, code: UsersCode, answer: Callable[[Any], object] | None = None) -> Returned:
        with code.elsewhere(SET_UP if code.name.kind is CodeKind.SET_UP else "") as call:
            try:
                outcome = self._outcome(call, answer)
            except BaseException as error:
                self.end()
                if isinstance(error, CallFailed):
                    self._code.count_error()
                raise
        if isinstance(outcome, Raised):
            self._code.count_error()
            raise ChildCallFailed(call, outcome)
        return outcome

    def _outcome(self, call: CodeCall, answer: Callable[[Any], object] | None) -> Returned | Raised:
        while True:
            try:
                message = self._pipe.recv() if self._poller.poll(_LOOK_MS) else None
            except (EOFError, OSError):
                reason = f"Its process ended with status {self.end()}."
                raise CallFailed(call, reason, "", None) from None
            if isinstance(message, Returned | Raised):
                return message
            if call.is_overdue:
                raise call.timed_out()
            self._check()
            if isinstance(message, Question):
                self._send(answer(message.value) if answer else None)
