"""The clients. Each repeats a call until it is answered, and notes the answer in the history."""

import itertools
import json
import random
import threading
import time
import traceback
from contextlib import ExitStack, suppress
from functools import partial
from types import SimpleNamespace

from msgspec.structs import replace

from tests import site as s
from tests.chaos.history import Arrival, Read
from tests.queue.receiver import SECRET, Receiver
from tests.random_commands import RandomEditor
from treering import commands
from treering.errors import PositionNotReached, ServiceUnavailable

WRITERS = ("first", "second", "third")
FOLLOWERS = ("follower-1", "follower-2")
SUBSCRIBERS = ("puller", "webhook")
PUBLISHER = "publisher"
# A root workspace for the writers' pages, out of the random editor's way.
LEDGER = "ledger"

_PAUSE_SECONDS = 0.4
# Less than a long freeze, so that a request is sent again while its first attempt is still open.
_CALL_SECONDS = 4
# A writer slows down when it is so many requests ahead of the workers, as on a slow machine.
_LEAD = 3


def pages_of(writer):
    return f"{writer}-left", f"{writer}-right"


def settings(receiver_url):
    subscription = {
        "events": {"content": ["after_edit"], "chaos": ["witnessed", "published"]},
        "watch": {"workspaces": [LEDGER]},
        "attempts": 1_000,
        "retryDelay": "100ms",
    }
    webhook = {"webhook": {"url": receiver_url, "secret": SECRET}}
    return {
        "projections": {"contentGraph": {"catchUpHooks": {"witness": "tests.chaos.hooks:Witness"}}},
        "subscribers": {"puller": subscription, "webhook": subscription | webhook},
        "purgers": {"edge": webhook | {"repeatAfter": "1s"}},
    }


class Webhooks(Receiver):
    """Stands for a subscriber, and for a cache that is purged."""

    def __init__(self, history):
        super().__init__()
        self._history = history

    def respond(self, request):
        # A sender that is killed leaves half a request.
        with suppress(json.JSONDecodeError):
            event = request.json
            if event["type"] == "cache.purge":
                self._history.purged_tags += event["data"]["tags"]
            else:
                arrival = _arrival(event["id"], event.get("subject"), event["data"])
                self._history.arrivals["webhook"].append(arrival)
            return 204, {}, b""
        return 400, {}, b""


def _arrival(id_, key, data):
    return Arrival(id_, key, data if isinstance(data, int) else data["position"])


class Over(Exception):
    """Ends a client that is still trying when the run is."""


class Workload:
    def __init__(self, cluster, history, seed):
        self._cluster = cluster
        self._history = history
        self._seed = seed
        self._stack = ExitStack()
        self._producers = []
        self._winding_down = threading.Event()
        self._is_over = threading.Event()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._winding_down.set()
        self._is_over.set()
        self._stack.close()

    def start(self, edits_at_random):
        pages = [x for writer in WRITERS for x in pages_of(writer)]
        site = [
            s.ROOT,
            commands.CreateRootWorkspace(workspace_name=LEDGER),
            replace(s.ROOT, workspace_name=LEDGER),
            *(s.folder(each, at=s.FR, ws=LEDGER, rank=0) for each in pages),
        ]
        client = self._client()
        self._persist(client.wait_for, self._send(client, "site", *site))
        for writer in WRITERS:
            client = self._client()
            self._producers.append(self._spawn(self._write, client, writer))
            self._producers.append(self._spawn(self._read, client, writer))
        self._producers.append(self._spawn(self._publish, self._client()))
        if edits_at_random:
            self._producers.append(self._spawn(self._edit_at_random, self._client()))
        for follower in FOLLOWERS:
            self._spawn(self._follow, self._client(), follower)
        for _ in range(2):
            self._spawn(self._pull, self._client())

    def wind_down(self):
        """No new work begins. Followers and subscribers go on."""
        self._winding_down.set()

    def has_wound_down(self):
        return not any(each.is_alive() for each in self._producers)

    # The roles

    def _write(self, client, writer):
        for number in self._turns(writer):
            edits = (s.edit(x, at=s.FR, ws=LEDGER, rank=number) for x in pages_of(writer))
            sent = self._send(client, f"{writer}-{number}", *edits)
            (positions := self._history.positions[writer]).append(sent.position)
            if number > _LEAD:
                with suppress(ServiceUnavailable, PositionNotReached):
                    client.wait_for(positions[-1 - _LEAD])

    def _read(self, client, writer):
        """Through the writer's own client: the present, the cached present, and the past."""

        def look(reads):
            nodes = reads.subgraph(s.FR, LEDGER).find_nodes_by_ids(pages_of(writer))
            ranks = (each.properties["rank"] for each in nodes)
            return reads.position, *ranks, frozenset(reads.cache_tags)

        def note(at_least, read):
            self._history.reads.append(Read(writer, at_least, *self._persist(read)))

        positions, chance = self._history.positions[writer], random.Random(f"{self._seed}{writer}")
        with self._persist(client.cache) as cache:
            for _ in self._turns(f"reader {writer}"):
                note(len(positions), lambda: look(client.reads()))
                note(len(positions), lambda: cache.get("pages", look))
                if positions:
                    # In the middle of a request.
                    note(0, lambda: look(client.reads(at=chance.choice(positions) - 1)))

    def _edit_at_random(self, client):
        """Moves, copies, publishes and rebases, so that a replay has something to differ in."""
        ids = (f"editor-{number}" for number in itertools.count(1))
        graph = SimpleNamespace(
            find_workspaces=lambda: [x for x in client.graph.find_workspaces() if x.name != LEDGER],
            subgraph=client.graph.subgraph,
            content_graph=client.graph.content_graph,
        )

        def send(*request, author):
            return self._send(client, next(ids), *request)

        editor = RandomEditor(SimpleNamespace(graph=graph, send=send), self._seed)
        for _ in self._turns("editor", 2 * _PAUSE_SECONDS):
            self._persist(editor.step)

    def _publish(self, client):
        for number in self._turns(PUBLISHER):
            trigger = partial(client.queue.trigger, key=PUBLISHER, request_id=f"message-{number}")
            self._persist(trigger, "chaos", "published", number)
            self._history.published = number

    def _follow(self, client, follower):
        heard = self._history.flushes[follower]
        # Once it has been answered, the stream must resume by itself.
        for flush in client.flushes(after_sequence=0):
            heard.append(flush)

    def _pull(self, client):
        pull = partial(client.queue.pull, "puller", 50, wait_seconds=1, lease_seconds=2)
        while True:
            messages = self._persist(pull)
            self._history.arrivals["puller"] += [_arrival(x.id, x.key, x.data) for x in messages]
            self._persist(client.queue.acknowledge, *messages)

    # Their tools

    def _client(self):
        return self._stack.enter_context(self._cluster.client(timeout=_CALL_SECONDS))

    def _turns(self, name, pause=_PAUSE_SECONDS):
        chance = random.Random(f"{self._seed} {name}")
        for number in itertools.count(1):
            if self._winding_down.wait(chance.uniform(0, 2 * pause)):
                return
            yield number

    def _send(self, client, request_id, *request):
        sent = self._persist(partial(client.send, request_id=request_id), *request)
        self._history.acknowledged[request_id] = (sent.position, sent.event_count)
        return sent

    def _persist(self, call, *arguments):
        while not self._is_over.is_set():
            try:
                return call(*arguments)
            except (ServiceUnavailable, PositionNotReached):
                time.sleep(0.1)
        raise Over

    def _spawn(self, role, *arguments):
        def run():
            try:
                role(*arguments)
            except Exception:
                if not self._is_over.is_set():
                    self._history.surprises.append(traceback.format_exc(limit=-6))

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        return thread
