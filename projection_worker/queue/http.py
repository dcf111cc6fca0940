"""Calls to an address from the configuration. No error quotes the address, a header or an answer,
because any of them may hold a secret."""

from __future__ import annotations

import base64
import hmac
import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import Any
from urllib.parse import quote

import httpx
import msgspec

from treering.config.endpoints import (
    EndpointSettings,
    WebhookSettings,
    reveal,
    reveal_headers,
    reveal_keys,
)
from treering.config.reading import Place
from treering.hooks.subscribers import DeliveryFailed
from treering.model.queue import Message
from treering.telemetry import tracing

# At a lower level, it would log each URL.
logging.getLogger("httpx").setLevel(logging.WARNING)


@dataclass(frozen=True)
class Endpoint:
    url: str = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    timeout: float

    @staticmethod
    def of(settings: EndpointSettings, place: Place, timeout: float) -> Endpoint:
        url = reveal(settings.url, place / "url")
        try:
            parsed = httpx.URL(url)
            is_valid = parsed.scheme in ("http", "https") and bool(parsed.host)
        except (httpx.InvalidURL, ValueError):
            is_valid = False
        if not is_valid:
            raise (place / "url").error("Expected a URL that begins with http:// or https://.")
        return Endpoint(url, reveal_headers(settings, place), timeout)

    @cached_property
    def _client(self) -> httpx.Client:
        return httpx.Client(timeout=self.timeout, headers=self.headers, follow_redirects=False)

    def send(self, method: str, headers: Mapping[str, str], body: bytes = b"") -> None:
        headers = {**headers, **tracing.headers()}
        try:
            # As a stream, so that an answer's body is never read, however long it is.
            with self._client.stream(method, self.url, headers=headers, content=body) as response:
                status, wait = response.status_code, response.headers.get("retry-after", "")
        except httpx.HTTPError as error:
            cause = f": {error}" if isinstance(error, httpx.NetworkError) else ""
            raise DeliveryFailed(f"No answer: {type(error).__name__}{cause}") from None
        if not httpx.codes.is_success(status):
            hint = " Redirects are not followed." if httpx.codes.is_redirect(status) else ""
            least = 1 if status == httpx.codes.TOO_MANY_REQUESTS else 0
            raise DeliveryFailed(f"The answer was HTTP {status}.{hint}", _seconds(wait) or least)


def _seconds(retry_after: str) -> float:
    """The header gives a number of seconds or a date."""
    if retry_after.isdecimal():
        return float(retry_after)
    try:
        moment = parsedate_to_datetime(retry_after)
        return max(0, moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() - time.time())
    except (ValueError, OverflowError):
        return 0


@dataclass(frozen=True)
class Webhook:
    """Posts CloudEvents in structured mode, signed as Standard Webhooks specifies."""

    repository: str
    endpoint: Endpoint
    keys: list[bytes] = field(repr=False)

    @staticmethod
    def of(repository: str, settings: WebhookSettings, place: Place, timeout: float) -> Webhook:
        endpoint = Endpoint.of(settings, place, timeout)
        return Webhook(repository, endpoint, reveal_keys(settings, place))

    def __call__(self, message: Message) -> None:
        extras = {"publisher": message.publisher, "depth": message.depth}
        subject = {"subject": message.key} if message.key else {}
        data = msgspec.Raw(message.data_json)
        self.post(
            message.id, message.module, message.event, message.created_at, data, **extras, **subject
        )

    def post(
        self, id_: str, module: str, event: str, at: datetime, data: Any, **attributes: Any
    ) -> None:
        body = msgspec.json.encode(
            {
                "specversion": "1.0",
                "id": id_,
                "source": f"/treering/{self.repository}/{quote(module, safe='')}",
                "type": f"{module}.{event}",
                "time": at,
                **attributes,
                "datacontenttype": "application/json",
                "data": data,
            }
        )
        now = str(int(time.time()))
        digests = (hmac.digest(key, f"{id_}.{now}.".encode() + body, "sha256") for key in self.keys)
        headers = {
            "content-type": "application/cloudevents+json; charset=utf-8",
            "webhook-id": id_,
            "webhook-timestamp": now,
            "webhook-signature": " ".join(f"v1,{base64.b64encode(x).decode()}" for x in digests),
        }
        self.endpoint.send("POST", headers, body)
