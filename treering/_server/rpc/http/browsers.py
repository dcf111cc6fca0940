"""Keeps web pages out, other than those that the operator has allowed.

A browser reaches what its user reaches, so any page could use it against a port on loopback or in
an intranet. It has three ways, and each gives itself away in a header that no script can set:

- It calls the port's address. Then `Origin` names the page, also where no preflight is needed.
- It embeds the address, as an image or a script, or leads there. Then `Sec-Fetch-Site` tells.
- It has its own name resolve to the port's address. Then `Host` is that name.
"""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Mapping

from treering._server.access.rights import Patterns
from treering._server.rpc.listening import HttpListening
from treering.errors import PermissionDenied

# Browsers send `Sec-Fetch-Site` only over TLS and to loopback. Elsewhere, these keep the answer
# from a page that embeds it.
NOT_FOR_EMBEDDING = {
    "x-content-type-options": "nosniff",
    "cross-origin-resource-policy": "same-origin",
    "content-security-policy": "default-src 'none'; frame-ancestors 'none'",
}
_HOST = re.compile(r"(?:\[(?P<address>[0-9a-f:.]+)\]|(?P<name>[a-z0-9_.-]+?)\.?)(?::[0-9]*)?")
_EXPOSED = "ETag, Surrogate-Key, Content-Encoding, Connect-Content-Encoding"


class Browsers:
    def __init__(self, listening: HttpListening) -> None:
        own = listening.address.rpartition(":")[0]
        self._hosts = Patterns([each.lower() for each in ("localhost", own, *listening.hosts)])
        self._origins = Patterns(listening.origins)

    def admit(self, headers: Mapping[str, str]) -> dict[str, str]:
        """The headers by which the page, if there is one, may read the answer."""
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        if not self._is_own(host):
            raise PermissionDenied(
                f"This service does not answer as {host!r:.80}. Name it with --http-allow-host."
            )
        if origin is not None and origin in self._origins:
            allowed = "*" if self._origins.match_all else origin
            return {
                "access-control-allow-origin": allowed,
                "access-control-expose-headers": _EXPOSED,
            }
        # Behind a proxy, a site's pages can have the same origin as this port.
        is_foreign = origin not in (None, f"http://{host}", f"https://{host}")
        if is_foreign or headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
            raise PermissionDenied(
                f"Pages of {origin or 'another origin'!r:.80} may not call this service. "
                "Name their origin with --http-allow-origin, and use `fetch`."
            )
        return {}

    def _is_own(self, host: str) -> bool:
        if not (found := _HOST.fullmatch(host[:300])):
            return False
        name = found["address"] or found["name"]
        try:
            # An address cannot be made to resolve to another.
            ipaddress.ip_address(name)
        except ValueError:
            return name in self._hosts
        return True


def preflight(headers: Mapping[str, str]) -> dict[str, str]:
    """For a page that was admitted."""
    return {
        "access-control-allow-methods": "GET, HEAD, POST",
        "access-control-allow-headers": headers.get("access-control-request-headers", ""),
        "access-control-max-age": "7200",
    }
