"""Stores what this version writes: `python -m tests.releases.record VERSION`.

The folder of that name holds the configuration, and gets the database, its contents and the protos.
"""

import json
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from tests import site as s
from tests.releases.contents import contents
from treering import CatchUpHadErrors
from treering._server.postgres.private import find_programs
from treering.testing import Sandboxes, throwaway_postgres

PROJECT = Path(__file__).parents[2]


def fill(sandbox):
    """Returns a position halfway."""
    client = sandbox.client
    past = sandbox.send(
        s.ROOT,
        s.page("home", name="home", title="Home"),
        s.page("ferries", "home", title="Fähren", data={"a": [1, 2.5, None]}),
        s.page("market", "home", before="ferries", image={"__identifier": "logo"}),
        s.text("hours", "market", text="From seven."),
        s.text("gone", "market"),
        author="editor",
    ).position
    sandbox.send(s.vary("home", s.FR), s.vary("ferries", s.DE), s.refer("home", "market", note="!"))
    sandbox.send(s.edit("ferries", uriPathSegment="boats"), s.tag("home", tag="new"))
    with suppress(CatchUpHadErrors):
        sandbox.send(s.remove("gone"), s.disable("hours"))
    sandbox.send(s.fork("draft"), s.page("fish", "home", ws="draft"), s.publish("draft"))
    sandbox.send(s.move("fish", "market", ws="draft"), s.edit("home", ws="draft", title="Draft"))
    sandbox.send(s.fork("nested", "draft"), s.rename("fish", "fish", ws="nested"))

    (orders := sandbox.folder / "orders.csv").write_text("id,price\n1,9.50\n2,12\n3,ragged,row\n")
    client.flows.run("orders", [orders])
    client.wait_for(client.head())
    client.queue.fail(*client.queue.pull("search", max_messages=1), reason="The index is away.")
    client.queue.trigger("shop", "ordered", {"total": 12}, key="order-1")
    return past


def portable(text):
    """Without this machine's paths, which traces hold, and what only newer psql understands."""
    text = text.replace(f"{PROJECT}/", "")
    return re.sub(r"^(--|\\(un)?restrict ).*\n|^\n", "", text, flags=re.MULTILINE)


def record(folder):
    with throwaway_postgres() as server, Sandboxes(server) as sandboxes:
        sandbox = sandboxes(folder / "treering.yaml")
        past = fill(sandbox)
        known = {"past": past, "contents": contents(sandbox, past)}
        sandbox.worker.stop(), sandbox.command_service.stop()
        dump = [find_programs() / "pg_dump", "--no-owner", "--inserts", sandbox.database_url]
        (folder / "database.sql").write_text(portable(subprocess.check_output(dump, text=True)))
    (folder / "contents.json").write_text(portable(json.dumps(known)) + "\n")
    buf = Path(sys.executable).with_name("buf")
    image = ["--exclude-source-info", "--output", folder / "protos.binpb"]
    subprocess.check_call([buf, "build", PROJECT / "protos", *image])


if __name__ == "__main__":
    record(Path(__file__).parent / sys.argv[1])
