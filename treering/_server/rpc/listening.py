"""Where a service listens, and whom it lets in."""

from __future__ import annotations

import ipaddress
import re
import socket
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import filterfalse
from typing import Self

from treering._server.access.tokens import Tokens
from treering._wire.tls import ServerTls
from treering.errors import ConfigurationError

_HOST = re.compile(r"[A-Za-z0-9_.*-]+")
# As a browser writes it: in lower case, without a path, and without the scheme's usual port.
_ORIGIN = re.compile(r"\*|[a-z][a-z0-9+.-]*://([a-z0-9_.*-]+|\[[0-9a-f:]+\])(:([0-9]+|\*))?")
_USUAL_PORT = re.compile(r"^(http://.*):80$|^(https://.*):443$")


@dataclass(frozen=True)
class HttpListening:
    address: str
    # Beyond localhost and IP addresses. In these and in origins, `*` stands for any text.
    hosts: tuple[str, ...] = ()
    origins: tuple[str, ...] = ()

    @classmethod
    def of(cls, address: str, hosts: Iterable[str] = (), origins: Iterable[str] = ()) -> Self:
        """From what people write, which may be lists with commas, or addresses from a browser."""
        if address.startswith("unix"):
            raise ConfigurationError("--http-listen must be HOST:PORT, such as 127.0.0.1:7420.")
        tidy = (_USUAL_PORT.sub(r"\1\2", x.lower().removesuffix("/")) for x in _split(origins))
        listening = cls(address, tuple(_split(hosts)), tuple(tidy))
        for host in filterfalse(_HOST.fullmatch, listening.hosts):
            raise ConfigurationError(
                f"--http-allow-host takes a name without scheme and port, not {host!r:.80}."
            )
        for origin in filterfalse(_ORIGIN.fullmatch, listening.origins):
            raise ConfigurationError(
                "--http-allow-origin takes a scheme and a host, such as https://www.example.com, "
                f"not {origin!r:.80}."
            )
        return listening


def _split(lists: Iterable[str]) -> list[str]:
    return ",".join(lists).replace(",", " ").split()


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
    http: HttpListening | None = None

    def __post_init__(self) -> None:
        if self.tokens and self.allow_anonymous:
            raise ConfigurationError("--tokens and --allow-anonymous exclude each other.")
        if self.tokens or self.allow_anonymous:
            return
        for address in filterfalse(is_local, [self.address, (self.http or self).address]):
            raise ConfigurationError(
                f"Without tokens, anyone who reaches {address} could read and change "
                "everything. Give --tokens FILE, listen on 127.0.0.1, or add --allow-anonymous."
            )
        if self.http and "*" in (*self.http.hosts, *self.http.origins):
            raise ConfigurationError(
                "Without tokens, `*` would let any web page read and change everything. "
                "Name the hosts and origins, or give --tokens FILE."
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
