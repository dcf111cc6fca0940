"""Which proxy the environment names for an address.

httpx would read these variables too, but takes no account of a range in NO_PROXY, and fails on
several forms that are common there.
"""

from __future__ import annotations

import re
from ipaddress import ip_address, ip_network
from urllib.request import getproxies_environment

import httpx

_DEFAULT_PORTS = {"http": 80, "https": 443}
# A bare IPv6 address has colons too, so before a port it needs its brackets.
_WITH_PORT = re.compile(r"(\[.*\]|[^:]*):([0-9]{1,5})")


def proxy_for(url: httpx.URL) -> str | None:
    variables = getproxies_environment()
    proxy = variables.get(url.scheme) or variables.get("all")
    exemptions = variables.get("no", "").lower().replace(",", " ").split()
    if not proxy or any(_exempts(entry, url) for entry in exemptions):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _exempts(entry: str, url: httpx.URL) -> bool:
    scheme, _, entry = entry.rstrip("/").rpartition("://")
    if scheme not in ("", "all", url.scheme):
        return False
    if with_port := _WITH_PORT.fullmatch(entry):
        entry = with_port[1]
        if int(with_port[2]) != (url.port or _DEFAULT_PORTS[url.scheme]):
            return False
    if entry == "*":
        return True
    try:
        address = ip_address(url.host)
    except ValueError:
        domain = entry.lstrip("*").strip(".")
        names = (url.host.rstrip("."), url.raw_host.decode().rstrip("."))
        return any(name == domain or name.endswith(f".{domain}") for name in names)
    try:
        return address in ip_network(re.sub(r"[][]", "", entry), strict=False)
    except ValueError:
        return False
