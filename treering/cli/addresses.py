"""Checks a service's addresses. gRPC would log a cause of its own, or take port 99999 for 34463."""

from __future__ import annotations

import errno
import socket

from treering.errors import ConfigurationError

_OF_A_PATH = ("unix:", "unix-abstract:")
_CERTAIN = (errno.EADDRINUSE, errno.EADDRNOTAVAIL, errno.EACCES)


def require_well_formed(address: str, option: str) -> None:
    host, _, port = address.rpartition(":")
    is_port = port.isascii() and port.isdecimal() and len(port) <= 5 and int(port) < 65_536
    if not (address.startswith(_OF_A_PATH) or (host and is_port)):
        raise ConfigurationError(
            f"{option} must be HOST:PORT, such as 127.0.0.1:7410, not {address!r:.80}."
        )


def require_free(address: str, option: str) -> None:
    """Of a name's addresses, one is enough."""
    host, _, port = address.rpartition(":")
    if address.startswith(_OF_A_PATH):
        return
    try:
        found = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise ConfigurationError(f"{option} {address}: The host is not known.") from None
    for family, kind, _, _, target in found:
        try:
            with socket.socket(family, kind) as probe:
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                probe.bind(target)
            return
        except OSError as error:
            # Where IPv6 is missing, gRPC may still find a way.
            if error.errno not in _CERTAIN:
                return
            cause = error.strerror
    raise ConfigurationError(f"The service cannot listen on {address} ({option}): {cause}.")
