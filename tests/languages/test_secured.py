"""The Node client and grpcurl, against services that demand TLS and a token."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.access.certificates import Authority
from tests.operations.services import ServiceProcess
from treering.testing.process import TREERING

NODE = Path(__file__).parents[2] / "examples/node"


@pytest.fixture
def environment(treering, tmp_path):
    """Starts both services, and gives the variables of a client."""
    config = {"repositories": {"default": {"nodeTypes": [str(NODE / "NodeTypes.yaml")]}}}
    (tmp_path / "treering.yaml").write_text(json.dumps(config))
    create = [*TREERING, "token", "create", "site", "--right=write", "--right=events"]
    token = subprocess.check_output(create, cwd=tmp_path, text=True).strip()
    authority = Authority(tmp_path)
    certificate, key = authority.issue("service")
    serving = {
        "TREERING_DATABASE_URL": treering.empty_database(),
        "TREERING_TOKENS_FILE": "tokens.yaml",
        "TREERING_TLS_CERT_FILE": certificate,
        "TREERING_TLS_KEY_FILE": key,
    }
    commands = ServiceProcess("command-service", tmp_path, serving)
    calling = {
        "TREERING_COMMAND_ADDRESS": commands.address,
        "TREERING_CA_FILE": str(authority.cert),
        "TREERING_TOKEN": token,
    }
    with commands, ServiceProcess("projection-worker", tmp_path, serving | calling) as worker:
        commands.wait_until_ready()
        worker.wait_until_ready()
        yield {"PATH": os.environ["PATH"], "TREERING_WORKER_ADDRESS": worker.address} | calling


def test_both_are_let_in_with_the_token_and_not_without(environment):
    def run(line):
        options = {"cwd": NODE, "env": environment, "capture_output": True, "text": True}
        return subprocess.run(["sh", "-c", line], **options)

    assert "UNAUTHENTICATED" in run("TREERING_TOKEN= node client.js").stderr
    done = run("node client.js")
    assert "flushed ferries at position 4" in done.stdout, done.stderr

    grpcurl = 'grpcurl -cacert "$TREERING_CA_FILE"'
    call = '"$TREERING_COMMAND_ADDRESS" treering.v1.EventService/GetHead'
    assert "Unauthenticated" in run(f"{grpcurl} {call}").stderr
    done = run(f'{grpcurl} -H "authorization: Bearer $TREERING_TOKEN" {call}')
    assert '"position": "5"' in done.stdout, done.stderr
