"""Where a service listens, and whom it lets in."""

from __future__ import annotations

import ipaddress
import socket
from dataclasses import dataclass

from treering._server.access.tokens import Tokens
from treering._wire.tls import ServerTls
from treering.errors import ConfigurationError


@dataclass(frozen=True)
class Listening:
    address: str
    tokens: Tokens | None = None
    allow_anonymous: bool = False
    tls: ServerTls | None = None
    # A further port without TLS that has only the health check, for probes that cannot do TLS.
    health_address: str | None = None
    # How long it goes on serving after it has begun to say that it is not ready.
    drain_seconds: float = 0

    def __post_init__(self) -> None:
        if self.tokens and self.allow_anonymous:
            raise ConfigurationError("--tokens and --allow-anonymous exclude each other.")
        if not (self.tokens or self.allow_anonymous or is_local(self.address)):
            raise ConfigurationError(
                f"Without tokens, anyone who reaches {self.address} could read and change "
                "everything. Give --tokens FILE, listen on 127.0.0.1, or add --allow-anonymous."
            )

    def summary(self) -> dict[str, object]:
        tls = self.tls and ("mutual" if self.tls.client_ca_file else "on")
        return {"tokens": bool(self.tokens), "tls": tls or "off"}


def is_local(address: str) -> bool:
    """Whether only this machine can reach it. A name counts only if all its addresses do."""
    if address.startswith("unix:"):
        return True
    host = address.rpartition(":")[0].strip("[]")
    try:
        found = socket.getaddrinfo(host, None)
    except (OSError, UnicodeError):
        return False
    return all(ipaddress.ip_address(each[4][0]).is_loopback for each in found)
