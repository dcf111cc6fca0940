"""The addresses that webhooks and purgers call, and their secrets.

Only the worker reveals secrets, so no other process needs their variables. No message quotes one.
"""

from __future__ import annotations

import base64
import os
import re
from collections.abc import Collection

from msgspec import field

from treering._server.config.reading import Place, Settings
from treering._wire.secrecy import keep_secret

_SHORTEST_KEY_BYTES = 24
_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")


class FromEnvironment(Settings, frozen=True, kw_only=True):
    env: str


Secret = str | FromEnvironment


class EndpointSettings(Settings, frozen=True, kw_only=True):
    url: Secret
    headers: dict[str, Secret] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(…)"


class WebhookSettings(EndpointSettings, frozen=True, kw_only=True):
    # Several while one replaces another.
    secret: Secret | list[Secret]


def reveal(secret: Secret, place: Place) -> str:
    if isinstance(secret, str):
        return secret.strip()
    if not (value := os.environ.get(secret.env, "").strip()):
        raise place.error(f"The environment variable {secret.env} is not set.")
    keep_secret(value)
    return value


def reveal_headers(
    settings: EndpointSettings, place: Place, reserved: Collection[str]
) -> dict[str, str]:
    """By their names in lower case."""
    headers: dict[str, str] = {}
    for name, secret in settings.headers.items():
        value = reveal(secret, at := place / "headers" / name)
        if not (_HEADER_NAME.fullmatch(name) and value.isascii() and value.isprintable()):
            raise at.error("A header must be one line of ASCII.")
        if name.lower() in reserved:
            raise at.error("Treering decides this header for each call; take it out.")
        if name.lower() in headers:
            raise at.error("This header is given twice; upper and lower case are the same.")
        headers[name.lower()] = value
    return headers


def reveal_keys(settings: WebhookSettings, place: Place) -> list[bytes]:
    secrets = settings.secret if isinstance(settings.secret, list) else [settings.secret]
    texts = [reveal(each, place / "secret").removeprefix("whsec_") for each in secrets]
    for text in texts:
        keep_secret(text)
    try:
        # Padding is often left out, and more than is needed does no harm.
        keys = [base64.b64decode(text + "==") for text in texts if _is_base64(text)]
    except ValueError:
        keys = []
    if len(keys) < len(texts) or min(map(len, keys), default=0) < _SHORTEST_KEY_BYTES:
        raise (place / "secret").error(
            f"Expected whsec_ and at least {_SHORTEST_KEY_BYTES} bytes in base64. "
            "Make one with: echo whsec_$(openssl rand -base64 32)"
        )
    return keys


def _is_base64(text: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z0-9+/]+=*", text))
