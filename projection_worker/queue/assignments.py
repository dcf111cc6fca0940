"""Callbacks and webhooks, as their processes call them."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

import structlog

from projection_worker.outbound.failures import Failed, failure_of
from projection_worker.outbound.webhook import Webhook
from treering._server.config.components import Component, Services
from treering._server.config.configuration import RepositoryConfiguration
from treering._server.config.queue import SubscriberConfiguration
from treering._server.config.settings import CodeSettings
from treering._server.runtime import loading
from treering._server.runtime.child_messages import Ask
from treering._server.telemetry import tracing
from treering.client import Client
from treering.client.depth import reacting_to
from treering.hooks.subscribers import CallbackContext, DeliveryFailed
from treering.model.queue import Message


@dataclass(frozen=True)
class Callback:
    reference: str
    options: dict[str, Any]
    services: list[Component[CodeSettings]]


@dataclass(frozen=True)
class SubscriberAssignment:
    repository: str
    subscriber: str
    target: Callback | Webhook

    def load(self, ask: Ask) -> Callable[[Message], None]:
        receive = self._load(self.target) if isinstance(self.target, Callback) else self.target
        # One loop for all calls, so that an async callback can keep its connections.
        runner = asyncio.Runner()

        def deliver(message: Message) -> None:
            reacting_to(message)
            tracing.current.set(message.traceparent)
            result = receive(message)
            if inspect.iscoroutine(result):
                result = runner.run(_in_trace(message, result))
            if result is False:
                raise DeliveryFailed("The callback returned False.")

        return deliver

    def detail_of(self, error: BaseException) -> Failed:
        return failure_of(error)

    def _load(self, callback: Callback) -> Callable[[Message], object]:
        function = loading.load(callback.reference)
        if len(inspect.signature(function).parameters) < 2:
            return function
        context = CallbackContext(
            name=self.subscriber,
            options=callback.options,
            services=Services(callback.services),
            client=Client(repository=self.repository, author=self.subscriber),
            log=structlog.get_logger(repository=self.repository, subscriber=self.subscriber),
        )
        return lambda message: function(message, context)


async def _in_trace(message: Message, call: Awaitable[object]) -> object:
    """The loop keeps the context variables of its first call."""
    tracing.current.set(message.traceparent)
    return await call


def assignment_for(
    repository: RepositoryConfiguration, subscriber: SubscriberConfiguration
) -> SubscriberAssignment:
    """Imports the callback or reveals the webhook's secrets, so that a mistake shows at once."""
    settings = subscriber.settings
    target: Callback | Webhook
    if settings.webhook:
        place = subscriber.place / "webhook"
        target = Webhook.of(repository.id, settings.webhook, place, subscriber.timeout)
    else:
        target = Callback(_reference(subscriber), settings.options, repository.services.named())
    return SubscriberAssignment(repository.id, subscriber.name, target)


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
