"""Runs a callback or webhook in a process of its own, which may hang or exit and harm nobody."""

from __future__ import annotations

import inspect
import logging
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from multiprocessing import Pipe
from typing import Any

import structlog

from projection_worker.queue.http import Webhook
from projection_worker.queue.leases import Failed
from treering.config.components import Component
from treering.config.configuration import RepositoryConfiguration
from treering.config.queue import SubscriberConfiguration
from treering.config.settings import CodeSettings
from treering.model.queue import Message
from treering.secrecy import known_secrets

# The process has started, or will begin no more of its messages.
READY = "ready"


@dataclass(frozen=True)
class Callback:
    reference: str
    options: dict[str, Any]
    services: list[Component[CodeSettings]]


@dataclass(frozen=True)
class Assignment:
    repository: str
    subscriber: str
    target: Callback | Webhook
    log_level: str
    secrets: tuple[str, ...] = field(default=(), repr=False)


def assignment_for(
    repository: RepositoryConfiguration, subscriber: SubscriberConfiguration
) -> Assignment:
    """Imports the callback or reveals the webhook's secrets, so that a mistake shows at once."""
    settings = subscriber.settings
    target: Callback | Webhook
    if settings.webhook:
        # A silent endpoint is given up on a little before the process would have to be ended.
        timeout = 0.9 * subscriber.timeout.total_seconds()
        target = Webhook.of(repository.id, settings.webhook, subscriber.place / "webhook", timeout)
    else:
        target = Callback(_reference(subscriber), settings.options, repository.services.named())
    for doubt in settings.watch.doubts(repository.model.node_types):
        structlog.get_logger().warning("doubtful watch", subscriber=subscriber.name, problem=doubt)
    level = logging.getLevelName(structlog.get_logger().get_effective_level())
    return Assignment(repository.id, subscriber.name, target, level.lower())


def _reference(subscriber: SubscriberConfiguration) -> str:
    given, place = subscriber.settings.callback, subscriber.place / "callback"
    reference = f"{given.__module__}:{given.__qualname__}" if inspect.isfunction(given) else given
    if not isinstance(reference, str) or ":" not in reference or "<" in reference:
        raise place.error("Name a function at the top of a module, in the form module:name.")
    function = Component(subscriber.name, place, CodeSettings(factory=reference)).load()
    if isinstance(function, type) or len(inspect.signature(function).parameters) not in (1, 2):
        raise place.error(f"{reference} must be a function of (message) or (message, context).")
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise place.error(f"{reference} has a `yield`, so calling it would do nothing.")
    return reference


class CallbackProcess:
    def __init__(self, assignment: Assignment, environment: Mapping[str, str]) -> None:
        self._pipe, theirs = Pipe()
        module = "projection_worker.queue.callback_main"
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", module, str(theirs.fileno())],
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                env={**os.environ, **environment, "PYTHONPATH": os.pathsep.join(sys.path)},
                # Ctrl-C is for the worker, and ending the group ends what the callback started.
                start_new_session=True,
            )
        self._send(replace(assignment, secrets=known_secrets()))

    @property
    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def begin(self, messages: Sequence[Message], start_by: float) -> None:
        """It takes them in turn, but begins none after that time, apart from the first."""
        self._send((messages, start_by))

    def _send(self, value: object) -> None:
        # That it has ended shows when its answer is read.
        with suppress(ConnectionError):
            self._pipe.send(value)

    def receive(self, seconds: float) -> Failed | str | None:
        """A message's failure, None for a success, or READY. Raises TimeoutError or EOFError."""
        if not self._pipe.poll(max(0, seconds)):
            raise TimeoutError
        try:
            return self._pipe.recv()  # type: ignore[no-any-return]
        except OSError:
            raise EOFError from None

    def end(self) -> int:
        """Returns its exit status."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._pipe.close()
        # Closes its input, and waits.
        self._process.communicate()
        return self._process.returncode
