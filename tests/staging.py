"""Tools to stage races."""

import subprocess
import threading

import psycopg
from typer.testing import CliRunner

from treering.cli.main import app
from treering.client import lines
from treering.testing import eventually


class Gate:
    """Holds the thread that passes it until the test opens it."""

    def __init__(self):
        self._reached, self._opened = threading.Event(), threading.Event()

    def pass_through(self):
        self._reached.set()
        assert self._opened.wait(60)

    def wait_until_reached(self):
        assert self._reached.wait(30)

    def open(self):
        self._opened.set()


def wait_for_blocked_session(database_url, count=1):
    """Returns the application names of the sessions that wait for a lock."""
    blocked = """SELECT application_name FROM pg_stat_activity
        WHERE datname = current_database() AND wait_event_type = 'Lock'"""
    with psycopg.connect(database_url, autocommit=True) as connection:
        eventually(lambda: connection.execute(blocked).rowcount >= count)
        return [name for (name,) in connection.execute(blocked)]


def cut_all_connections(database_url):
    with psycopg.connect(database_url, autocommit=True) as connection:
        connection.execute("""SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
            WHERE datname = current_database() AND pid <> pg_backend_pid()""")


def subscription(client, name="contentGraph"):
    return next(each for each in client.subscriptions() if each.name == name)


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
    return bool(state.strip()) and not state.strip().startswith(b"Z")


def command_line(sandbox, *arguments):
    """What the `treering` command prints."""
    addresses = {
        "TREERING_COMMAND_ADDRESS": sandbox.command_service.address,
        "TREERING_WORKER_ADDRESS": sandbox.worker.address,
    }
    result = CliRunner().invoke(app, arguments, env=addresses, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def lasting_lines(monkeypatch):
    """The list of the lines that clients open, which then live as long as a test."""
    made, make = [], lines._Line
    monkeypatch.setattr(lines, "_LIFETIME_SECONDS", 60)
    monkeypatch.setattr(lines, "_SHARE_OF_TIMEOUT", 1)
    monkeypatch.setattr(lines, "_Line", lambda *given: made.append(make(*given)) or made[-1])
    return made
