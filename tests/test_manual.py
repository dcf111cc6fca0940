"""The manual's examples run, and its links lead somewhere."""

import re
import subprocess
import sys

import pytest

from tests import site as s
from tests.manual import ROOT, snippets
from treering.testing import DevProcess

DEMO = ROOT / "examples/demo"
AT_THE_TOP = [ROOT / name for name in ("README.md", "CONTRIBUTING.md", "CHANGELOG.md")]
PAGES = sorted([*AT_THE_TOP, *ROOT.glob("docs/*.md")])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in headings]


def test_the_readmes_table_has_every_page():
    listed = re.findall(r"^\| \[.*?\]\((.*?)\)", (ROOT / "README.md").read_text(), re.MULTILINE)
    assert sorted(ROOT / each for each in [*listed, "README.md"]) == PAGES


def test_the_readmes_hook_is_the_demos():
    assert snippets("README.md")[0] == "# hooks.py\n" + (DEMO / "hooks.py").read_text()


def test_the_model_test_for_contributors_passes(site):
    names = {}
    exec(snippets("CONTRIBUTING.md")[0], names)
    names["test_an_edit_can_be_read"](site)


@pytest.mark.slow
def test_the_client_examples_run_on_the_demo_site(treering):
    with DevProcess(DEMO / "treering.yaml", database_url=treering.empty_database()) as dev:
        for file in ("site.jsonl", "edit.jsonl"):
            dev.run("send", DEMO / file).check_returncode()
        code = snippets("docs/commands.md")[0] + snippets("docs/queries.md")[0]
        printed = subprocess.check_output(
            [sys.executable, "-c", code], env=dev.environment, text=True
        )
        names = {"client": dev.client}
        exec(snippets("docs/workspaces.md")[0] + snippets("docs/queries.md")[1], names)
        dev.run("send", "-", input=snippets("docs/command-line.md", "json")[0]).check_returncode()
    assert [page.properties["title"] for page in names["newest"]] == [
        "Night ferries",
        "Saturday market",
        "The harbour",
    ]
    assert printed.splitlines() == [
        "12 Ferries to the islands",
        "ferries Ferries to the islands",
        "market Saturday market",
    ]


@pytest.mark.slow
def test_the_hook_examples_work(treering, start):
    names = {}
    for code in snippets("docs/hooks.md"):
        exec(code.replace("from hooks import Audit", ""), names)
    names["test_the_audit_names_the_author"](treering)

    site = start(
        command_hooks={"slugs": names["Slugs"]}, projections={"authors": names["EventsByAuthor"]}
    )
    site.send(s.folder("home"), s.edit("home", title="The Harbour"), author="editor")
    assert s.tree(site.client.graph)[1].properties["slug"] == "the-harbour"
    assert site.sql("SELECT * FROM authors ORDER BY 1", subscription="authors") == [
        ("editor", 2),
        ("system", 1),
    ]
