"""Both services as processes, with mutual TLS and tokens."""

import json
import os
import subprocess
from types import SimpleNamespace

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from tests.access.certificates import Authority
from tests.operations.services import ServiceProcess
from treering.client import Client, ClientTls, Credentials
from treering.errors import ServiceUnavailable, Unauthenticated
from treering.model.commands import CreateRootWorkspace
from treering.testing import Sandboxes, eventually
from treering.testing.process import TREERING

PASSWORD = "a password of the database"
CODE = """
import os
from treering.hooks import CommandHook
from treering.model.commands import CreateRootWorkspace

def on_ping(message, context):
    context.client.send(CreateRootWorkspace(workspace_name="from-callback"), wait=True)

class Careless(CommandHook):
    def on_before_handle(self, command):
        if command.workspace_name == "careless":
            url = os.environ["TREERING_DATABASE_URL"]
            raise RuntimeError(f"{url} {url.split('password=')[1]} https://me:hunter2@example.com")
        return command
"""
CONFIG = {
    "commandHooks": {"careless": {"class": "site_code:Careless"}},
    "subscribers": {"pong": {"callback": "site_code:on_ping", "events": {"test": ["ping"]}}},
}


def run(folder, *arguments, **environment):
    environment = os.environ | {key: str(value) for key, value in environment.items()}
    return subprocess.run(
        [*TREERING, *arguments], cwd=folder, env=environment, capture_output=True, text=True
    )


@pytest.fixture(scope="module")
def secured(treering_postgres, tmp_path_factory):
    folder = tmp_path_factory.mktemp("secured")
    (folder / "treering.yaml").write_text(json.dumps({"repositories": {"default": CONFIG}}))
    (folder / "site_code.py").write_text(CODE)
    rights = ["--right=events", "--right=write", "--names-authors"]
    (folder / "worker.token").write_text(run(folder, "token", "create", "worker", *rights).stdout)
    token = run(folder, "token", "create", "operator", "--right=admin").stdout.strip()
    authority = Authority(folder)
    cert, key = authority.issue("service")
    tls = ClientTls(authority.cert, *authority.issue("client"))
    as_client = {
        "TREERING_CA_FILE": tls.ca_file,
        "TREERING_CLIENT_CERT_FILE": tls.cert_file,
        "TREERING_CLIENT_KEY_FILE": tls.key_file,
    }
    with Sandboxes(treering_postgres) as sandboxes:
        url = sandboxes.empty_database()
        url = make_conninfo(url, password=conninfo_to_dict(url).get("password", PASSWORD))
        shared = {
            "TREERING_DATABASE_URL": url,
            "TREERING_TOKENS_FILE": "tokens.yaml",
            "TREERING_TLS_CERT_FILE": cert,
            "TREERING_TLS_KEY_FILE": key,
            "TREERING_TLS_CLIENT_CA_FILE": authority.cert,
            "TREERING_LOG_LEVEL": "debug",
        }
        commands = ServiceProcess("command-service", folder, shared)
        as_client["TREERING_COMMAND_ADDRESS"] = commands.address
        own = shared | as_client | {"TREERING_TOKEN_FILE": "worker.token"}
        with commands, ServiceProcess("projection-worker", folder, own) as worker:
            commands.wait_until_ready()
            worker.wait_until_ready()
            as_client |= {"TREERING_WORKER_ADDRESS": worker.address, "TREERING_TOKEN": token}

            def connect(token=token, tls=tls):
                credentials = Credentials(token, tls=tls)
                return Client(
                    commands.address, worker.address, credentials=credentials, retry_seconds=0
                )

            yield SimpleNamespace(**locals())


def test_client_worker_callback_and_command_line_work_with_mutual_tls_and_tokens(secured):
    with secured.connect() as client:
        client.send(CreateRootWorkspace(workspace_name="first"), wait=True)
        client.queue.trigger("test", "ping")
        eventually(lambda: client.queue.summary().subscribers[0].done, 60)
        authors = {x.workspace_name: y.author for x, y in client.events()}
    assert (authors["first"], authors["from-callback"]) == ("operator", "pong")
    assert "from-callback" in run(secured.folder, "workspace", "list", **secured.as_client).stdout


def test_a_connection_needs_tls_and_a_certificate_from_the_authority(secured):
    other = Authority(secured.folder, "other")
    ours = secured.tls
    for tls in (
        None,
        ClientTls(ours.ca_file),
        ClientTls(ours.ca_file, *other.issue("stranger")),
        ClientTls(other.cert, ours.cert_file, ours.key_file),
    ):
        with secured.connect(tls=tls) as client:
            for call in (client.head, client.subscriptions):
                with pytest.raises(ServiceUnavailable):
                    call()
    with secured.connect(token="") as client, pytest.raises(Unauthenticated):
        client.head()


def test_a_renewed_certificate_is_used_without_a_restart(secured):
    successor = Authority(secured.folder, "successor")
    trusting = ClientTls(successor.cert, secured.tls.cert_file, secured.tls.key_file)
    try:
        successor.issue("service")
        with secured.connect(tls=trusting) as client:
            assert client.command_service_processes()[0].address.startswith("127.0.0.1:")
    finally:
        secured.authority.issue("service")


def test_no_secret_reaches_a_log_or_an_error(secured):
    wrong = "a-token-that-nobody-knows"
    with secured.connect(token=wrong) as client, pytest.raises(Unauthenticated) as unknown:
        client.head()
    with secured.connect() as client, pytest.raises(Exception, match="careless") as careless:
        client.send(CreateRootWorkspace(workspace_name="careless"))
    logs = secured.commands.log.read_text() + secured.worker.log.read_text()
    assert "RuntimeError" in logs
    password = conninfo_to_dict(secured.url)["password"]
    of_worker = (secured.folder / "worker.token").read_text().strip()
    for secret in (wrong, secured.token, of_worker, password, "hunter2"):
        assert secret not in f"{logs} {unknown.value} {careless.value}"


def test_without_its_database_a_service_is_alive_but_not_ready(secured, treering_postgres):
    name, services = conninfo_to_dict(secured.url)["dbname"], (secured.commands, secured.worker)
    with psycopg.connect(treering_postgres, autocommit=True) as connection:
        connection.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        try:
            connection.execute(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s", [name]
            )
            eventually(lambda: all(each.health() == "NOT_SERVING" for each in services))
            assert [each.health("liveness") for each in services] == ["SERVING", "SERVING"]
        finally:
            connection.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    eventually(lambda: all(each.health() == "SERVING" for each in services))


def test_dev_refuses_tls_at_only_one_end(tmp_path):
    result = run(tmp_path, "dev", "--database-url=malformed", TREERING_TLS="1")
    assert result.returncode == 1 and "only one end" in result.stderr


def greet(message, context):
    context.client.send(CreateRootWorkspace(workspace_name="greeted"))


def test_in_the_test_kit_a_callback_has_the_workers_token(start):
    callback = "tests.operations.test_secured_services:greet"
    site = start(tokens={}, subscribers={"host": {"callback": callback, "events": {"a": ["b"]}}})
    site.client.queue.trigger("a", "b")
    eventually(lambda: list(site.client.events())[-1][1].author == "host", 90)


@pytest.mark.parametrize("kind", ["command-service", "projection-worker"])
def test_without_tokens_a_service_refuses_to_listen_beyond_loopback(kind, tmp_path):
    # Were it to go on, this URL would stop it before it listens.
    options = ["--listen=0.0.0.0:0", "--database-url=malformed"]
    result = run(tmp_path, kind, *options, TREERING_COMMAND_ADDRESS=f"unix:{tmp_path}/nobody")
    assert result.returncode == 1 and "--allow-anonymous" in result.stderr
