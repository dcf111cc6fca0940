"""A project whose own modules have the names of Treering's services."""

import os
import subprocess
import sys

import pytest

from tests import site as s
from treering.testing import DevProcess, eventually

FILES = {
    "command_service.py": """
from treering import CommandHook, CommandRefused

service = log = "the project's"

class Refuser(CommandHook):
    def on_before_handle(self, command):
        raise CommandRefused(service)
""",
    "projection_worker.py": """
from pathlib import Path

def note(message):
    Path(__file__).with_name("noted").write_text(message.event)
""",
    "treering.yaml": """
pythonPath: [.]
repositories:
  default:
    commandHooks: {refuser: {class: "command_service:Refuser"}}
    subscribers: {notes: {callback: "projection_worker:note", events: {shop: [sold]}}}
""",
    "test_it.py": """
from pathlib import Path

import pytest

import command_service
from treering import CommandRefused, commands

def test_it(treering):
    site = treering("treering.yaml")
    with pytest.raises(CommandRefused, match="the project's"):
        site.send(commands.CreateRootWorkspace(workspace_name="other"))
    site.client.queue.trigger("shop", "sold")
    site.wait_for_subscribers()
    assert Path("noted").read_text() == "sold"
    assert command_service.service == command_service.log == "the project's"
""",
}


@pytest.fixture
def project(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    return tmp_path


def run_pytest(project, server_url):
    return subprocess.run(
        [sys.executable, "-m", "pytest"],
        cwd=project,
        env=os.environ | {"TREERING_TEST_DATABASE_URL": server_url},
        capture_output=True,
        text=True,
    )


def test_the_fixtures_work(project, treering_postgres):
    ran = run_pytest(project, treering_postgres)
    assert "1 passed" in ran.stdout, ran.stdout + ran.stderr


def test_dev_works(project, treering):
    with DevProcess(project / "treering.yaml", database_url=treering.empty_database()) as dev:
        (refusal,) = dev.client.send_all([s.ROOT])
        assert "the project's" in str(refusal)
        dev.client.queue.trigger("shop", "sold")
        eventually((project / "noted").exists)


def test_a_module_that_both_have_is_named(project, treering_postgres):
    (project / "projection_worker").mkdir()
    for name in ("__init__.py", "service.py"):
        (project / "projection_worker" / name).touch()
    assert (
        "have a module projection_worker.service" in run_pytest(project, treering_postgres).stdout
    )
