"""The program of every child process that runs users' code. `ChildProcess` is its other end."""

from __future__ import annotations

import io
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, TextIO

import structlog

from treering._server.namesakes import make_room_for_namesakes
from treering._server.runtime.calling import reason_of, trace_of
from treering._server.runtime.child_messages import (
    Assignment,
    Question,
    Raised,
    Returned,
    Round,
    Start,
)
from treering._wire.secrecy import keep_secret, masked
from treering.logs import configure_logging


def main() -> None:
    threading.Thread(target=_end_with_the_service, daemon=True).start()
    service = Connection(int(sys.argv[1]))
    # Otherwise a process that users' code starts would keep it open, and hide an exit.
    os.set_inheritable(service.fileno(), False)
    start: Start = service.recv()
    _keep(start.secrets)
    _set_up_output(start.log_level)

    def ask(question: object) -> Any:
        service.send(Question(question))
        return service.recv()

    make_room_for_namesakes()
    assignment: Assignment = service.recv()
    try:
        function = assignment.load(ask)
    except BaseException as error:
        service.send(_raised(error, assignment))
        return
    service.send(Returned(None))
    while True:
        _work_off(service.recv(), function, assignment, service)


def _work_off(
    round_: Round, function: Callable[[Any], object], assignment: Assignment, service: Connection
) -> None:
    _keep(round_.secrets)
    for number, argument in enumerate(round_.arguments, start=1):
        try:
            value = function(argument)
            _flush_output()
            is_last = number == len(round_.arguments) or time.monotonic() > round_.begin_by
            # A value that cannot be pickled fails the call too.
            service.send_bytes(pickle.dumps(Returned(value, is_last)))
        except BaseException as error:
            _flush_output()
            service.send(_raised(error, assignment))
            return
        if is_last:
            return


def _raised(error: BaseException, assignment: Assignment) -> Raised:
    return Raised(masked(reason_of(error)), masked(trace_of(error)), assignment.detail_of(error))


def _keep(secrets: Iterable[str]) -> None:
    for each in secrets:
        keep_secret(each)


def _end_with_the_service() -> None:
    """Its input ends when the service does, even by SIGKILL."""
    os.read(sys.stdin.fileno(), 1)
    os.killpg(0, signal.SIGKILL)


def _set_up_output(log_level: str) -> None:
    """What users' code prints lands in the service's log, so it is masked like that."""
    configure_logging(log_level)
    # A log entry is masked before it is rendered. Masking it again could break its JSON.
    structlog.configure(logger_factory=structlog.WriteLoggerFactory(_by_line(sys.stderr, str)))
    sys.stdout, sys.stderr = _by_line(sys.stdout, masked), _by_line(sys.stderr, masked)


def _by_line(stream: TextIO, edit: Callable[[str], str]) -> TextIO:
    edited: Any = _EditedOutput(stream, edit)
    return io.TextIOWrapper(edited, "utf-8", "backslashreplace", line_buffering=True)


def _flush_output() -> None:
    # Users' code may have closed or replaced them.
    with suppress(Exception):
        sys.stdout.flush()
        sys.stderr.flush()


class _EditedOutput(io.BufferedIOBase):
    def __init__(self, stream: TextIO, edit: Callable[[str], str]) -> None:
        self._stream = stream
        self._edit = edit

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._stream.fileno()

    def write(self, data: Any) -> int:
        # A log that nobody reads any more must not fail the call.
        with suppress(OSError):
            self._stream.write(self._edit(bytes(data).decode(errors="replace")))
        return len(data)


if __name__ == "__main__":
    try:
        main()
    except (EOFError, ConnectionError):
        sys.exit(1)
