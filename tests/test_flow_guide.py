"""Follows docs/flows.md: writes its files, and types its commands."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.manual import snippets
from treering.testing import DevProcess

PAGE = "docs/flows.md"


@pytest.mark.slow
def test_the_guides_flow_loads_products_without_the_samples(treering, tmp_path):
    (tmp_path / "flows").mkdir()
    *files, on_missing, _, interceptors = snippets(PAGE, "yaml")
    for text in files + snippets(PAGE, "python"):
        (tmp_path / text.split()[1].rstrip(",")).write_text(text)
    flow = tmp_path / "flows/products.yaml"
    added = "".join(f"    {line}" for line in (on_missing + interceptors).splitlines(True))
    flow.write_text(flow.read_text().replace('  "2":', added + '  "2":'))
    (tmp_path / "products.csv").write_text(snippets(PAGE, "csv")[0] + "SAMPLE-1;Bulb;Birne;1\n")

    with DevProcess(tmp_path / "treering.yaml", database_url=treering.empty_database()) as dev:
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        subprocess.run(
            ["sh", "-ec", snippets(PAGE, "sh")[0]],
            cwd=tmp_path,
            env=dev.environment | {"PATH": path},
            check=True,
        )
        dev.run("tree").check_returncode()  # Waits for the worker.
        for language, title in {"en": "Lamp", "de": "Lampe"}.items():
            (product,) = dev.client.subgraph({"language": language}).find_child_nodes("products")
            assert (product.properties["title"], product.properties["price"]) == (title, 12.5)
