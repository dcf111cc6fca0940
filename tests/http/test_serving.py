"""The HTTP port in a running service: metrics, traces, cancelling, TLS and the way out."""

import shutil
import ssl
import subprocess
import sys

import httpx
import pytest

from tests import site as s
from tests.access.certificates import Authority
from tests.http.calling import FIND, Port, edit, node
from tests.operations.services import ServiceProcess, free_port
from tests.service_process import PATIENCE, write_configuration
from tests.telemetry.collectors import CALLERS_SPAN, trace_id, traceparent
from tests.telemetry.scraping import scrape
from tests.telemetry.test_tracing import CATCH_UP, SEND, collector
from treering.testing import eventually

__all__ = ["collector", "scrape"]
pytestmark = pytest.mark.slow

HEAD = "EventService/GetHead"


def test_calls_are_counted_and_a_caller_who_leaves_cancels_them(scrape, start):
    site = start(http=True)
    worker, flushes = Port(site.worker.url), "FlushService/StreamFlushes"

    def counted():
        now = scrape()
        kinds = (
            (FIND, "OK"),
            (FIND, "INVALID_ARGUMENT"),
            (FIND, "CANCELLED"),
            (flushes, "CANCELLED"),
        )
        counts = [now("rpcs_total", method=method, code=code) for method, code in kinds]
        return [each or 0 for each in (*counts, now("rpc_duration_seconds_count", method=FIND))]

    before = counted()
    worker.get(FIND, node("root"))
    worker.post(FIND, content="{")
    with worker.stream(flushes, {"follow": True}) as responses:
        next(responses)
    with pytest.raises(httpx.ReadTimeout):
        worker.http.post(f"treering.v1.{FIND}", json=node("root", minPosition=99), timeout=0.5)
    eventually(lambda: [x - y for x, y in zip(counted(), before, strict=True)] == [1, 1, 1, 1, 3])


def test_a_write_joins_its_callers_trace(collector, start):
    site = start(http=True)
    site.send(s.page("a"))
    commands = Port(site.command_service.url)
    commands.post("CommandService/Send", edit("a", title="A"), traceparent=traceparent(7))
    command, catch_up = (collector.wait_for(name, trace_id(7)) for name in (SEND, CATCH_UP))
    assert (command.parent, catch_up.parent) == (CALLERS_SPAN, command.id)


def test_mutual_tls_is_renewed_and_a_stopping_service_drains(treering, tmp_path):
    old, new = Authority(tmp_path, "old"), Authority(tmp_path, "new")
    files = {name: tmp_path / f"in-use-{name}" for name in ("CERT", "KEY", "CLIENT_CA")}

    def install(authority):
        sources = *authority.issue("service"), authority.cert
        for source, target in zip(sources, files.values(), strict=True):
            shutil.copy(source, target)

    def caller(trusted, issuer):
        context = ssl.create_default_context(cafile=trusted.cert)
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if issuer:
            context.load_cert_chain(*issuer.issue("caller"))
        return Port(f"https://localhost:{port}", verify=context)

    def is_let_in(trusted, issuer):
        try:
            return caller(trusted, issuer).get(HEAD).is_success
        except httpx.TransportError:
            return False

    install(old)
    write_configuration(tmp_path, {})
    environment = {f"TREERING_TLS_{name}_FILE": path for name, path in files.items()} | {
        "TREERING_DATABASE_URL": treering.empty_database(),
        "TREERING_HTTP_LISTEN": f"localhost:{(port := free_port())}",
        "TREERING_HTTP_ALLOW_ORIGIN": "https://a.example, https://b.example",
    }
    with ServiceProcess("command-service", tmp_path, environment, "--drain-seconds=600") as service:
        service.wait_until_ready()
        assert [is_let_in(old, each) for each in (old, new, None)] == [True, False, False]
        install(new)
        assert [is_let_in(new, new), is_let_in(new, old), is_let_in(old, old)] == [
            True,
            False,
            False,
        ]
        files["KEY"].write_text("Half written")
        commands = caller(new, new)
        assert commands.get(HEAD, origin="https://b.example").is_success
        assert commands.http.get("health").status_code == 200

        with commands.stream("EventService/StreamEvents", {}) as responses:
            next(responses)
            service.process.terminate()
            eventually(lambda: service.health() == "NOT_SERVING")
            assert commands.http.get("health").status_code == 503
            assert is_let_in(new, new)
            # The second signal ends the draining.
            service.process.terminate()
            assert list(responses)[-1]["error"]["code"] == "unavailable"
        assert service.process.wait(PATIENCE) == 0
        assert "Traceback" not in service.output
        assert f"HTTP at localhost:{port}" in service.output.splitlines()


def test_nothing_of_it_is_imported_or_listening_unless_asked(treering_postgres):
    program = """
import sys
from treering.testing import Sandboxes
with Sandboxes(sys.argv[1]) as sandboxes:
    site = sandboxes()
    loaded = {"connectrpc", "uvicorn", "treering._server.rpc.http"} & sys.modules.keys()
    print(site.command_service.url, site.worker.url, loaded, file=sys.stderr)
"""
    done = subprocess.run([sys.executable, "-c", program, treering_postgres], capture_output=True)
    assert done.stderr.splitlines()[-1] == b"None None set()"
