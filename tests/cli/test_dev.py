"""`treering dev` and its private PostgreSQL."""

import json
import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from treering import Client, commands
from treering.testing import DevProcess, eventually, scratch_folder
from treering.testing.process import TREERING, free_port_pair

DEMO = Path(__file__).parents[2] / "examples/demo"


@pytest.fixture
def folder():
    with scratch_folder() as folder:
        yield folder


def is_listening(address):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(address.split(":")[1]))) == 0


@pytest.mark.slow
def test_it_starts_again_after_being_killed_and_stops_all_on_a_signal(folder, capfd):
    data = (
        folder / "a folder whose name is far too long for the path of a socket, with 'quotes' in it"
    )
    with DevProcess(DEMO / "treering.yaml", data) as dev:
        dev.run("send", DEMO / "site.jsonl").check_returncode()
        dev.process.kill()
        eventually(
            lambda: not (is_listening(dev.command_address) or is_listening(dev.worker_address))
        )
    with DevProcess(DEMO / "treering.yaml", data, log_level="info") as dev:
        assert dev.client.head() == 10
        dev.process.send_signal(signal.SIGINT)
        assert dev.process.wait(30) == 0
    assert not (data / "postgres/postmaster.pid").exists()
    assert not is_listening(dev.worker_address)
    logged = [json.loads(line) for line in capfd.readouterr().err.splitlines()]
    assert sorted(each["event"] for each in logged) == [
        "listening",
        "listening",
        "stopped",
        "stopped",
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("repository", "words"),
    [
        ("{nodeTyps: []}", "treering.yaml: repositories.default.nodeTyps: This key is unknown"),
        (
            "{commandHooks: {mine: 'broken:Hook'}}",
            "mine: Cannot import broken:Hook: NameError: name 'oops' is not defined",
        ),
    ],
)
def test_a_wrong_configuration_is_named_before_anything_is_created(folder, repository, words):
    (folder / "treering.yaml").write_text(f"repositories: {{default: {repository}}}")
    (folder / "broken.py").write_text("oops\n")
    done = subprocess.run(
        [*TREERING, "dev", "--data=data"], cwd=folder, capture_output=True, text=True, check=False
    )
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert words in done.stderr
    assert not (folder / "data").exists()


@pytest.mark.slow
def test_a_port_in_use_and_an_absent_database_are_named(folder):
    def refusal(*arguments):
        done = subprocess.run(
            [*TREERING, *arguments], cwd=DEMO, capture_output=True, text=True, check=False
        )
        assert (done.returncode, "Traceback" in done.stderr) == (1, False)
        return done.stderr

    url = f"--database-url=host={folder} password=secret"
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} cannot be used" in refusal("dev", f"--port={port}", url)
    message = refusal("command-service", "--listen=127.0.0.1:0", url)
    assert ("database cannot be reached" in message, "secret" in message) == (True, False)


@pytest.mark.slow
def test_a_closed_log_stops_no_subscription_but_a_lost_database_stops_all(folder):
    (folder / "failing.py").write_text(
        "import treering\n"
        "class Hook(treering.CatchUpHook):\n"
        "    def on_after_event(self, event, envelope): 1 / 0\n"
    )
    hooks = {"contentGraph": {"catchUpHooks": {"failing": "failing:Hook"}}}
    (folder / "treering.yaml").write_text(
        json.dumps({"repositories": {"default": {"projections": hooks}}})
    )
    port = free_port_pair()
    command = [*TREERING, "dev", "--data=made/for/it", f"--port={port}"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd=folder, umask=0o077, **pipes) as dev:
        try:
            assert any(line.startswith(b"ready") for line in dev.stdout)
            dev.stdout.close()
            with Client(f"127.0.0.1:{port}", f"127.0.0.1:{port + 1}") as client:
                client.wait_for(
                    client.send(commands.CreateRootWorkspace(workspace_name="a")).position
                )
            postmaster = (folder / "made/for/it/postgres/postmaster.pid").read_text().split()[0]
            os.kill(int(postmaster), signal.SIGINT)
            assert dev.wait(60) != 0
        finally:
            dev.terminate()
