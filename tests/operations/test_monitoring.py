"""Both services as processes of their own, watched as an operator would."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import msgspec
import pytest

from tests import site as s
from tests.queue.receiver import Receiver
from tests.telemetry.collectors import (
    CALLERS_SPAN,
    GrpcCollector,
    HttpCollector,
    send,
    trace_id,
    traceparent,
)
from tests.telemetry.scraping import Scrape
from treering import Client
from treering.config.yaml_files import read_yaml
from treering.testing import eventually
from treering.testing.process import TREERING, free_port_pair

MONITORING = Path(__file__).parents[2] / "deploy/monitoring"


def promtool(*arguments, input=""):
    program = shutil.which("promtool") or shutil.which("promtool", path=Path(sys.executable).parent)
    assert program, "promtool is missing; run scripts/install-promtool."
    done = subprocess.run([program, *arguments], input=input, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


class Services(ExitStack):
    def __init__(self, folder, database_url, cache_url, environment):
        super().__init__()
        repository = {
            "nodeTypes": ["NodeTypes.yaml"],
            "dimensions": s.DIMENSIONS,
            "purgers": {"varnish": {"varnish": {"url": cache_url}, "repeatAfter": "1h"}},
        }
        (folder / "NodeTypes.yaml").write_bytes(msgspec.json.encode(s.NODE_TYPES))
        config = {"repositories": {"default": repository}}
        (folder / "treering.yaml").write_bytes(msgspec.json.encode(config))
        inherited = {name: x for name, x in os.environ.items() if not name.startswith("OTEL_")}
        self._environment = inherited | environment | {"TREERING_DATABASE_URL": database_url}
        self.folder, self.processes = folder, []

    def start(self, name, *options):
        """Returns its address."""
        process = subprocess.Popen(
            [*TREERING, name, "--listen=127.0.0.1:0", *options],
            cwd=self.folder,
            env=self._environment,
            stdout=subprocess.PIPE,
            stderr=self.enter_context((self.folder / f"{name}.log").open("w")),
            text=True,
        )
        self.processes.append(self.enter_context(process))
        self.callback(process.terminate)
        ready = process.stdout.readline()
        assert ready.startswith("ready"), (self.folder / f"{name}.log").read_text()
        return ready.split()[-1]

    def start_both(self, for_commands=(), for_worker=()):
        self.commands = self.start("command-service", *for_commands)
        worker = self.start("projection-worker", f"--command-address={self.commands}", *for_worker)
        self.client = self.enter_context(Client(self.commands, worker))
        self.client.send(s.ROOT, wait=True)
        eventually(lambda: all(x.status == "active" for x in self.client.subscriptions()))
        eventually(lambda: self.client.queue.summary().purgers[0].waiting == 0)


@pytest.fixture
def cache():
    with Receiver() as cache:
        yield cache


@pytest.mark.parametrize("kind", [HttpCollector, GrpcCollector])
def test_one_trace_leads_from_a_command_to_its_purge(kind, treering, tmp_path, cache):
    with kind() as collector:
        environment = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
            "OTEL_EXPORTER_OTLP_PROTOCOL": collector.protocol,
            # So that all spans are those which the shutdown sends.
            "OTEL_BSP_SCHEDULE_DELAY": "600000",
        }
        with Services(tmp_path, treering.empty_database(), cache.url, environment) as services:
            services.start_both()
            services.client.wait_for(send(services.commands, s.folder("a"), traceparent(1)))
            eventually(lambda: services.client.queue.summary().purgers[0].waiting == 0)
    assert [each.returncode for each in services.processes] == [0, 0]

    spans = {each.id: each for each in collector.spans if each.trace == trace_id(1)}
    header = next(x.headers["traceparent"] for x in cache.requests if trace_id(1) in str(x.headers))
    chain = [spans[header.split("-")[2]]]
    while chain[0].parent != CALLERS_SPAN:
        chain.insert(0, spans[chain[0].parent])
    assert [(each.service, each.name) for each in chain] == [
        ("treering-command-service", "treering.v1.CommandService/Send"),
        ("treering-projection-worker", "catch up contentGraph"),
        ("treering-projection-worker", "purge varnish"),
    ]


def test_a_collector_that_refuses_harms_neither_commands_nor_the_shutdown(
    treering, tmp_path, cache
):
    with Receiver() as collector:
        collector.answers += [(503, {})] * 1_000
        environment = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_BSP_SCHEDULE_DELAY": "9"}
        with Services(tmp_path, treering.empty_database(), cache.url, environment) as services:
            services.start_both()
            eventually(lambda: collector.requests)
            assert services.client.send(s.folder("a"), wait=True).position == 2
    assert [each.returncode for each in services.processes] == [0, 0]


def test_unasked_neither_library_is_loaded_and_no_trace_is_kept(treering, tmp_path, cache):
    environment = {"PYTHONPROFILEIMPORTTIME": "1", "OTEL_TRACES_EXPORTER": "otlp"}
    with Services(tmp_path, treering.empty_database(), cache.url, environment) as services:
        services.start_both()
        services.client.wait_for(send(services.commands, s.folder("a"), traceparent(1)))
        assert not any("traceparent" in x.metadata for _, x in services.client.events())
    assert cache.requests and not any("traceparent" in each.headers for each in cache.requests)
    for name in ("command-service", "projection-worker"):
        imports = (tmp_path / f"{name}.log").read_text()
        assert "treering.telemetry.switch" in imports
        assert "opentelemetry" not in imports and "prometheus_client" not in imports


def test_each_service_serves_its_own_metrics_as_prometheus_wants_them(treering, tmp_path, cache):
    port = free_port_pair()
    with Services(tmp_path, treering.empty_database(), cache.url, {}) as services:
        services.start_both(*([f"--metrics-listen=127.0.0.1:{port + x}"] for x in (0, 1)))
        eventually(lambda: Scrape(port)("log_position") == 1)
        eventually(lambda: Scrape(port + 1)("subscription_position") == 1)
        commands, worker = Scrape(port), Scrape(port + 1)
    assert "treering_subscription" not in commands.text and "treering_write" not in worker.text
    for each in (commands, worker):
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
