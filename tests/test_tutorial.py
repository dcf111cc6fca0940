"""Follows docs/tutorial.md: writes its files, types its commands, and expects its output."""

import os
import re
import subprocess
import sys
from pathlib import Path

import psycopg
import pytest

from tests.manual import snippets
from treering.testing import DevProcess

PAGE = "docs/tutorial.md"


def type_in(block, folder, environment):
    """The lines that the block shows appear in that order, with anything for `…`."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for step in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
        command, shown = re.match(r"(.*<<'END'\n(?s:.*?)END|.*)\n((?s:.*))", step).groups()
        done = subprocess.run(
            command,
            shell=True,
            cwd=folder,
            env=environment | {"PATH": path},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        printed = done.stdout
        assert done.returncode == int("Needs attention:" in shown), printed
        lines = iter(printed.splitlines())
        for line in shown.splitlines():
            pattern = ".*".join(map(re.escape, line.split("…")))
            assert any(re.fullmatch(pattern, each) for each in lines), (line, printed)


@pytest.mark.slow
def test_the_tutorial(treering, treering_postgres, tmp_path):
    *modules, correction = snippets(PAGE, "python")
    for text in snippets(PAGE, "yaml") + modules:
        (tmp_path / text.split()[1]).write_text(text)
    testing, running, breaking, mending = snippets(PAGE, "console")
    config, url = tmp_path / "treering.yaml", treering.empty_database()

    type_in(testing, tmp_path, os.environ | {"TREERING_TEST_DATABASE_URL": treering_postgres})
    with DevProcess(config, database_url=url) as dev:
        type_in(running + breaking, tmp_path, dev.environment)
    hook = tmp_path / "titles.py"
    hook.write_text(re.sub(r" +if .*\n", correction, hook.read_text()))
    with DevProcess(config, database_url=url) as dev:
        type_in(mending, tmp_path, dev.environment)

    with psycopg.connect(url) as connection:
        rows = connection.execute("TABLE treering_default_contentgraph.former_titles").fetchall()
    assert rows == [("first", "Hello")]
