"""Runs client.js against a Treering whose commands pass through hook.js, and checks the outcome."""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from treering import Point
from treering.testing import DevProcess, scratch_folder

HERE = Path(__file__).parent
MARKET = {
    "title": "Fish market",
    "slug": "fish_market",
    "fee": 0,
    "indoors": False,
    "hours": {"from": 6.5},
}
DRAFT = {"title": "Ferries", "slug": "ferries", "note": "To do", "stops": ["North pier"]}
FERRIES = {
    "title": "Ferries to the Islands",
    "slug": "ferries_to_the_islands",
    "stops": ["North pier"],
}


def install_packages() -> None:
    if not (shutil.which("node") and shutil.which("npm")):
        sys.exit("This example needs Node.js 20 or later, with npm.")
    installed, lock = HERE / "node_modules/.package-lock.json", HERE / "package-lock.json"
    if not installed.exists() or installed.stat().st_mtime < lock.stat().st_mtime:
        subprocess.run(["npm", "ci", "--no-audit", "--no-fund"], cwd=HERE, check=True)


@contextmanager
def running_hook() -> Iterator[Path]:
    """Starts hook.js on a free port, and yields a copy of treering.yaml that names that port."""
    command = ["node", "hook.js", "127.0.0.1:0"]
    with (
        scratch_folder() as folder,
        subprocess.Popen(command, cwd=HERE, stdout=subprocess.PIPE, text=True) as hook,
    ):
        try:
            if not (listening := hook.stdout and hook.stdout.readline()):
                sys.exit("hook.js did not start.")
            shutil.copy(HERE / "NodeTypes.yaml", folder)
            config = (HERE / "treering.yaml").read_text().replace("50051", listening.split()[-1])
            (folder / "treering.yaml").write_text(config)
            yield folder / "treering.yaml"
        finally:
            hook.terminate()


install_packages()
with running_hook() as config, DevProcess(config) as dev:
    print("== client.js writes, reads and follows flushes; hook.js adds the slugs", flush=True)
    printed = subprocess.check_output(
        ["node", "client.js"], cwd=HERE, env=dev.environment, text=True, timeout=120
    )
    print(printed, end="")

    lines = printed.splitlines()
    reads = [json.loads(line.partition(": ")[2]) for line in lines if line.startswith("read ")]
    assert reads == [DRAFT, MARKET, FERRIES]
    assert f"flushed ferries at position {dev.client.head()}" in lines
    assert "still cached: market" in lines
    assert lines[-1].startswith("refused with FAILED_PRECONDITION")
    assert "A title needs a letter or a digit." in lines[-1]

    pages = dev.client.subgraph(Point()).find_child_nodes("site")
    assert [page.properties for page in pages] == [FERRIES, MARKET]
    print("\n== The Python client reads the same pages")
