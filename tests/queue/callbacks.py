"""Callbacks for the tests. They run in other processes, so they talk through files."""

import asyncio
import json
import os
import time
from pathlib import Path

from tests.site import edit
from treering import Client, DeliveryFailed


class Journal:
    """What the callbacks have been called with, and flags that steer them."""

    def __init__(self, folder):
        self.folder = Path(folder)

    def subscriber(self, **settings):
        options = {"folder": str(self.folder)}
        return {"callback": f"{__name__}:obey", "options": options, **settings}

    def note(self, message):
        entry = {
            "subscriber": message.subscriber,
            "id": message.id,
            "attempt": message.attempt,
            "data": message.data,
            "pid": os.getpid(),
        }
        with (self.folder / "calls").open("a") as file:
            file.write(json.dumps(entry) + "\n")

    def calls(self, subscriber=None):
        path = self.folder / "calls"
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return [x for x in map(json.loads, lines) if subscriber in (None, x["subscriber"])]

    def data(self, subscriber=None):
        return [each["data"] for each in self.calls(subscriber)]

    def allow(self):
        (self.folder / "allowed").touch()

    @property
    def is_allowed(self):
        return (self.folder / "allowed").exists()


def obey(message, context):
    """Misbehaves as the data says, until the journal allows it to succeed."""
    journal = Journal(context.options["folder"])
    journal.note(message)
    match None if journal.is_allowed else message.data:
        case "false":
            return False
        case "raise":
            raise KeyError("no such order")
        case "cancel":
            raise asyncio.CancelledError
        case {"retryAfter": value}:
            raise DeliveryFailed("Rate limit", retry_after=value)
        case "exit":
            os._exit(3)
        case "hang":
            give_up_at = time.monotonic() + 120
            while not journal.is_allowed and time.monotonic() < give_up_at:
                time.sleep(0.02)
    return 0


def refuse_first_title(message, context):
    journal = Journal(context.options["folder"])
    journal.note(message)
    return journal.is_allowed or message.change.node.properties["title"] != "1"


async def use_service(message, context):
    context.services["journal"].note(message)


def lengthen_title(message):
    node = message.change.after
    with Client(author=message.subscriber) as client:
        client.send(edit(node.id, title=node.properties["title"] + "!"), request_id=message.id)


def trigger_again(message, context):
    context.client.queue.trigger(message.module, message.event)


def without_arguments():
    pass
