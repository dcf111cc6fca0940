"""Code for the services of an `Installation`. It talks to the test through files."""

import os
from contextlib import suppress
from pathlib import Path

from treering import CatchUpHook, CommandHook, Purger
from treering.testing import eventually


def folder(path):
    return Path(path)


def hold_up_once(context, subject):
    """Only the first process that meets the node `trap`, until the test releases it."""
    if getattr(subject, "node_aggregate_id", None) == "trap":
        folder = context.services["folder"]
        with suppress(FileExistsError):
            with (folder / "held").open("x") as marker:
                marker.write(str(os.getpid()))
            eventually((folder / "released").exists, 150)


class Journal(CatchUpHook):
    """It is held up in the middle of a COPY, where no timeout of PostgreSQL's would help."""

    tables = "CREATE TABLE journal (position bigint, pid integer)"

    def on_after_event(self, event, envelope):
        with self.context.connection.cursor().copy("COPY journal FROM STDIN") as copy:
            copy.write_row((envelope.position, os.getpid()))
            hold_up_once(self.context, event)


class Trap(CommandHook):
    def on_before_handle(self, command):
        hold_up_once(self.context, command)
        return command


class Fussy(CatchUpHook):
    def on_after_event(self, event, envelope):
        assert getattr(event, "node_aggregate_id", None) != "disliked"


class Notebook(Purger):
    def purge(self, tags):
        with (self.context.services["folder"] / "purged").open("a") as file:
            file.write(" ".join(tags) + "\n")
