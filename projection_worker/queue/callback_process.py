"""The process of a callback or webhook, as the worker drives it."""

from __future__ import annotations

import inspect
import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import structlog

from projection_worker.outbound.webhook import Webhook
from treering._server.config.components import Component
from treering._server.config.configuration import RepositoryConfiguration
from treering._server.config.queue import SubscriberConfiguration
from treering._server.config.settings import CodeSettings
from treering._server.runtime.child_process import ChildProcess
from treering._wire.secrecy import known_secrets
from treering.model.queue import Message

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
        timeout = subscriber.timeout.total_seconds()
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


class CallbackProcess(ChildProcess):
    """What it sends back is a message's failure, None for a success, or READY."""

    def __init__(self, assignment: Assignment, environment: Mapping[str, str]) -> None:
        super().__init__("projection_worker.queue.callback_child", {**os.environ, **environment})
        self.send(replace(assignment, secrets=known_secrets()))

    def begin(self, messages: Sequence[Message], start_by: float) -> None:
        """It takes them in turn, but begins none after that time, apart from the first."""
        self.send((messages, start_by))
