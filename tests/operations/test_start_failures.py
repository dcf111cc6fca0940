"""A start that cannot succeed says why in one line, and fails."""

import json
import os
import socket
import subprocess
import sys

import pytest

from treering.testing.process import TREERING, free_port_pair

HOOKS = """
import threading, treering

threading.Thread(target=threading.Event().wait).start()

class Odd(treering.CatchUpHook):
    @property
    def version(self):
        raise BaseException("two\\nlines")

    tables = "CREATE TABLE odd ()"
"""


@pytest.fixture
def refusal(tmp_path, treering):
    (tmp_path / "treering.yaml").write_text("repositories: {default: {}}")
    given = {"TREERING_DATABASE_URL": treering.empty_database(), "TREERING_LOG_LEVEL": "ERROR"}

    def run(*arguments):
        options = {"cwd": tmp_path, "env": os.environ | given, "text": True, "timeout": 120}
        done = subprocess.run([*TREERING, *arguments], capture_output=True, **options)
        assert (done.returncode, done.stdout) == (1, "")
        return done.stderr.splitlines()

    return run


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("--listen=127.0.0.1:{taken}", "Address already in use"),
        ("--listen=7410", "--listen must be HOST:PORT"),
        ("--health-listen=127.0.0.1:{wrapping}", "--health-listen must be HOST:PORT"),
        ("--metrics-listen=127.0.0.1:{taken}", "Metrics cannot be served"),
        ("--command-address=", "--command-address is empty"),
        ("--database-url=\n", "The database URL is blank"),
    ],
)
def test_a_wrong_option(refusal, option, words):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        usual = ["--listen=127.0.0.1:0", f"--command-address=127.0.0.1:{port}"]
        given = option.format(taken=port, wrapping=port + 65_536)
        (line,) = refusal("projection-worker", *usual, given)
    assert words in line


def test_whatever_users_code_raises_even_with_a_thread_of_its_own(refusal, tmp_path):
    (tmp_path / "odd.py").write_text(HOOKS)
    projections = {"contentGraph": {"catchUpHooks": {"odd": "odd:Odd"}}}
    document = {"repositories": {"default": {"projections": projections}}}
    (tmp_path / "treering.yaml").write_text(json.dumps(document))
    port = free_port_pair()
    (line,) = refusal("dev", f"--port={port}")
    assert "two lines" in line
    assert "odd.py, line 9" in line
    worker = ["projection-worker", "--listen=127.0.0.1:0", f"--command-address=127.0.0.1:{port}"]
    assert "Traceback (most recent call last):" in refusal(*worker, "--log-level=debug")


def test_the_test_kit_names_a_server_that_it_cannot_use(tmp_path):
    (tmp_path / "test_mine.py").write_text("def test_it(treering): treering()")
    environment = os.environ | {"TREERING_TEST_DATABASE_URL": f"host={tmp_path} password=hush"}
    done = subprocess.run(
        [sys.executable, "-m", "pytest"], cwd=tmp_path, env=environment, capture_output=True
    )
    assert done.returncode == 1
    assert b"The server in TREERING_TEST_DATABASE_URL cannot be reached" in done.stdout
    assert (b"hush" in done.stdout, b"psycopg" in done.stdout) == (False, False)
