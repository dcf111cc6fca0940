"""Serves the metrics to Prometheus."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import prometheus_client
import structlog
from prometheus_client import REGISTRY
from prometheus_client.metrics_core import Metric
from prometheus_client.registry import Collector

from treering._server.telemetry import metrics
from treering.errors import ConfigurationError

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
_log = structlog.get_logger()


@contextmanager
def serving_metrics(address: str) -> Iterator[int]:
    """Gives the port. The registry is the default one, so that hooks can add their own metrics."""
    host, port = _split(address)
    with ExitStack() as stack:
        try:
            server, _ = prometheus_client.start_http_server(port, host)
        except (OSError, UnicodeError) as error:
            raise ConfigurationError(f"Metrics cannot be served on {address!r}: {error}") from None
        stack.callback(server.server_close)
        stack.callback(server.shutdown)
        prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]
        for each in metrics.instruments:
            each.live = _counterpart(each)
            stack.callback(REGISTRY.unregister, each.live)
            stack.callback(setattr, each, "live", None)
        REGISTRY.register(readings := _Readings())
        stack.callback(REGISTRY.unregister, readings)
        _log.info("serving metrics", address=f"{address.rpartition(':')[0]}:{server.server_port}")
        yield server.server_port


def _split(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and len(port) <= 5 and int(port) < 65_536):
        raise ConfigurationError(
            f"--metrics-listen must be HOST:PORT, such as 0.0.0.0:7413, not {address!r}."
        )
    return host.strip("[]"), int(port)


def _counterpart(each: metrics.Instrument) -> Collector:
    if isinstance(each, metrics.Durations):
        return prometheus_client.Histogram(each.name, each.help, each.labels, buckets=_BUCKETS)
    return prometheus_client.Counter(each.name, each.help, each.labels)


class _Readings(Collector):
    def describe(self) -> list[Metric]:
        """Or registering would run a scrape."""
        return []

    def collect(self) -> Iterator[Metric]:
        families: dict[metrics.Lookup, Metric] = {}
        for source in list(metrics.sources):
            for lookup, labels, value in source():
                if lookup not in families:
                    name = lookup.name.removesuffix("_total")
                    families[lookup] = Metric(name, lookup.help, lookup.kind)
                named = dict(zip(lookup.labels, labels, strict=True))
                families[lookup].add_sample(lookup.name, named, value)
        return iter(families.values())
