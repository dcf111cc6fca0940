"""Users' projections and tables, their versions, and rebuilds."""

import pytest

from projection_worker.subscriptions.runner import Runner
from tests import site as s
from tests.site import EN, MODEL, ids
from tests.staging import Gate, cut_all_connections, subscription
from treering import CatchUpHadErrors, CatchUpHook, Projection, errors, events
from treering.hooks import SubscriptionStatus
from treering.testing import eventually


class Created(Projection):
    tables = "CREATE TABLE created (id text PRIMARY KEY)"

    def apply(self, event, envelope):
        if isinstance(event, events.NodeAggregateWithNodeWasCreated):
            self.add(event.node_aggregate_id)

    def add(self, id_):
        self.context.execute("INSERT INTO created VALUES (%s)", [id_])

    def count(self):
        return self.context.execute("SELECT count(*) FROM created").fetchone()[0]


def created(site):
    return [id_ for (id_,) in site.sql("SELECT id FROM created ORDER BY 1", subscription="created")]


def journal(version=1, gate=None):
    class Journal(CatchUpHook):
        tables = "CREATE TABLE journal (position bigint, version int, status text)"

        def on_before_catch_up(self, status):
            self.status = status.value

        def on_after_event(self, event, envelope):
            if gate and self.status == "booting" and envelope.position == 3:
                gate.pass_through()
            self.context.execute(
                "INSERT INTO journal VALUES (%s, %s, %s)", [envelope.position, version, self.status]
            )

    Journal.version = version
    return Journal


def notifier(notified):
    class Notifier(CatchUpHook):
        def on_after_event(self, event, envelope):
            notified.append(envelope.position)

    return Notifier


def test_a_projection_has_its_own_tables_and_hooks_that_read_its_state(start):
    counts = []

    class Counter(CatchUpHook):
        def on_after_event(self, event, envelope):
            counts.append(self.context.state.count())

    site = start(projections={"created": {"class": Created, "catchUpHooks": {"counter": Counter}}})
    site.send(s.page("a"))
    assert (created(site), counts) == (["a", "a-main"], [0, 1, 2])


@pytest.mark.slow
def test_a_slow_or_failing_projection_holds_up_no_other_and_leaves_nothing_half_done(start):
    gate, broken = Gate(), {"bad-main"}

    class Fragile(Created):
        def add(self, id_):
            super().add(id_)
            if id_ == "slow":
                gate.pass_through()
            assert id_ not in broken

    site = start(projections={"created": Fragile})
    site.client.send(s.folder("slow"))
    gate.wait_until_reached()
    sent = site.client.send(s.page("bad"))
    assert site.client.subgraph(EN).find_node_by_id("bad")
    gate.open()
    with pytest.raises(CatchUpHadErrors, match="created failed in apply on event 4"):
        site.client.wait_for(sent)
    assert (created(site), subscription(site.client, "created").position) == (["slow"], 2)

    site.sql(
        "UPDATE treering_worker.copies SET retry_at = now() + interval '1 day' WHERE position = 2"
    )
    broken.clear()
    site.client.reactivate("created")
    site.client.wait_for(sent)
    assert created(site) == ["bad", "bad-main", "slow"]
    assert subscription(site.client, "created").error is None


@pytest.mark.slow
def test_a_projection_can_be_added_detached_and_brought_back(site):
    notified = []
    settings = MODEL | {
        "projections": {"created": {"class": Created, "catchUpHooks": {"n": notifier(notified)}}}
    }
    site.send(s.folder("old"))
    site.configure(**settings)
    site.restart_worker()
    eventually(lambda: subscription(site.client, "created").status is SubscriptionStatus.ACTIVE)

    site.configure(**MODEL)
    site.restart_worker()
    site.send(s.folder("meanwhile"))
    detached = subscription(site.client, "created")
    assert (detached.status, detached.position, detached.lag) == (SubscriptionStatus.DETACHED, 2, 1)
    with pytest.raises(errors.SubscriptionNotFound):
        site.client.replay("created")

    site.configure(**settings)
    site.restart_worker()
    site.client.wait_for(3)
    assert (created(site), notified) == (["meanwhile", "old"], [3])


def test_a_rebuild_runs_beside_the_serving_copy_and_notifies_of_each_event_once(start, background):
    gate, notified, replayed = Gate(), [], []

    class Durable(CatchUpHook):
        durable_tables = "CREATE TABLE IF NOT EXISTS kept (position bigint)"

        def on_after_event(self, event, envelope):
            self.context.execute("INSERT INTO kept VALUES (%s)", [envelope.position])

    hooks = {"journal": journal(gate=gate), "notifier": notifier(notified), "durable": Durable}
    site = start(catch_up_hooks=hooks | {"always": {"class": notifier(replayed), "onReplay": True}})
    site.send(s.page("a"))
    progress = []
    replaying = background(site.client.replay, "contentGraph", lambda *x: progress.append(x))
    gate.wait_until_reached()

    site.send(s.folder("meanwhile"))
    assert ids(site.client.subgraph(EN).find_child_nodes("root")) == ["a", "meanwhile"]
    assert subscription(site.client).rebuild_position == 0
    gate.open()
    replaying.result()
    site.send(s.folder("after"))

    assert (
        notified == [position for (position,) in site.sql("SELECT * FROM kept")] == [1, 2, 3, 4, 5]
    )
    assert sorted(replayed) == [1, 1, 2, 2, 3, 3, 4, 4, 5]
    assert site.sql("SELECT position, status FROM journal ORDER BY 1") == [
        *((n, "booting") for n in range(1, 5)),
        (5, "active"),
    ]
    flushes = [
        (x.position, x.everything) for x in site.client.flushes(after_position=1, follow=False)
    ]
    assert flushes == [(3, False), (4, False), (4, True), (5, False)]
    assert progress[-1] == (4, 4)


@pytest.mark.slow
def test_a_rebuild_resumes_after_a_crash(start):
    gate, seen = Gate(), []
    hooks = {"journal": journal(gate=gate), "always": {"class": notifier(seen), "onReplay": True}}
    site = start(catch_up_hooks=hooks, projections={"contentGraph": {"batchSize": 1}})
    for name in "abc":
        site.send(s.folder(name))
    seen.clear()
    with pytest.raises(ZeroDivisionError):
        site.client.replay("contentGraph", lambda *_: 1 / 0)
    gate.wait_until_reached()
    site.worker.ask_to_stop()
    cut_all_connections(site.database_url)
    gate.open()
    site.restart_worker()
    eventually(lambda: subscription(site.client).rebuild_position is None)
    assert site.sql("SELECT position, status FROM journal ORDER BY 1") == [
        (n, "booting") for n in range(1, 5)
    ]
    assert seen == [1, 2, 3, 4]


@pytest.mark.slow
def test_a_rebuild_that_fails_leaves_the_serving_copy(start):
    class OnlyLive(journal()):
        def on_after_event(self, event, envelope):
            assert self.status == "active"

    site = start(catch_up_hooks={"journal": {"class": OnlyLive, "onError": "halt"}})
    with pytest.raises(errors.SubscriptionIsParked, match="the old copy stays"):
        site.client.replay("contentGraph")
    site.send(s.folder("a"))
    status = subscription(site.client)
    assert (status.status, status.rebuild_error.hook) == (SubscriptionStatus.ACTIVE, "journal")


@pytest.mark.slow
def test_a_new_version_takes_over_from_a_parked_copy_and_notifies_of_what_that_never_reached(start):
    notified = []

    class Buggy(Created):
        def add(self, id_):
            assert id_ != "bad"
            super().add(id_)

    class Fixed(Created):
        version = 2

    def with_class(projection):
        return {
            "projections": {
                "created": {"class": projection, "catchUpHooks": {"n": notifier(notified)}}
            }
        }

    site = start(**with_class(Buggy))
    site.send(s.folder("a"))
    with pytest.raises(CatchUpHadErrors):
        site.send(s.folder("bad"))
    site.configure(**MODEL, **with_class(Fixed))
    site.restart_worker()
    eventually(lambda: subscription(site.client, "created").position == 3)
    assert (created(site), notified) == (["a", "bad"], [1, 2, 3])


@pytest.mark.slow
def test_a_changed_hook_is_filled_by_a_rebuild_and_older_code_never_writes_to_it(start):
    site = start(catch_up_hooks={"journal": journal(1)})
    site.send(s.folder("a"))
    site.configure(**MODEL, catch_up_hooks={"journal": journal(2)})
    newer = site.start_worker()
    eventually(lambda: site.sql("SELECT DISTINCT version FROM journal") == [(2,)])
    for number in range(10):
        site.send(s.folder(f"n{number}"))
    assert site.sql("SELECT version, count(*) FROM journal GROUP BY 1") == [(2, 12)]

    newer.stop()
    with pytest.raises(CatchUpHadErrors, match="Newer code"):
        site.send(s.folder("unserved"))
    status = subscription(site.client)
    assert (status.status, status.position) == (SubscriptionStatus.ERROR, 12)
    assert "Newer code built this copy" in status.error.message
    site.client.replay("contentGraph")
    site.client.wait_for(13)
    assert site.sql("SELECT version, count(*) FROM journal GROUP BY 1") == [(1, 13)]


@pytest.mark.slow
def test_a_hook_that_was_left_out_for_a_while_is_filled_again(start):
    site = start(catch_up_hooks={"journal": journal()})
    site.configure(**MODEL)
    site.restart_worker()
    site.send(s.folder("unseen"))
    site.configure(**MODEL, catch_up_hooks={"journal": journal()})
    site.restart_worker()
    eventually(lambda: site.sql("SELECT position FROM journal ORDER BY 1") == [(1,), (2,)])


@pytest.mark.slow
def test_a_worker_on_another_log_says_so_and_a_replay_mends_it(site, treering):
    site.send(s.folder("a"), s.folder("b"))
    other = treering(**MODEL)
    other.send(s.ROOT, s.folder("x"))
    site.command_service = other.command_service
    site.restart_worker()
    failure = eventually(lambda: subscription(site.client).error)
    assert "only 2 events" in failure.message
    assert "treering replay" in failure.message

    client = site.connect()
    client.replay("contentGraph")
    client.send(s.folder("y"))
    assert ids(s.tree(client.graph)) == ["root", "x", "y"]


def test_a_rebuild_clears_the_errors_of_the_hooks_that_it_runs_again(start):
    broken = {2}

    class Fragile(journal()):
        def on_after_event(self, event, envelope):
            assert envelope.position not in broken

    site = start(catch_up_hooks={"journal": Fragile})
    site.client.wait_for(site.client.send(s.folder("a")).position)
    site.client.replay("contentGraph")
    assert len(subscription(site.client).hook_errors) == 1
    broken.clear()
    site.client.replay("contentGraph")
    assert subscription(site.client).hook_errors == ()


def test_rows_do_not_depend_on_the_process_that_wrote_them(site):
    """The order of a set does, and a replay elsewhere would then differ."""
    targets = [f"target-{number}" for number in range(10)]
    site.send(s.page("home"), *map(s.page, targets), s.refer("home", *reversed(targets)))
    stored = site.sql("SELECT reference_targets FROM nodes WHERE reference_targets IS NOT NULL")
    assert stored == [(targets,)]


def test_what_is_written_once_the_worker_is_ready_is_new_to_a_first_fill(site, monkeypatch):
    class Notifying(CatchUpHook):
        def on_after_event(self, event, envelope):
            heard.append(envelope.position)

    def work_later(runner):
        gate.pass_through()
        work(runner)

    heard, gate, work = [], Gate(), Runner.work
    site.worker.stop()
    monkeypatch.setattr(Runner, "work", work_later)
    own = {"class": Created, "catchUpHooks": {"notifying": Notifying}}
    site.configure(**MODEL, projections={"urls": None, "own": own})
    site.worker = site.start_worker(site.worker.address)
    site.client.send(s.folder("new"))
    gate.open()
    eventually(lambda: subscription(site.client, "own").position == 2)
    assert heard == [2]
