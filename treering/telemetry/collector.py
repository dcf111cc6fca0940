"""Whether the OTEL_* variables ask for traces, and where to."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urlsplit

from treering.errors import ConfigurationError

_HTTP, _GRPC = "http/protobuf", "grpc"


class Collector(NamedTuple):
    endpoint: str
    speaks_grpc: bool


def configured_collector(environment: Mapping[str, str]) -> Collector | None:
    """None without an endpoint, where the SDK would try localhost. Empty means unset."""

    def first_of(*names: str) -> tuple[str, str]:
        values = ((name, environment.get(name, "").strip()) for name in names)
        return next((each for each in values if each[1]), ("", ""))

    variable, endpoint = first_of(
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT"
    )
    exporter = first_of("OTEL_TRACES_EXPORTER")[1].lower() or "otlp"
    if not endpoint or exporter == "none" or first_of("OTEL_SDK_DISABLED")[1].lower() == "true":
        return None
    if exporter != "otlp":
        raise ConfigurationError(f"OTEL_TRACES_EXPORTER must be otlp or none, not {exporter!r}.")
    named_by, protocol = first_of(
        "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL"
    )
    if protocol not in ("", _HTTP, _GRPC):
        raise ConfigurationError(f"{named_by} must be {_HTTP} or {_GRPC}, not {protocol!r}.")
    if protocol == _GRPC and "://" not in endpoint:
        return Collector(endpoint, speaks_grpc=True)
    if not _is_url(endpoint):
        # Not quoted, since it may hold a secret.
        raise ConfigurationError(
            f"{variable} must be a URL that begins with http:// or https://, and has no password; "
            "credentials go in OTEL_EXPORTER_OTLP_HEADERS."
        )
    if protocol != _GRPC and variable == "OTEL_EXPORTER_OTLP_ENDPOINT":
        endpoint = f"{endpoint.rstrip('/')}/v1/traces"
    return Collector(endpoint, speaks_grpc=protocol == _GRPC)


def _is_url(text: str) -> bool:
    try:
        url = urlsplit(text)
        has_address = bool(url.hostname) and url.port != 0
    except ValueError:
        return False
    return has_address and url.scheme in ("http", "https") and url.password is None
