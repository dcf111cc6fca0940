"""The command line and the client load only what they use."""

import os
import re
import subprocess
import sys

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from tests import site as s
from treering.cli.main import app
from treering.cli.subcommands import SECTIONS

LIBRARIES = {"greenlet", "httpx", "jsonschema", "lark", "psycopg", "rich", "ruamel", "structlog"}
PACKAGES = ("command_service", "projection_worker", "treering._server", "treering.flows")
CORE_SERVICES = {"command", "event", "query", "read", "subscription", "url"}


def loaded_by(code, *arguments, **environment):
    tell = "import atexit, sys; atexit.register(lambda: print('loaded:', *sys.modules))"
    command = [sys.executable, "-c", f"{tell}\n{code}", *arguments]
    printed = subprocess.check_output(command, text=True, env=os.environ | environment)
    return set(printed.rpartition("loaded:")[2].split())


def loaded_by_treering(*arguments, **environment):
    return loaded_by("from treering.cli.main import main; main()", *arguments, **environment)


def beyond_the_core(modules):
    services = set(re.findall(r"treering\.v1\.(\w+)_service_pb2", " ".join(modules)))
    packages = {each for each in modules if each.startswith(PACKAGES)}
    return modules & LIBRARIES | packages | services - CORE_SERVICES


def test_the_help_loads_no_subcommand():
    modules = loaded_by_treering("--help")
    assert not modules & {*LIBRARIES, "grpc", "msgspec", "asyncio"}
    own = {each.removeprefix("treering.") for each in modules if each.startswith("treering.")}
    assert own == {"_lazy", "cli", "cli.main", "cli.subcommands"}


def test_a_new_client_has_loaded_no_feature():
    assert beyond_the_core(loaded_by("from treering import Client; Client()")) == set()


@pytest.mark.slow
def test_a_simple_read_loads_no_feature(site):
    site.send(s.folder("a"))
    addresses = {
        "TREERING_COMMAND_ADDRESS": site.command_service.address,
        "TREERING_WORKER_ADDRESS": site.worker.address,
    }
    for read in ["query FindNodeById a", "tree", "history a", "workspace list"]:
        modules = loaded_by_treering(*read.split(), **addresses)
        assert beyond_the_core(modules) == set(), read


def test_the_list_tells_what_each_subcommand_tells_of_itself():
    group, listed = get_command(app), CliRunner().invoke(app, []).output
    for commands in SECTIONS.values():
        for name, (_, summary) in commands.items():
            assert group.get_command(None, name).help.split("\n\n")[0] == summary
            assert f"{name} {summary}" in " ".join(listed.split())
