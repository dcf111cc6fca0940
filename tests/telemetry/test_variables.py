"""No OTEL_* value that the specification tolerates stops a start."""

import os

import pytest
import structlog

from tests.telemetry.collectors import GrpcCollector, HttpCollector
from treering import errors
from treering._server.telemetry import tracing
from treering._server.telemetry.collector import Collector, configured_collector
from treering._server.telemetry.switch import telemetry
from treering._server.telemetry.variables import usable_variables

ENDPOINT, PROTOCOL = "OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_PROTOCOL"
TRACES_ENDPOINT, EXPORTER = "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_TRACES_EXPORTER"
TRACES_PROTOCOL = "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"
USUAL = Collector("http://c/v1/traces", False)


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({ENDPOINT: " ", TRACES_ENDPOINT: "", EXPORTER: "otlp"}, None),
        ({"OTEL_SDK_DISABLED": "TRUE"}, None),
        ({"OTEL_SDK_DISABLED": "1"}, USUAL),
        ({EXPORTER: "None"}, None),
        ({EXPORTER: "console, OTLP"}, USUAL),
        ({EXPORTER: "zipkin"}, USUAL),
        ({PROTOCOL: "http/json"}, USUAL),
        ({PROTOCOL: "GRPC", TRACES_PROTOCOL: "other"}, Collector("http://c", True)),
        ({PROTOCOL: "grpc", TRACES_PROTOCOL: "http/protobuf"}, USUAL),
        ({ENDPOINT: "http://c/", TRACES_ENDPOINT: ""}, USUAL),
        ({ENDPOINT: "http://me:hush@c"}, USUAL),
        ({ENDPOINT: "http://c/a?b"}, Collector("http://c/a/v1/traces?b", False)),
        ({TRACES_ENDPOINT: "https://t/x"}, Collector("https://t/x", False)),
        ({ENDPOINT: "c:4317", PROTOCOL: "grpc"}, Collector("c:4317", True)),
        ({ENDPOINT: "dns:///c:4317", PROTOCOL: "grpc"}, Collector("dns:///c:4317", True)),
    ],
)
def test_where_spans_go(environment, expected):
    assert configured_collector(usable_variables({ENDPOINT: "http://c"} | environment)) == expected


@pytest.mark.parametrize("endpoint", ["c:4318", "http://me:hush@c:port"])
def test_an_endpoint_that_is_no_url_is_named(endpoint):
    with pytest.raises(errors.ConfigurationError, match=f"^{ENDPOINT} must be") as raised:
        configured_collector({ENDPOINT: endpoint})
    assert "hush" not in str(raised.value)


UNUSABLE = {
    "OTEL_ATTRIBUTE_COUNT_LIMIT": "many",
    "OTEL_SPAN_LINK_COUNT_LIMIT": "-1",
    "OTEL_BSP_SCHEDULE_DELAY": "-5",
    "OTEL_BSP_MAX_EXPORT_BATCH_SIZE": "0",
    "OTEL_TRACES_SAMPLER_ARG": "nan",
    "OTEL_EXPORTER_OTLP_TIMEOUT": "10s",
    "OTEL_EXPORTER_OTLP_TRACES_COMPRESSION": "zstd",
    "OTEL_EXPORTER_OTLP_CERTIFICATE": "/",
}
UNUSUAL = {
    "OTEL_TRACES_SAMPLER": "TraceIdRatio",
    "OTEL_BSP_MAX_QUEUE_SIZE": "10",
    "OTEL_BSP_EXPORT_TIMEOUT": "0",
    "OTEL_EXPORTER_OTLP_TRACES_TIMEOUT": "0",
    "OTEL_EXPORTER_OTLP_COMPRESSION": "none",
    "OTEL_EXPORTER_OTLP_INSECURE": "false",
    "OTEL_EXPORTER_OTLP_TRACES_INSECURE": "",
    "OTEL_PROPAGATORS": "xray",
}


@pytest.mark.parametrize("kind", [HttpCollector, GrpcCollector])
def test_spans_arrive_in_spite_of_odd_values_and_the_unusable_ones_are_named(kind, monkeypatch):
    with kind() as collector:
        given = UNUSABLE | UNUSUAL | {ENDPOINT: collector.url, PROTOCOL: collector.protocol}
        for name, value in given.items():
            monkeypatch.setenv(name, value)
        with structlog.testing.capture_logs() as logged, telemetry("test", None):
            assert {name: os.environ[name] for name in given} == given
            (span := tracing.tracer.start("work", "server", None, {})).end()
        assert collector.wait_for("work", span.traceparent.split("-")[1])
    assert {each["event"] for each in logged} == {f"{name} is ignored" for name in UNUSABLE}


def test_a_missing_plug_in_of_the_sdk_only_switches_tracing_off(monkeypatch):
    with HttpCollector() as collector, structlog.testing.capture_logs() as logged:
        monkeypatch.setenv(ENDPOINT, collector.url)
        monkeypatch.setenv("OTEL_PYTHON_EXPORTER_OTLP_HTTP_CREDENTIAL_PROVIDER", "absent")
        with telemetry("test", None):
            assert tracing.tracer is None
    assert "absent" in logged[0]["error"]
