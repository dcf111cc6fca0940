"""`treering dev` starts again on the same data, whatever was killed and whenever."""

import os
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg
import pytest

from treering import Client, commands
from treering._server.postgres.private import find_programs, is_running, private_postgres
from treering.testing import eventually, scratch_folder
from treering.testing.process import TREERING, free_port_pair

CONFIG = Path(__file__).parents[2] / "examples/demo/treering.yaml"


@pytest.fixture
def data():
    with scratch_folder() as folder:
        yield folder
        # Stops a server that a failed test has left behind.
        if is_running(folder):
            with private_postgres(folder):
                pass


@pytest.fixture
def port():
    return free_port_pair()


@contextmanager
def dev(data, port):
    """In a session of its own, so that its process group is it and its services."""
    command = [*TREERING, "dev", f"--config={CONFIG}", f"--data={data}", f"--port={port}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def client_of(process, port):
    assert process.stdout.readline().startswith(b"ready")
    with Client(f"127.0.0.1:{port}", f"127.0.0.1:{port + 1}") as client:
        yield client


def add_workspace(client, name):
    """Returns the names of all."""
    client.send(commands.CreateRootWorkspace(workspace_name=name))
    return {each.name for each in client.graph.find_workspaces()}


def lock_file(data):
    return data / "postgres/postmaster.pid"


def postmaster(data):
    return int(lock_file(data).read_text().split()[0])


def socket_folder(data):
    return Path(lock_file(data).read_text().splitlines()[4])


def kill_postmaster(data):
    os.kill(postmaster(data), signal.SIGKILL)
    eventually(lambda: not is_running(data))


@pytest.mark.parametrize("victims", ["dev", "dev and services", "dev, services and database"])
def test_it_starts_again_at_once_with_all_that_was_acknowledged(data, port, victims):
    with dev(data, port) as process, client_of(process, port) as client:
        add_workspace(client, "before")
        sockets = socket_folder(data)
        (os.kill if victims == "dev" else os.killpg)(process.pid, signal.SIGKILL)
        if "database" in victims:
            os.kill(postmaster(data), signal.SIGKILL)
    with dev(data, port) as process, client_of(process, port) as client:
        assert add_workspace(client, "after") == {"live", "before", "after"}
    assert process.returncode == 0
    assert not lock_file(data).exists()
    assert not sockets.exists()


def test_it_starts_again_after_a_kill_while_the_database_was_being_made(data, port, monkeypatch):
    """An `initdb` that outlives its parent must not write into the next one's folder."""
    programs = data / "bin"
    programs.mkdir()
    (programs / "pg_ctl").symlink_to(find_programs() / "pg_ctl")
    (marks := data / "marks").mkdir()
    marks.chmod(0o777)
    (programs / "initdb").write_text(
        f"""#!/bin/sh
        mkdir {marks}/running || touch {marks}/overlapped
        # The first is slow, and ends early only if a second comes to share its folder.
        if mkdir {marks}/first; then
            for _ in $(seq 150); do [ -e {marks}/overlapped ] || sleep 0.1; done
        fi
        {find_programs()}/initdb "$@" >/dev/null
        rmdir {marks}/running
        """
    )
    (programs / "initdb").chmod(0o755)
    monkeypatch.setenv("TREERING_POSTGRES_BIN", str(programs))
    with dev(data, port) as process:
        eventually((marks / "first").exists, 60)
        process.kill()
    assert use(data) == [(1,)]
    assert not (marks / "overlapped").exists()


def test_a_server_that_was_left_shutting_down_is_waited_for(data, background):
    with private_postgres(data) as url:
        with psycopg.connect(url):
            # A smart shutdown lasts while a client stays.
            os.kill(postmaster(data), signal.SIGTERM)
            eventually(lambda: "stopping" in lock_file(data).read_text())
            next_user = background(use, data)
            with suppress(TimeoutError):
                next_user.exception(timeout=2)
        assert next_user.result(60) == [(1,)]


def test_a_backend_that_outlives_its_server_is_waited_for(data, background):
    with private_postgres(data) as url, psycopg.connect(url, autocommit=True) as connection:
        backend = connection.info.backend_pid
        os.kill(backend, signal.SIGSTOP)
        try:
            kill_postmaster(data)
            next_user = background(use, data)
            eventually(lambda: "still in use" in (data / "postgres/server.log").read_text())
        finally:
            os.kill(backend, signal.SIGCONT)
        assert next_user.result(60) == [(1,)]


def test_the_dead_servers_process_id_may_have_gone_to_another_program(data):
    """As is usual when a container starts again."""
    with private_postgres(data):
        kill_postmaster(data)
        owner = lock_file(data).stat().st_uid
        with subprocess.Popen(["sleep", "120"], user=owner) as stranger:
            try:
                _, rest = lock_file(data).read_text().split("\n", 1)
                lock_file(data).write_text(f"{stranger.pid}\n{rest}")
                assert use(data) == [(1,)]
                assert stranger.poll() is None
            finally:
                stranger.kill()


def use(data):
    with private_postgres(data) as url, psycopg.connect(url) as connection:
        return connection.execute("SELECT 1").fetchall()
