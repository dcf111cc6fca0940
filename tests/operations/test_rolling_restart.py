"""Replicas are stopped and started in turn, and the Python client does not notice."""

import threading
from collections import Counter
from itertools import islice, takewhile
from types import SimpleNamespace

import pytest

from tests import site as s
from tests.operations.installation import PATIENCE, Installation, node_ids
from tests.operations.services import ServiceProcess
from treering import Sent, commands
from treering.client import Client
from treering.testing import eventually

_IN_FLIGHT = 40
_MOST = 20_000


class Traffic:
    """Each kind of call, over and over on a thread of its own. Any failure ends its thread."""

    def __init__(self, client, background):
        self.client, self.done = client, Counter()
        self.written, self.positions, self.sequences, self.pulled = [], [], [], set()
        self._stopping = threading.Event()
        client.queue.subscribe("mail", "shop", "ordered")
        self._callers = [
            background(x) for x in (self._write, self._stream, self._read, self._queue)
        ]
        self._followers = [background(self._follow_events), background(self._follow_flushes)]

    def _rounds(self, kind):
        for number in takewhile(lambda _: not self._stopping.wait(0.03), range(_MOST)):
            yield number
            self.done[kind] += 1

    def _write(self):
        for number in self._rounds("write"):
            self.client.send(s.text(id_ := f"sent-{number}", "home"), wait=True)
            self.written.append(id_)
            assert self.client.subgraph(s.EN).find_node_by_id(id_)

    def _stream(self):
        """Without request ids, so one that was handled twice would be refused."""
        room = threading.Semaphore(_IN_FLIGHT)
        texts = (s.text(f"streamed-{n}", "home") for n in self._rounds("stream") if room.acquire())
        for number, outcome in enumerate(self.client.send_all(texts)):
            assert isinstance(outcome, Sent), outcome
            self.written.append(f"streamed-{number}")
            room.release()

    def _read(self):
        for _ in self._rounds("read"):
            assert self.client.urls.find_url("home", s.EN)
            assert b"".join(self.client.export_events("empty")) == b""
            assert list(islice(self.client.history("home"), 1))

    def _queue(self):
        for number in self._rounds("queue"):
            self.client.queue.trigger("shop", "ordered", number)
            while number not in self.pulled:
                messages = self.client.queue.pull("mail", wait_seconds=1, lease_seconds=2)
                self.client.queue.acknowledge(*messages)
                self.pulled.update(each.data for each in messages)

    def _follow_events(self):
        for event, envelope in self.client.events(follow=True):
            self.positions.append(envelope.position)
            if getattr(event, "node_aggregate_id", "") == "last":
                return

    def _follow_flushes(self):
        for flush in self.client.flushes(after_sequence=0):
            self.sequences.append(flush.sequence)
            if any(tag.endswith("_last") for tag in flush.tags):
                return

    def go_on(self):
        before = Counter(self.done)

        def has_gone_on():
            for each in self._callers + self._followers:
                assert not each.done(), each.result()
            return all(self.done[x] > before[x] + 1 for x in ("write", "stream", "read", "queue"))

        eventually(has_gone_on, PATIENCE)

    def stop(self):
        self._stopping.set()

    def finish(self):
        self.stop()
        for each in self._callers:
            each.result(PATIENCE)
        last = self.client.send(s.text("last", "home"), wait=True)
        for each in self._followers:
            each.result(PATIENCE)
        assert self.positions == list(range(1, last.position + 1))
        assert self.sequences == list(range(1, len(self.sequences) + 1))
        assert sorted(node_ids(self.client.graph)) == sorted(
            ["root", "home", "home-main", "last", *self.written]
        )


@pytest.mark.timeout(600)
def test_a_rolling_restart_fails_no_call(treering, tmp_path, background):
    with Installation(tmp_path, treering.empty_database()) as site:
        writers = [site.add_command_service() for _ in range(2)]
        both = SimpleNamespace(address=",".join(each.address for each in writers))
        workers = [site.add_worker(commands=both) for _ in range(2)]
        # A replica comes back only after calls have gone on, so the other one must answer them.
        client = Client(both.address, ",".join(x.address for x in workers))
        site.enter_context(client)
        empty = commands.CreateRootWorkspace(workspace_name="empty")
        client.send(s.ROOT, s.page("home"), empty, wait=True)
        traffic = Traffic(client, background)
        site.callback(traffic.stop)
        for replica in (*writers, *workers):
            traffic.go_on()
            replica.stop()
            traffic.go_on()
            # Calls come back to the first of each when the second stops.
            if replica is writers[0]:
                assert site.add_command_service(replica.port).address
            elif replica is workers[0]:
                assert site.add_worker(replica.port, commands=both).address
        traffic.finish()


def test_with_one_replica_calls_wait_for_its_restart(treering, background):
    site = treering(**s.MODEL)
    site.send(s.ROOT, s.page("home"), commands.CreateRootWorkspace(workspace_name="empty"))
    traffic = Traffic(site.connect(retry_seconds=PATIENCE), background)
    try:
        for restart in (site.restart_command_service, site.restart_worker) * 2:
            traffic.go_on()
            restart()
        traffic.go_on()
        traffic.finish()
    finally:
        traffic.stop()


def test_a_draining_service_says_that_it_is_not_ready_and_still_answers(treering, tmp_path):
    environment = {"TREERING_DATABASE_URL": treering.empty_database()}
    with ServiceProcess("command-service", tmp_path, environment, "--drain-seconds=600") as service:
        service.wait_until_ready()
        service.process.terminate()
        eventually(lambda: service.health() == "NOT_SERVING")
        with Client(service.address, service.address, retry_seconds=0) as client:
            assert client.send(s.fork("draft")).event_count == 1
        # A second signal ends the wait.
        service.stop()


def test_a_worker_starts_and_serves_reads_while_the_command_service_is_down(treering, tmp_path):
    with Installation(tmp_path, treering.empty_database()) as site:
        site.start().send(s.ROOT, s.folder("home"), wait=True)
        site.commands[0].kill()
        environment = {
            "TREERING_DATABASE_URL": site.worker_url,
            "TREERING_COMMAND_ADDRESS": f"unix:{tmp_path}/nobody",
        }
        with ServiceProcess("projection-worker", tmp_path / "replica-2", environment) as newcomer:
            newcomer.wait_until_ready()
            for worker in (site.workers[0], newcomer):
                client = site.connect(worker=worker)
                assert node_ids(client.graph) == ["root", "home"]
                assert client.urls.find_url("home", s.EN)
                assert "home" in site.run("tree", worker=worker).stdout
