"""The clients that write, read and subscribe. Each notes its answers in the history."""

import itertools
import json
import sys
import time
import traceback
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from types import SimpleNamespace

from tests import site as s
from tests.chaos import site
from tests.chaos.history import Arrival, Plan, Read, Wait
from tests.chaos.site import FOLLOWERS, LEDGER, PUBLISHER, WRITERS, pages_of
from tests.chaos.waiting import PATIENCE_SECONDS
from tests.queue.receiver import Receiver
from tests.random_commands import RandomEditor
from treering.errors import (
    EventLogMismatch,
    JobNotFound,
    ScheduledRequestHasEnded,
    ScheduledRequestNotFound,
)

_PAUSE_SECONDS = 0.5
# A writer waits for the request that it sent so many turns ago, which a failover may have lost.
_LEAD = 3
# About as long as a request takes, so that its caller leaves at any point of it.
_HASTY_SECONDS = (0.004, 0.008, 0.016, 0.032)


class Webhooks(Receiver):
    """Stands for a subscriber, and for a cache that is purged."""

    def __init__(self, history):
        super().__init__()
        self._history = history
        self._server.handle_error = self._note_error

    def _note_error(self, *_):
        # A sender that is killed resets its connection.
        if not isinstance(sys.exception(), ConnectionError):
            self._history.surprises.append(traceback.format_exc(limit=-6))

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
    if not isinstance(data, dict):
        return Arrival(id_, key, data)
    after, before = (int(data[each]["properties"]["rank"]) for each in ("after", "before"))
    return Arrival(id_, key, after, before, data.get("takesBack", False))


def start_workload(crew, folder, edits_at_random):
    client = crew.client()
    crew.persist(client.wait_for, crew.send(client, "site", *site.CONTENT))
    for writer in WRITERS:
        client = crew.client()
        crew.spawn(_write, crew, client, writer)
        crew.spawn(_read, crew, client, writer)
    crew.spawn(_publish, crew, crew.client())
    crew.spawn(_plan, crew, crew.client())
    # Each call of `start` is a new job, so this client must not give up on one.
    crew.spawn(_load_files, crew, crew.client(retry_seconds=PATIENCE_SECONDS), folder)
    crew.spawn(_hurry, crew, [crew.client(timeout=x, retry_seconds=0) for x in _HASTY_SECONDS])
    if edits_at_random:
        crew.spawn(_edit_at_random, crew, crew.client())
        for rival in ("rival-a", "rival-b"):
            crew.spawn(_compete, crew, crew.client(), rival)
    for follower in FOLLOWERS:
        crew.spawn(_follow, crew, crew.client(), follower, winds_down=False)
    for _ in range(2):
        crew.spawn(_pull, crew, crew.client(), winds_down=False)


def _write(crew, client, writer):
    sent = {}
    for number in crew.writing_turns(writer, _PAUSE_SECONDS):
        edits = (site.edit(page, rank=number) for page in pages_of(writer))
        sent[number] = crew.send(client, f"{writer}-{number}", *edits)
        assert sent[number], crew.history.calls[f"{writer}-{number}"]
        crew.history.written[writer] = number
        if earlier := sent.pop(number - _LEAD, None):
            wait_for(crew, client, f"{writer}-{number - _LEAD}", earlier)


def wait_for(crew, client, request_id, sent):
    began, is_lost = time.time(), False
    with crew.excusing_absence():
        try:
            client.wait_for(sent)
        except EventLogMismatch:
            is_lost = True
        crew.history.waits.append(Wait(request_id, began, time.time(), is_lost))


def _read(crew, client, writer):
    """Through the writer's own client: the present, the cached present, and the past."""

    def look(reads):
        # In two calls, which must show one position even if the history changes between them.
        nodes = map(reads.subgraph(s.FR, LEDGER).find_node_by_id, pages_of(writer))
        left, right = (each.properties["rank"] for each in nodes)
        return reads.position, left, right, frozenset(reads.cache_tags)

    def note(at_least, read):
        began = time.time()
        with crew.trying_to_read():
            seen = read()
            history.reads.append(Read(writer, at_least, began, time.time(), *seen))

    def in_the_middle_of_a_request():
        number = chance.randint(1, history.written[writer])
        return client.reads(at=history.calls[f"{writer}-{number}"].position - 1)

    history, chance = crew.history, crew.chance(f"reader {writer}")
    cache = crew.keep(crew.persist(client.cache))
    for _ in crew.turns(f"reader {writer}", _PAUSE_SECONDS):
        note(history.written[writer], lambda: look(client.reads()))
        note(history.written[writer], lambda: cache.get("pages", look))
        if history.written[writer]:
            note(0, lambda: look(in_the_middle_of_a_request()))


def _edit_at_random(crew, client):
    """Moves, copies, publishes and rebases, so that a replay has something to differ in."""
    ids = (f"editor-{number}" for number in itertools.count(1))
    graph = SimpleNamespace(
        find_workspaces=lambda: [
            each for each in client.graph.find_workspaces() if each.name not in site.FLOW_WORKSPACES
        ],
        subgraph=client.graph.subgraph,
        content_graph=client.graph.content_graph,
    )

    def send(*request, author):
        return crew.send(client, next(ids), *request)

    editor = RandomEditor(SimpleNamespace(graph=graph, send=send), crew.seed)
    for _ in crew.writing_turns("editor", 2 * _PAUSE_SECONDS):
        with crew.trying_to_read():
            editor.step()


def _compete(crew, client, rival):
    """Creates or removes one node without looking, so a refusal is right for a moment only."""
    chance = crew.chance(rival)
    for number in crew.writing_turns(rival, 3 * _PAUSE_SECONDS):
        guess = chance.choice([site.create("prize", "scrap"), site.remove("prize")])
        crew.send(client, f"{rival}-{number}", site.edit("scrap", title=f"{rival} {number}"), guess)


def _hurry(crew, clients):
    """Never asks again, so each request may have committed or not, but only as a whole."""
    chance = crew.chance("hasty")
    for number in crew.writing_turns("hasty", 2 * _PAUSE_SECONDS):
        edits = (site.edit("scrap", **{name: f"hasty {number}"}) for name in ("title", "slug"))
        with crew.excusing_absence():
            crew.send_once(chance.choice(clients), f"hasty-{number}", *edits)


def _load_files(crew, client, folder):
    file = folder / "rows.csv"
    for number in crew.writing_turns("loader", _PAUSE_SECONDS):
        rows = (f"{number},{row}\n" for row in range(site.ROWS_IN_A_FILE))
        file.write_text("file,row\n" + "".join(rows))
        job_id = client.flows.start(site.FLOW, [file]).job_id
        crew.history.jobs[job_id] = number
        # The checks tell whether a failover has lost it.
        with suppress(JobNotFound):
            crew.persist(client.flows.wait, job_id)


def _plan(crew, client):
    """A turn lasts until its requests have ended, so that none runs while the crew is paused."""
    chance, numbers, at = crew.chance("planner"), itertools.count(1), 0
    for _ in crew.writing_turns("planner", _PAUSE_SECONDS):
        for number in itertools.islice(numbers, 3):
            at, is_doomed = max(at, time.time()) + chance.uniform(0.01, 0.3), chance.random() < 0.2
            request_id, when = f"planner-{number}", datetime.fromtimestamp(at, UTC)
            edit = site.edit("nowhere" if is_doomed else "agenda", title=request_id)
            send = partial(client.schedule.send, edit, at=when, request_id=request_id)
            plan = Plan(crew.persist(send).id, when.timestamp(), is_doomed)
            crew.history.plans[request_id] = plan
            if chance.random() < 0.2:
                # The checks tell whether a failover has lost it.
                with suppress(ScheduledRequestHasEnded, ScheduledRequestNotFound):
                    plan.is_canceled = bool(crew.persist(client.schedule.cancel, plan.id))
        while crew.persist(client.schedule.backlog).waiting:
            time.sleep(0.2)


def _publish(crew, client):
    for number in crew.turns(PUBLISHER, _PAUSE_SECONDS):
        trigger = partial(client.queue.trigger, key=PUBLISHER, request_id=f"{PUBLISHER}-{number}")
        crew.persist(trigger, "chaos", "published", number)
        crew.history.published = number


def _follow(crew, client, follower):
    heard = crew.history.flushes[follower]
    # Once it has been answered, the stream must resume by itself.
    for flush in client.flushes(after_sequence=0):
        heard.append(flush)


def _pull(crew, client):
    pull = partial(client.queue.pull, "puller", 50, wait_seconds=1, lease_seconds=2)
    while True:
        messages = crew.persist(pull)
        crew.history.arrivals["puller"] += [_arrival(x.id, x.key, x.data) for x in messages]
        crew.persist(client.queue.acknowledge, *messages)
