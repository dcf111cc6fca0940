"""Whether the OTEL_* variables ask for traces, and where to."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import SplitResult, urlsplit

import structlog

from treering.errors import ConfigurationError

_FOR_TRACES, _FOR_ALL = "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT"
_log = structlog.get_logger()


class Collector(NamedTuple):
    endpoint: str
    speaks_grpc: bool


def names_an_endpoint(environment: Mapping[str, str]) -> bool:
    return any(environment.get(name, "").strip() for name in (_FOR_TRACES, _FOR_ALL))


def configured_collector(variables: Mapping[str, str]) -> Collector | None:
    """From the usable variables. None without an endpoint, where the SDK would try localhost."""
    variable = _FOR_TRACES if _FOR_TRACES in variables else _FOR_ALL
    endpoint = variables.get(variable)
    if (
        not endpoint
        or variables.get("OTEL_TRACES_EXPORTER") == "none"
        or variables.get("OTEL_SDK_DISABLED") == "true"
    ):
        return None
    speaks_grpc = variables.get("OTEL_EXPORTER_OTLP_PROTOCOL") == "grpc"
    if speaks_grpc and ("://" not in endpoint or endpoint.startswith(("dns:///", "unix:///"))):
        return Collector(endpoint, speaks_grpc)
    if not (url := _url(endpoint)):
        # Not quoted, since it may hold a secret.
        raise ConfigurationError(f"{variable} must be a URL that begins with http:// or https://.")
    if url.password is not None:
        _log.warning(
            f"the password in {variable} is ignored; credentials go in OTEL_EXPORTER_OTLP_HEADERS"
        )
        url = url._replace(netloc=url.netloc.rpartition("@")[2])
    if not speaks_grpc and variable == _FOR_ALL:
        url = url._replace(path=f"{url.path.rstrip('/')}/v1/traces")
    return Collector(url.geturl(), speaks_grpc)


def _url(text: str) -> SplitResult | None:
    try:
        url = urlsplit(text)
        has_address = bool(url.hostname) and url.port != 0
    except ValueError:
        return None
    return url if has_address and url.scheme in ("http", "https") else None
