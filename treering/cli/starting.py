"""How a start that cannot succeed is told: in one line, with a failing exit status."""

from __future__ import annotations

import os
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from treering._wire.secrecy import masked
from treering.cli.output import warn
from treering.cli.service_options import LogLevel
from treering.errors import TreeringError

# The socket to the supervisor holds this much without being read.
MOST_TOLD_BYTES = 100_000
# A reason may list several mistakes, which get a line each.
_LISTED = "\n- "


@contextmanager
def starting(log_level: LogLevel, is_supervised: bool = False) -> Iterator[threading.Event]:
    """Set the event once it has started. What goes wrong after that keeps its traceback."""
    has_started = threading.Event()
    try:
        yield has_started
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:
        if has_started.is_set():
            raise
        if log_level is LogLevel.DEBUG:
            for line in masked(traceback.format_exc()).splitlines():
                warn(line)
        reason, *listed = (" ".join(x.split()) for x in masked(_reason(error)).split(_LISTED))
        if not (is_supervised and _tell_supervisor(_LISTED.join([reason, *listed]))):
            warn(f"treering: {reason}")
            for each in listed:
                warn(f"- {each}")
        if any(not x.daemon for x in threading.enumerate() if x is not threading.main_thread()):
            # Python would wait for a thread that users' code has started, maybe for ever.
            sys.stdout.flush()
            os._exit(1)
        sys.exit(1)


def _reason(error: BaseException) -> str:
    from treering._server.runtime.loading import explain

    if isinstance(error, TreeringError):
        return error.message
    return f"The start failed with {explain(error)}. `--log-level debug` shows the traceback."


def _tell_supervisor(reason: str) -> bool:
    """`dev` gives its services a socket as input, and tells the first reason that it hears."""
    try:
        os.write(sys.stdin.fileno(), reason.encode(errors="replace")[:MOST_TOLD_BYTES])
    except OSError:
        return False
    return True
