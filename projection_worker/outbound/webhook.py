"""Posts CloudEvents in structured mode, signed as Standard Webhooks specifies."""

from __future__ import annotations

import base64
import hmac
import time
from dataclasses import dataclass, field
from datetime import datetime
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

import msgspec

from projection_worker.outbound.failures import ReceiverGone
from projection_worker.outbound.http import Endpoint, require_success
from treering._server.config.endpoints import WebhookSettings, reveal_keys
from treering._server.config.reading import Place
from treering.model.queue import Message

_SIGNING_HEADERS = ("webhook-id", "webhook-timestamp", "webhook-signature")


@dataclass(frozen=True)
class Webhook:
    repository: str
    endpoint: Endpoint
    keys: list[bytes] = field(repr=False)

    @staticmethod
    def of(
        repository: str, settings: WebhookSettings, place: Place, timeout: float | None
    ) -> Webhook:
        endpoint = Endpoint.of(settings, place, timeout, reserved=_SIGNING_HEADERS)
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
        response = self.endpoint.call("POST", headers, body)
        if response.status_code == HTTPStatus.GONE:
            raise ReceiverGone("The answer was HTTP 410.")
        require_success(response)
