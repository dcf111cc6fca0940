"""The site's build, with its real settings, on a manual of two pages."""

import shutil
import subprocess

import pytest

from tests.manual import ROOT


@pytest.fixture
def build(tmp_path):
    shutil.copytree(ROOT / "scripts/manual", tmp_path / "scripts/manual")
    settings = (ROOT / "mkdocs.yml").read_text().partition("\nnav:")[0]
    (tmp_path / "mkdocs.yml").write_text(f"{settings}\nnav: [index.md, page.md]\n")
    (tmp_path / "README.md").write_text("# Home\n\n[A page](docs/page.md#a-page)\n")
    (tmp_path / "docs").mkdir()

    def build(text):
        (tmp_path / "docs/page.md").write_text(f"# A page\n\n{text}\n")
        command = [ROOT / "scripts/build-manual", "--config-file", tmp_path / "mkdocs.yml"]
        return subprocess.run(command, capture_output=True, text=True)

    return build


def test_links_to_source_lead_to_pages_that_show_it(build, tmp_path):
    build("[Home](../README.md#home), [code](../scripts/manual), `[no](link)`").check_returncode()
    site = tmp_path / "build/manual"
    assert 'href="source/scripts/manual.html"' in (site / "page.html").read_text()
    assert "_ProtoFile" in (site / "source/scripts/manual/rpc_reference.py.html").read_text()


@pytest.mark.parametrize("link", ["gone.md", "../gone.py", "#gone", "../README.md#gone"])
def test_a_broken_link_or_anchor_fails_the_build(build, link):
    built = build(f"[Broken]({link})")
    assert built.returncode == 1
    assert any("WARNING" in line and "gone" in line for line in built.stderr.splitlines())
