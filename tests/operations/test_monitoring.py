"""Both services as processes of their own, watched as an operator would."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests import site as s
from tests.operations.installation import Installation
from tests.queue.receiver import Receiver
from tests.service_process import PATIENCE
from tests.telemetry.collectors import (
    CALLERS_SPAN,
    GrpcCollector,
    HttpCollector,
    send,
    trace_id,
    traceparent,
)
from tests.telemetry.scraping import Scrape
from treering._wire.yaml_files import read_yaml
from treering.testing import eventually

MONITORING = Path(__file__).parents[2] / "deploy/monitoring"


def promtool(*arguments, input=""):
    program = shutil.which("promtool") or shutil.which("promtool", path=Path(sys.executable).parent)
    assert program, "promtool is missing; run scripts/install-promtool."
    done = subprocess.run([program, *arguments], input=input, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture
def cache():
    with Receiver() as cache:
        yield cache


@pytest.fixture
def install(treering, tmp_path, cache):
    """Starts both services with these variables, and waits until the root has been purged."""
    purgers = {"varnish": {"varnish": {"url": cache.url}, "repeatAfter": "1h"}}
    with Installation(tmp_path, treering.empty_database(), purgers=purgers) as installation:

        def install(**variables):
            installation.environment = variables
            client = installation.start()
            client.send(s.ROOT, wait=True)
            wait_until_purged(client)
            return client, installation.commands[0], installation.workers[0]

        yield install


def wait_until_purged(client):
    eventually(lambda: client.queue.summary().purgers[0].waiting == 0, PATIENCE)


@pytest.mark.parametrize("kind", [HttpCollector, GrpcCollector])
def test_one_trace_leads_from_a_command_to_its_purge(kind, install, cache):
    with kind() as collector:
        client, commands, worker = install(
            OTEL_EXPORTER_OTLP_ENDPOINT=collector.url,
            OTEL_EXPORTER_OTLP_PROTOCOL=collector.protocol,
            # So that all spans are those which the shutdown sends.
            OTEL_BSP_SCHEDULE_DELAY="600000",
        )
        client.wait_for(send(commands.address, s.folder("a"), traceparent(1)))
        wait_until_purged(client)
        worker.stop()
        commands.stop()

    spans = {each.id: each for each in collector.spans if each.trace == trace_id(1)}
    header = next(x.headers["traceparent"] for x in cache.requests if trace_id(1) in str(x.headers))
    chain = [spans[header.split("-")[2]]]
    while chain[0].parent != CALLERS_SPAN:
        chain.insert(0, spans[chain[0].parent])
    # Both flush, and either may be first.
    assert chain[1].name in ("catch up contentGraph", "catch up urls")
    assert [(each.service, each.name) for each in chain] == [
        ("treering-command-service", "treering.v1.CommandService/Send"),
        ("treering-projection-worker", chain[1].name),
        ("treering-projection-worker", "purge varnish"),
    ]


def test_a_collector_that_refuses_harms_neither_commands_nor_the_shutdown(install):
    with Receiver() as collector:
        collector.answers += [(503, {})] * 1_000
        client, commands, worker = install(
            OTEL_EXPORTER_OTLP_ENDPOINT=collector.url, OTEL_BSP_SCHEDULE_DELAY="9"
        )
        eventually(lambda: collector.requests)
        assert client.send(s.folder("a"), wait=True).position == 2
        worker.stop()
        commands.stop()


def test_unasked_neither_library_is_loaded_and_no_trace_is_kept(install, cache):
    client, commands, worker = install(PYTHONPROFILEIMPORTTIME="1", OTEL_TRACES_EXPORTER="otlp")
    client.wait_for(send(commands.address, s.folder("a"), traceparent(1)))
    wait_until_purged(client)
    assert not any("traceparent" in x.metadata for _, x in client.events())
    assert cache.requests and not any("traceparent" in each.headers for each in cache.requests)
    for imports in (commands.output, worker.output):
        assert "treering._server.telemetry.switch" in imports
        assert "opentelemetry" not in imports and "prometheus_client" not in imports


def test_each_service_serves_its_own_metrics_as_prometheus_wants_them(install):
    def scrape(replica, until):
        (line,) = (x for x in replica.output.splitlines() if "serving metrics" in x)
        port = json.loads(line)["address"].rpartition(":")[2]
        return eventually(lambda: (now := Scrape(port))(until) == 1 and now)

    _, commands, worker = install(TREERING_METRICS_LISTEN="127.0.0.1:0")
    of_commands = scrape(commands, until="log_position")
    of_worker = scrape(worker, until="command_service_up")
    assert not of_commands.all("subscription_position") + of_worker.all("write_requests_total")
    for each in (of_commands, of_worker):
        promtool("check", "metrics", input=each.text)


def test_the_alerts_are_valid_and_each_is_tested():
    promtool("check", "rules", "--lint-fatal", MONITORING / "alerts.yaml")
    promtool("test", "rules", MONITORING / "alerts.test.yaml")
    groups = read_yaml(MONITORING / "alerts.yaml")["groups"]
    checks = [
        x for y in read_yaml(MONITORING / "alerts.test.yaml")["tests"] for x in y["alert_rule_test"]
    ]
    assert {(x["alertname"], bool(x["exp_alerts"])) for x in checks} == {
        (rule["alert"], fires) for x in groups for rule in x["rules"] for fires in (False, True)
    }
