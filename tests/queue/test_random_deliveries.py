"""Random edits, failures, retries and drops, against a plain model of a subscriber's lines."""

import os
import random
import threading
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass

import pytest

from tests import site as s
from tests.queue.helpers import summary
from treering import errors
from treering.testing import eventually

SEEDS = range(int(os.environ.get("TREERING_SEEDS", "3")))
ATTEMPTS = 2
NODES = ("a", "b")
CONTENT = {"content": ["after_add", "after_edit", "after_delete"]}
FOLDERS = {"nodeTypes": "Site:Folder"}


@dataclass
class Event:
    id: str
    order: int
    point: str
    is_takedown: bool
    # ready, busy, delayed, error, or too deep
    state: str
    has_failed: bool
    attempts: int = 0
    overtakes: bool = False


class Line:
    """One node's events that are not done."""

    def __init__(self):
        self.events = []
        self.newest_sent = defaultdict(int)

    @property
    def in_line(self):
        return [each for each in self.events if each.state != "too deep"]

    def make_way(self):
        line = self.in_line
        if not line or not line[0].has_failed or any(x.state == "busy" for x in line):
            return
        for takedown in (x for x in line if x.is_takedown):
            for x in line:
                is_earlier = x.point == takedown.point and x.order < takedown.order
                if is_earlier and (x.has_failed or not x.is_takedown) and x in self.events:
                    self.events.remove(x)
        for point in {x.point for x in self.in_line if x.is_takedown}:
            next(x for x in self.in_line if x.point == point).overtakes = True

    def may_come(self):
        line = self.in_line
        if any(each.state == "busy" for each in line):
            return []
        ready = [x for x in line if x.state == "ready" and (x is line[0] or x.overtakes)]
        return [x for x in ready if x.overtakes and not x.attempts] or ready

    def retry(self, event):
        later = (x for x in self.in_line if x.point == event.point and x.order > event.order)
        if self.newest_sent[event.point] > event.order or any(x.overtakes for x in later):
            self.events.remove(event)
            return 0
        if event.state == "too deep" and self.in_line and self.in_line[0].state == "busy":
            self.in_line[0].overtakes = True
        event.state, event.attempts = "ready", 0
        return 1


class Run:
    def __init__(self, site, seed):
        self.site, self.queue, self.random = site, site.client.queue, random.Random(seed)
        self.lines = {node: Line() for node in NODES}
        self.known, self.leased = set(), {}

    def some(self, *states):
        found = [(x, y) for x in self.lines.values() for y in x.events if y.state in states]
        return [self.random.choice(found)] if found else []

    def send(self, number, depth):
        id_, at = self.random.choice(NODES), self.random.choice((s.EN, s.FR))
        where = {"at": at, "strategy": s.BELOW}
        commands = self.random.choice(
            [
                *[[s.edit(id_, at=at, title=str(number))]] * 4,
                *[[s.folder(id_), s.vary(id_, s.FR)]] * 3,
                [s.vary(id_, at, source=s.FR if at == s.EN else s.EN)],
                [s.disable(id_, **where)],
                [s.enable(id_, **where)],
                [s.remove(id_, **where)],
            ]
        )
        with suppress(errors.TreeringError):
            self.site.send(*commands, request_id=f"depth-{depth}:{number}")

    def write(self, number):
        self.send(number, depth := 11 if self.random.random() < 0.1 else 0)
        for id_ in (x.message.id for x in self.queue.items() if x.message.id not in self.known):
            self.known.add(id_)
            change = self.queue.item(id_).message.change
            is_takedown = not {"removed", "hidden"}.isdisjoint(change.kinds)
            state, point = "too deep" if depth else "ready", change.node.point["language"]
            event = Event(id_, len(self.known), point, is_takedown, state, has_failed=bool(depth))
            self.lines[change.node.id].events.append(event)

    def acknowledge(self, _):
        for line, event in self.some("busy"):
            assert self.queue.acknowledge(self.leased[event.id]) == 1
            line.events.remove(event)

    def fail(self, _):
        for _, event in self.some("busy"):
            assert self.queue.fail(self.leased[event.id], reason="No.") == 1
            event.state = "error" if event.attempts == ATTEMPTS else "delayed"
            event.has_failed = True

    def end_delays(self, _):
        self.site.sql(
            "UPDATE treering_worker.queue_items SET due_at = now() "
            "WHERE status = 'queued' AND due_at > now()"
        )
        for event in (x for line in self.lines.values() for x in line.events):
            event.state = "ready" if event.state == "delayed" else event.state

    def retry(self, _):
        for line, event in self.some("delayed", "error", "too deep"):
            assert self.queue.retry(event.id) == line.retry(event)

    def drop(self, _):
        for line, event in self.some("ready", "busy", "error"):
            assert self.queue.drop(event.id) == 1
            line.events.remove(event)

    def pull_and_compare(self):
        pulled = {}
        while messages := self.queue.pull("index", self.random.choice((1, 10)), lease_seconds=600):
            assert pulled.keys().isdisjoint(each.key for each in messages)
            pulled |= {each.key: each for each in messages}
        for node, line in self.lines.items():
            line.make_way()
            allowed = {each.id: each for each in line.may_come()}
            assert (node in pulled) == bool(allowed), line.events
            if message := pulled.get(node):
                event = allowed[message.id]
                assert event.order >= line.newest_sent[event.point]
                line.newest_sent[event.point], self.leased[event.id] = event.order, message
                event.state, event.attempts = "busy", event.attempts + 1
        left = {each.id for line in self.lines.values() for each in line.events}
        assert {each.message.id for each in self.queue.items()} == left
        held = {k for k, line in self.lines.items() if any(x.state == "error" for x in line.events)}
        assert set(summary(self.queue, "index").held_keys) == held


@pytest.mark.parametrize(
    ("seed", "steps"),
    [(0, 120), *(pytest.param(1 + x, 600, marks=pytest.mark.slow) for x in SEEDS)],
)
def test_what_is_delivered_is_what_the_model_allows(start, seed, steps):
    index = {"events": CONTENT, "watch": FOLDERS, "attempts": ATTEMPTS, "retryDelay": "1h"}
    run = Run(start(subscribers={"index": index}), seed)
    weights = {run.write: 8, run.acknowledge: 5, run.fail: 5, run.end_delays: 2, run.retry: 2}
    weights[run.drop] = 1
    for number, step in enumerate(run.random.choices(list(weights), weights.values(), k=steps)):
        step(number)
        run.pull_and_compare()
    assert len(run.leased) > steps / 10


@pytest.mark.slow
def test_takers_on_two_replicas_get_a_node_one_at_a_time_and_end_up_right(start, background):
    index = {"events": CONTENT, "watch": FOLDERS, "attempts": ATTEMPTS, "retryDelay": "20ms"}
    site = start(subscribers={"index": index})
    run, other = Run(site, 0), site.connect(worker_address=site.start_worker().address).queue
    busy, newest = {node: threading.Lock() for node in NODES}, {}
    is_over = threading.Event()

    def take(queue, chance):
        while not is_over.is_set():
            for message in queue.pull("index", chance.choice((1, 5)), wait_seconds=0.1):
                assert busy[message.key].acquire(blocking=False)
                change, fails = message.change, chance.random() < 0.5
                place = message.key, change.node.point
                assert change.position >= newest.get(place, change).position
                if not fails:
                    newest[place] = change
                queue.extend_lease(message)
                busy[message.key].release()
                assert queue.fail(message, reason="No.") if fails else queue.acknowledge(message)

    takers = [background(take, x, random.Random(n)) for n, x in enumerate((run.queue, other) * 2)]
    try:
        for number in range(400):
            run.send(number, depth=0)
            if number % 10 == 0:
                run.queue.retry(subscriber="index")
        eventually(lambda: not run.queue.retry(subscriber="index") and not list(run.queue.items()))
    finally:
        is_over.set()
        for each in takers:
            each.result()
    nodes = (x for point in s.POINTS for x in s.tree(site.client.graph, point) if x.id in NODES)
    assert {(x.id, x.point): (x.properties, x.is_visible) for x in nodes} == {
        place: (x.after.properties, x.after.is_visible) for place, x in newest.items() if x.after
    }
