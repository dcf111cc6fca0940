"""The built-in purgers, and building any from its configuration."""

from __future__ import annotations

import uuid
from collections.abc import Sequence
from datetime import UTC, datetime

from projection_worker.outbound.http import Endpoint
from projection_worker.outbound.webhook import Webhook
from treering._server.config.components import Component
from treering._server.config.configuration import RepositoryConfiguration
from treering._server.config.queue import PurgerSettings
from treering.hooks.context import Context
from treering.hooks.subscribers import Purger
from treering.model.cache_tags import everything_tag

_TAGS_HEADER = "xkey-purge"


class VarnishPurger(Purger):
    """The tags travel in one header, which Varnish limits to 8 KiB."""

    def __init__(self, context: Context, endpoint: Endpoint) -> None:
        super().__init__(context)
        self._endpoint = endpoint

    def purge(self, tags: Sequence[str]) -> None:
        self._endpoint.send("PURGE", {_TAGS_HEADER: " ".join(tags)})


class WebhookPurger(Purger):
    chunk_bytes = 512 * 1024

    def __init__(self, context: Context, webhook: Webhook) -> None:
        super().__init__(context)
        self._webhook = webhook

    def purge(self, tags: Sequence[str]) -> None:
        data = {"tags": tags, "everything": everything_tag(self.context.repository) in tags}
        # A new id each time: a receiver must not skip the repeated purge as a duplicate.
        self._webhook.post(uuid.uuid4().hex, "cache", "purge", datetime.now(UTC), data)


def check_purger(repository: RepositoryConfiguration, component: Component[PurgerSettings]) -> None:
    """Raises if it cannot be used, without running a user's constructor."""
    if component.reference:
        component.load(Purger)
    else:
        build_purger(repository, component)


def build_purger(
    repository: RepositoryConfiguration, component: Component[PurgerSettings]
) -> Purger:
    settings, place = component.settings, component.place
    context = Context(
        name=component.name,
        options=settings.options,
        services=repository.services,
        model=repository.model,
    )
    timeout = (place / "timeout").timeout(settings.timeout)
    if settings.varnish:
        endpoint = Endpoint.of(settings.varnish, place / "varnish", timeout, [_TAGS_HEADER])
        return VarnishPurger(context, endpoint)
    if settings.webhook:
        webhook = Webhook.of(repository.id, settings.webhook, place / "webhook", timeout)
        return WebhookPurger(context, webhook)
    return component.build(Purger, context)
