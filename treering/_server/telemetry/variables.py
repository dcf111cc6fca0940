"""The OTEL_* variables, read as OpenTelemetry's specification says.

An empty value is unset, and one that cannot be used is reported and ignored. The SDK raises on
many of those, so it only gets to see what is left.
"""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import structlog

# Gives the value in the form that the SDK takes, or raises a ValueError that says what it must be.
Reader = Callable[[str], str]

_LARGEST = 2**31 - 1
_USUAL_BATCH = 512
_log = structlog.get_logger()


def _one_of(*known: str) -> Reader:
    def read(value: str) -> str:
        if value.lower() not in known:
            raise ValueError(" or ".join(known))
        return value.lower()

    return read


def _integer(least: int = 0, zero_means: int = 0) -> Reader:
    def read(value: str) -> str:
        with suppress(ValueError):
            if int(value) >= least:
                return str(min(int(value), _LARGEST) or zero_means)
        raise ValueError(f"a whole number, {least} or more")

    return read


def _number(value: str, most: float, wanted: str) -> float:
    with suppress(ValueError):
        if 0 <= float(value) <= most:
            return float(value)
    raise ValueError(wanted)


def _ratio(value: str) -> str:
    return str(_number(value, 1, "a number from 0 to 1"))


def _export_timeout(value: str) -> str:
    """Zero means none. The SDK counts seconds, and a socket takes no more than this."""
    longest = _LARGEST // 1_000
    return str(min(_number(value, math.inf, "a number, 0 or more"), longest) or longest)


def _readable_file(value: str) -> str:
    if not (os.access(value, os.R_OK) and Path(value).is_file()):
        raise ValueError("a file that can be read")
    return value


def _exporters(value: str) -> str:
    names = {each.strip() for each in value.lower().split(",")} - {""}
    if not (known := names & {"otlp", "none"}):
        raise ValueError("otlp or none")
    if others := sorted(names - known):
        _log.warning("only the exporter otlp is supported", ignored=others)
    return "otlp" if "otlp" in known else "none"


_BOOLEAN = _one_of("true", "false")
_SAMPLERS = ("always_on", "always_off", "traceidratio")
# Each is OTEL_EXPORTER_OTLP_x, and also OTEL_EXPORTER_OTLP_TRACES_x, which wins.
_OF_THE_EXPORTER: dict[str, Reader] = {
    "PROTOCOL": _one_of("http/protobuf", "grpc"),
    "COMPRESSION": _one_of("gzip", "deflate", "none"),
    "TIMEOUT": _export_timeout,
    "INSECURE": _BOOLEAN,
    "CERTIFICATE": _readable_file,
    "CLIENT_CERTIFICATE": _readable_file,
    "CLIENT_KEY": _readable_file,
}
_READERS: dict[str, Reader] = {
    "OTEL_SDK_DISABLED": _BOOLEAN,
    "OTEL_TRACES_EXPORTER": _exporters,
    "OTEL_TRACES_SAMPLER": _one_of(*_SAMPLERS, *(f"parentbased_{each}" for each in _SAMPLERS)),
    "OTEL_TRACES_SAMPLER_ARG": _ratio,
    "OTEL_BSP_SCHEDULE_DELAY": _integer(zero_means=1),
    "OTEL_BSP_EXPORT_TIMEOUT": _integer(zero_means=_LARGEST),
    "OTEL_BSP_MAX_QUEUE_SIZE": _integer(1),
    "OTEL_BSP_MAX_EXPORT_BATCH_SIZE": _integer(1),
    **{
        f"OTEL_EXPORTER_OTLP_{signal}{option}": reader
        for option, reader in _OF_THE_EXPORTER.items()
        for signal in ("", "TRACES_")
    },
}


def usable_variables(environment: Mapping[str, str]) -> dict[str, str]:
    usable = {}
    for name, given in environment.items():
        if name.startswith("OTEL_") and (value := given.strip()):
            read = _integer() if name.endswith("_LIMIT") else _READERS.get(name, str)
            try:
                usable[name] = read(value)
            except ValueError as wanted:
                # Without the value, which may be a key that was pasted in place of its file.
                _log.warning(f"{name} is ignored", expected=str(wanted))
    for option in _OF_THE_EXPORTER:
        if own := usable.pop(f"OTEL_EXPORTER_OTLP_TRACES_{option}", None):
            usable[f"OTEL_EXPORTER_OTLP_{option}"] = own
    # The SDK's exporter for gRPC takes no other word, not even "none".
    is_grpc = usable.get("OTEL_EXPORTER_OTLP_PROTOCOL") == "grpc"
    if is_grpc and usable.get("OTEL_EXPORTER_OTLP_COMPRESSION") != "gzip":
        usable.pop("OTEL_EXPORTER_OTLP_COMPRESSION", None)
    queue = int(usable.get("OTEL_BSP_MAX_QUEUE_SIZE", 2_048))
    if int(usable.get("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", _USUAL_BATCH)) > queue:
        usable["OTEL_BSP_MAX_EXPORT_BATCH_SIZE"] = str(queue)
    return usable


@contextmanager
def only_these(variables: Mapping[str, str]) -> Iterator[None]:
    """While the SDK is set up. Users' own code then finds the environment as it was given."""
    given = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("OTEL_")}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(given)
