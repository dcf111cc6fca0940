"""Stores what this version writes: `python -m tests.releases.record VERSION`.

The folder of that name holds the configuration, and gets the database, its contents and the protos.
"""

import json
import re
import subprocess
import sys
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from command_service.workspaces.renewing.choosing import SHORT
from tests import site as s
from tests.releases.contents import contents
from treering import CatchUpHadErrors, migrations
from treering._server.postgres.private import find_programs
from treering.testing import Sandboxes, eventually, throwaway_postgres

PROJECT = Path(__file__).parents[2]


def fill(sandbox, folder):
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
    take_back_and_erase(sandbox)
    migrations.run(client, folder / "migrations")
    renew_and_hold_back(sandbox)
    schedule(client)
    sandbox.send(s.fork("draft"), s.page("fish", "home", ws="draft"), s.publish("draft"))
    sandbox.send(s.move("fish", "market", ws="draft"), s.edit("home", ws="draft", title="Draft"))
    sandbox.send(s.fork("nested", "draft"), s.rename("fish", "fish", ws="nested"))

    (orders := sandbox.folder / "orders.csv").write_text("id,price\n1,9.50\n2,12\n3,ragged,row\n")
    client.flows.run("orders", [orders])
    client.wait_for(client.head())
    client.queue.fail(*client.queue.pull("search", max_messages=1), reason="The index is away.")
    client.queue.trigger("shop", "ordered", {"total": 12}, key="order-1")
    return past


def take_back_and_erase(sandbox):
    client = sandbox.client
    sandbox.send(s.text("binned", "market", text="Old news."), s.tag("binned", tag="removed"))
    client.undo(sandbox.send(s.edit("market", title="A slip")))
    sandbox.send(s.text("contact", "market", text="Call 555 0100."), author="leaver")
    client.erase(["contact"], ["text"], "leaver", reason="On request")


def renew_and_hold_back(sandbox):
    autosaves = (s.edit("hours", ws="long", text=f"Take {number}") for number in range(SHORT))
    sandbox.send(s.page("stall", "home"), s.page("quay", "home"), s.fork("long"), *autosaves)
    sandbox.send(s.edit("quay", ws="long", title="Quay"))
    sandbox.client.pages.publish("quay", "long")

    sandbox.send(s.fork("held"), *(s.edit(x, ws="held", title="Held") for x in ("stall", "quay")))
    with suppress(CatchUpHadErrors):
        sandbox.send(s.remove("stall"))
    sandbox.client.pages.publish("quay", "held")


def schedule(client):
    client.schedule.send(s.publish("long", rebase=True), at=datetime(2100, 1, 1, tzinfo=UTC))
    refused = client.schedule.send(s.edit("stall", title="Late"), at=datetime.now(UTC))
    eventually(lambda: client.schedule.get(refused.id).status == "refused")


def portable(text):
    """Without this machine's paths, which traces hold, and what only newer psql understands."""
    text = text.replace(f"{PROJECT}/", "")
    return re.sub(r"^(--|\\(un)?restrict ).*\n|^\n", "", text, flags=re.MULTILINE)


def record(folder):
    with throwaway_postgres() as server, Sandboxes(server) as sandboxes:
        sandbox = sandboxes(folder / "treering.yaml")
        past = fill(sandbox, folder)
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
