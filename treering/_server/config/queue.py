"""The keys `subscribers` and `purgers` of a repository."""

from __future__ import annotations

import os
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, field

from treering._server.config.components import Component
from treering._server.config.endpoints import EndpointSettings, FromEnvironment, WebhookSettings
from treering._server.config.reading import DEFAULT_TIMEOUT, Duration, Place, Settings, Timeout
from treering._server.config.settings import CodeSettings
from treering._wire.secrecy import keep_secret
from treering.errors import InvalidArgumentException
from treering.model.queue import (
    CONTENT,
    ContentEventName,
    SubscriberKind,
    require_names,
    require_subscribable,
)
from treering.model.watch import Watch


class SubscriberSettings(Settings, frozen=True, kw_only=True):
    # `module:function`. A test may give the function itself.
    callback: Any = None
    options: dict[str, Any] = field(default_factory=dict)
    webhook: WebhookSettings | None = None
    # By module.
    events: dict[str, list[str] | str] = field(default_factory=dict)
    watch: Watch = field(default_factory=Watch)
    send_existing: bool = False
    # With the default delay, they span more than three days.
    attempts: Annotated[int, Meta(ge=1, le=1_000_000)] = 90
    retry_delay: Duration = "1s"
    timeout: Timeout = DEFAULT_TIMEOUT
    concurrency: Annotated[int, Meta(ge=1, le=64)] = 1


class PurgerSettings(CodeSettings, frozen=True, kw_only=True):
    varnish: EndpointSettings | None = None
    webhook: WebhookSettings | None = None
    chunk_size: Annotated[int, Meta(ge=1)] | None = None
    repeat_after: Duration = "5s"


@dataclass(frozen=True)
class SubscriberConfiguration:
    name: str
    place: Place
    settings: SubscriberSettings
    events: dict[str, list[str]]
    retry_delay: timedelta
    # In seconds.
    timeout: float | None

    @property
    def kind(self) -> SubscriberKind:
        if self.settings.callback is not None:
            return SubscriberKind.CALLBACK
        return SubscriberKind.WEBHOOK if self.settings.webhook else SubscriberKind.PULL


@dataclass(frozen=True)
class PurgerConfiguration:
    component: Component[PurgerSettings]
    repeat_after: timedelta


def read_subscriber(name: str, entry: Any, place: Place) -> SubscriberConfiguration:
    settings = place.read(entry, SubscriberSettings)
    if settings.callback is not None and settings.webhook:
        raise place.error("Give `callback` or `webhook`, not both.")
    events = {module: [x] if isinstance(x, str) else x for module, x in settings.events.items()}
    try:
        require_names(subscriber=name)
        for module, names in events.items():
            require_subscribable(module, names)
    except InvalidArgumentException as error:
        raise place.error(error.message) from None
    if settings.send_existing and ContentEventName.AFTER_ADD not in events.get(CONTENT, ()):
        raise (place / "sendExisting").error("This needs `after_add` under `events.content`.")
    if settings.watch != Watch() and CONTENT not in events:
        raise (place / "watch").error("This filters content events; add `events.content`.")
    _keep_secrets_of(settings.webhook)
    timeout = (place / "timeout").timeout(settings.timeout)
    retry_delay = (place / "retryDelay").duration(settings.retry_delay)
    return SubscriberConfiguration(name, place, settings, events, retry_delay, timeout)


def unconfigured(name: str) -> SubscriberConfiguration:
    """A subscriber that only requests name. It pulls, and has the defaults."""
    return read_subscriber(name, {}, Place(Path()))


def read_purger(component: Component[PurgerSettings]) -> PurgerConfiguration:
    settings, place = component.settings, component.place
    if sum(map(bool, (settings.varnish, settings.webhook, component.reference))) != 1:
        raise place.error("Give one of `varnish`, `webhook`, `class` and `factory`.")
    _keep_secrets_of(settings.varnish or settings.webhook)
    return PurgerConfiguration(component, (place / "repeatAfter").duration(settings.repeat_after))


def _keep_secrets_of(endpoint: EndpointSettings | None) -> None:
    """Only the worker needs them, but users' code in any process may come across them."""
    if endpoint is None:
        return
    for each in (endpoint.url, *endpoint.headers.values()):
        if isinstance(each, FromEnvironment):
            keep_secret(os.environ.get(each.env, "").strip())
    if isinstance(endpoint, WebhookSettings):
        for key in endpoint.secret if isinstance(endpoint.secret, list) else [endpoint.secret]:
            text = key if isinstance(key, str) else os.environ.get(key.env, "")
            keep_secret(text.strip().removeprefix("whsec_"))
