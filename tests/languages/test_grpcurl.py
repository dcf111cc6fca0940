"""The grpcurl lines of docs/other-languages.md, run as they are written."""

import json
import subprocess

from tests.test_manual import DEMO, ROOT, snippets
from treering.testing import DevProcess


def test_the_manuals_lines_write_read_and_show_the_flush():
    _, prepare, *blocks = snippets("docs/other-languages.md", "sh")
    with DevProcess(DEMO / "treering.yaml") as dev:

        def run(lines):
            command = ["sh", "-euc", lines]
            return subprocess.check_output(command, cwd=ROOT, env=dev.environment, text=True)

        run(
            prepare.replace("127.0.0.1:7410", dev.command_address).replace(
                "127.0.0.1:7411", dev.worker_address
            )
        )
        described, *answers = map(run, blocks)

    sent, found, flushed, health = (json.JSONDecoder().raw_decode(each)[0] for each in answers)
    assert "treering.v1.QueryService" in described.splitlines()
    assert "google.protobuf.Struct property_values" in described
    assert sent["position"] == "11"
    assert found["node"]["properties"] == {"title": "Ferries to the islands"}
    flushed_tags = {tag for flush in flushed["flushes"] for tag in flush["tags"]}
    assert flushed_tags.intersection(found["read"]["cache_tags"])
    assert health == {"status": "SERVING"}
