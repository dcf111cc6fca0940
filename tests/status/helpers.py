import json
import os
import re
import shlex
from io import BytesIO, StringIO, TextIOWrapper
from types import SimpleNamespace
from unittest.mock import patch

from treering.cli import output
from treering.cli.main import app
from treering.testing import eventually


def run(sandbox, *arguments):
    environment = {
        "TREERING_COMMAND_ADDRESS": sandbox.command_service.address,
        "TREERING_WORKER_ADDRESS": sandbox.worker.address,
    }
    # Not the process's own streams, to which the services log.
    own = SimpleNamespace(stdout=TextIOWrapper(BytesIO()), stderr=StringIO())
    with patch.dict(os.environ, environment), patch.object(output, "sys", own):
        exit_code = app(arguments, standalone_mode=False) or 0
    printed = own.stdout.buffer.getvalue().decode()
    return SimpleNamespace(exit_code=exit_code, stdout=printed, stderr=own.stderr.getvalue())


def findings(sandbox):
    """By kind and subject. The exit status must agree with them."""
    done = run(sandbox, "status", "--json")
    status = json.loads(done.stdout)
    needs_attention = any(each["needsAttention"] for each in status["findings"])
    assert done.exit_code == status["needsAttention"] == needs_attention
    assert all(bool(x["remedy"]) == x["needsAttention"] for x in status["findings"])
    return {(each["kind"], each["subject"]): each for each in status["findings"]}


def alarms(sandbox):
    return {key: x for key, x in findings(sandbox).items() if x["needsAttention"]}


def await_alarms(sandbox, *expected):
    """Until there are exactly these."""
    return eventually(lambda: (now := alarms(sandbox)).keys() == set(expected) and [now])[0]


def follow(sandbox, finding, word):
    """Runs the command with this word in the finding's remedy, and returns what it prints."""
    (command,) = (x for x in re.findall("`treering (.*?)`", finding["remedy"]) if word in x)
    done = run(sandbox, *shlex.split(command))
    assert done.exit_code == 0, done.stderr
    return done.stdout
