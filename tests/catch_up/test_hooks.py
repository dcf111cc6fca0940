"""The five methods, their transaction and their errors: promises 4, 5 and 7."""

import sys
from contextlib import suppress

import psycopg
import pytest
import structlog

from tests import site as s
from tests.catch_up.journal import Journal, journal
from tests.site import EN, ids
from tests.staging import Gate, cut_all_connections, subscription, wait_for_blocked_session
from treering import CatchUpHadErrors, CatchUpHook, Watch, errors, events
from treering.hooks import SubscriptionStatus
from treering.testing import eventually


def test_the_methods_run_in_order_and_read_the_old_and_the_new_state(start):
    calls = []

    class Recorder(CatchUpHook):
        def note(self, method):
            node = self.context.graph.subgraph(EN).find_node_by_id("a")
            calls.append((self.context.name, method, node and node.properties["title"]))

        def on_before_catch_up(self, status):
            self.note(status)

        def on_before_event(self, event, envelope):
            self.note("before")

        def on_after_event(self, event, envelope):
            self.note("after")

        def on_after_batch_completed(self):
            self.note("batch")

        def on_after_catch_up(self):
            self.note("end")

    site = start(catch_up_hooks={"two": Recorder, "one": {"class": Recorder, "position": "start"}})
    site.send(s.folder("a", title="old"))
    eventually(lambda: ("two", "end", "old") in calls)
    calls.clear()
    site.send(s.edit("a", title="new"))
    eventually(lambda: ("two", "end", "new") in calls)
    steps = [
        ("active", "old"),
        ("before", "old"),
        ("after", "new"),
        ("batch", "new"),
        ("end", "new"),
    ]
    assert calls == [(name, *step) for step in steps for name in ("one", "two")]


def test_a_factory_gets_the_repository_state_node_types_options_and_services(start):
    class Counter(CatchUpHook):
        def __init__(self, subgraph, outbox, label):
            self.subgraph, self.outbox, self.label = subgraph, outbox, label

        def on_after_event(self, event, envelope):
            self.outbox.append((self.label, self.subgraph.count_nodes()))

    def factory(context):
        assert context.node_types["Site:Page"].is_of_type("Site:Document")
        label = context.options["prefix"] + context.repository
        return Counter(context.state.subgraph(EN), context.services["outbox"], label)

    outbox = []
    hooks = {"counter": {"factory": factory, "options": {"prefix": "in "}}}
    start(catch_up_hooks=hooks, services={"outbox": outbox}).send(s.page("a"))
    assert outbox == [("in default", 1), ("in default", 2), ("in default", 3)]


def test_promise_4_a_batch_that_is_cut_off_is_applied_once_with_its_hooks_writes(start):
    gate, built = Gate(), []

    class Holder(CatchUpHook):
        def __init__(self, context):
            built.append(self)

        def on_after_event(self, event, envelope):
            if envelope.position == 3:
                gate.pass_through()

    site = start(catch_up_hooks={"journal": Journal, "holder": Holder})
    sent = site.client.send(s.page("a"), s.page("b"))
    gate.wait_until_reached()
    builds = len(built)
    assert journal(site) == [1]
    cut_all_connections(site.database_url)
    gate.open()
    site.client.wait_for(sent)
    assert journal(site) == [1, 2, 3, 4, 5]
    assert site.sql("SELECT count(*) FROM nodes") == [(5,)]
    assert [each.position for each in site.client.flushes(after_position=1, follow=False)] == [5]
    assert len(built) == builds + 1


def test_promise_4_two_workers_never_apply_an_event_twice(start):
    gate = Gate()

    class Holder(CatchUpHook):
        def on_after_event(self, event, envelope):
            if envelope.position == 2:
                gate.pass_through()

    site = start(catch_up_hooks={"journal": Journal, "holder": Holder})
    other = site.connect(worker_address=site.start_worker().address)
    site.client.send(s.folder("n"))
    gate.wait_until_reached()
    wait_for_blocked_session(site.database_url)
    gate.open()
    for number in range(40):
        site.send(s.folder(f"n{number}", before="n"))
    assert journal(site) == list(range(1, 43))
    assert ids(other.subgraph(EN).find_child_nodes("root")) == [*(f"n{n}" for n in range(40)), "n"]


def test_promise_5_a_read_waits_for_a_write_and_can_return_to_it(start, background):
    gate = Gate()

    class Holder(CatchUpHook):
        def on_before_event(self, event, envelope):
            if envelope.position == 2:
                gate.pass_through()

    site = start(catch_up_hooks={"holder": Holder})
    impatient = site.connect(timeout=0.5)
    sent = site.client.send(s.folder("a", title="first"))
    gate.wait_until_reached()
    reading = background(site.client.subgraph(EN).find_node_by_id, "a")
    assert impatient.subgraph(EN).find_node_by_id("a") is None
    with pytest.raises(errors.PositionNotReached, match="at position 1, not yet at 2"):
        impatient.wait_for(sent)
    assert not reading.done()
    gate.open()
    assert reading.result().properties == {"title": "first"}
    site.send(s.edit("a", title="second"))
    assert site.client.reads(at=sent.position).subgraph(EN).find_node_by_id("a") == reading.result()


def raises(context):
    raise ValueError("no \0 good")


def fails_in_sql(context):
    # The query makes the graph write its pending rows, inside this call's savepoint.
    context.execute("INSERT INTO journal VALUES (-1, 'half')")
    assert context.graph.subgraph(EN).count_nodes()
    context.execute("SELECT 1 / 0")


def hides_its_sql_error(context):
    context.execute("INSERT INTO journal VALUES (-1, 'half')")
    with pytest.raises(psycopg.Error):
        context.execute("SELECT 1 / 0")


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (raises, "ValueError: no"),
        (fails_in_sql, "DivisionByZero"),
        (hides_its_sql_error, "the error was caught"),
        (lambda context: sys.exit(1), "SystemExit"),
        (lambda context: context.flush("two words"), "no cache tag"),
        (lambda context: context.services["client"][0].send(s.folder("x")), "cannot send commands"),
    ],
    ids=["raises", "sql", "caught", "exits", "tag", "command"],
)
def test_promise_7_a_failing_hook_harms_only_itself(start, fault, words):
    class Faulty(CatchUpHook):
        def on_after_event(self, event, envelope):
            if event.node_aggregate_id == "bad":
                fault(self.context)

    clients = []
    site = start(
        catch_up_hooks={"faulty": Faulty, "journal": Journal}, services={"client": clients}
    )
    clients.append(site.client)
    before, bad, after = site.client.send_all(
        [s.folder("before"), s.page("bad"), s.folder("after")]
    )
    site.client.wait_for(before)
    site.client.wait_for(after)
    with pytest.raises(
        CatchUpHadErrors, match=f"did commit.*faulty failed in on_after_event on event 3: .*{words}"
    ):
        site.client.wait_for(bad)

    assert ids(s.tree(site.client.graph)) == ["root", "before", "bad", "bad-main", "after"]
    assert journal(site) == [1, 2, 3, 4, 5]
    status = subscription(site.client)
    assert (status.status, status.lag, status.hook_error_count) == (SubscriptionStatus.ACTIVE, 0, 1)
    assert status.hook_errors[0].trace.startswith("Traceback")


def test_the_methods_after_the_commit_can_write_and_fail_but_not_halt(start):
    class Late(Journal):
        def on_after_batch_completed(self):
            if self.context.graph.subgraph(EN).find_node_by_id("a"):
                self.context.execute("INSERT INTO journal VALUES (-1)")
                raise ValueError("late")

        def on_after_catch_up(self):
            if self.context.graph.subgraph(EN).find_node_by_id("a"):
                self.context.execute("INSERT INTO journal VALUES (-2)")

    site = start(catch_up_hooks={"late": {"class": Late, "onError": "halt"}})
    site.send(s.folder("a"))
    eventually(lambda: journal(site) == [-2, 1, 2])
    status = subscription(site.client)
    assert (status.status, status.hook_errors[0].method) == (
        SubscriptionStatus.ACTIVE,
        "on_after_batch_completed",
    )


def test_promise_7_a_hook_that_halts_parks_at_the_last_good_request_and_is_retried(start):
    broken = {"bad"}

    class Strict(CatchUpHook):
        def on_after_event(self, event, envelope):
            if event.node_aggregate_id in broken:
                raise ValueError("not yet")

    site = start(
        catch_up_hooks={"journal": Journal, "strict": {"class": Strict, "onError": "halt"}}
    )
    site.worker.stop()
    site.client.send(s.folder("good"))
    sent = site.client.send(s.folder("same-request"), s.folder("bad"))
    site.restart_worker()
    with pytest.raises(CatchUpHadErrors, match="strict failed in on_after_event on event 4"):
        site.client.wait_for(sent)
    status = subscription(site.client)
    assert (status.status, status.position, status.lag, journal(site)) == (
        SubscriptionStatus.ERROR,
        2,
        2,
        [1, 2],
    )
    with pytest.raises(errors.SubscriptionIsParked, match="not yet"):
        site.client.subgraph(EN).count_nodes()
    assert site.connect().subgraph(EN).count_nodes() == 2

    broken.clear()
    eventually(lambda: subscription(site.client).status is SubscriptionStatus.ACTIVE)
    assert journal(site) == [1, 2, 3, 4]


def test_promise_7_an_operator_sees_which_hook_hangs_on_which_event(start):
    gate = Gate()

    class Stuck(CatchUpHook):
        def on_before_event(self, event, envelope):
            if envelope.position == 2:
                gate.pass_through()

    site = start(catch_up_hooks={"stuck": Stuck})
    site.client.send(s.folder("a"))
    call = eventually(lambda: subscription(site.client).running)
    assert site.client.send(s.folder("writes-go-on")).position == 3
    gate.open()
    assert (call.hook, call.method, call.position) == ("stuck", "on_before_event", 2)
    assert "pass_through" in call.trace


def test_a_hook_cannot_change_the_event_that_is_applied(start):
    class Vandal(CatchUpHook):
        def on_before_event(self, event, envelope):
            for field in ("initial_property_values", "property_values"):
                values = getattr(event, field, {})
                for each in values.values():
                    if isinstance(each.value, list):
                        each.value.clear()
                values.clear()

    listing = {"properties": {"title": {}, "words": {"type": "array"}}}
    site = start(
        node_types=s.NODE_TYPES | {"Site:Listing": listing}, catch_up_hooks={"vandal": Vandal}
    )
    site.send(s.create("a", "root", "Site:Listing", title="A"), s.edit("a", words=["x"]))
    site.send(s.create("b", "root", "Site:Listing", words=["x"]), s.edit("b", title="A"))
    for id_ in "ab":
        found = site.client.subgraph(EN).find_node_by_id(id_)
        assert found.properties == {"title": "A", "words": ["x"]}


@pytest.mark.slow
def test_a_batch_ends_only_at_the_end_of_a_request(start):
    ends = []

    class Ends(CatchUpHook):
        def on_after_batch_completed(self):
            ends.append(self.context.graph.subgraph(EN).count_nodes())

    site = start(catch_up_hooks={"ends": Ends}, projections={"contentGraph": {"batchSize": 3}})
    site.worker.stop()
    ends.clear()
    list(site.client.send_all(s.page(f"n{number}") for number in range(5)))
    site.restart_worker()
    eventually(lambda: 11 in ends)
    assert ends == [5, 9, 11]


def test_the_worker_serves_reads_without_the_command_service_and_reconnects(site):
    site.send(s.folder("a"))
    site.command_service.stop()
    assert site.client.subgraph(EN).find_node_by_id("a")
    site.restart_command_service()
    site.send(s.folder("b"))
    assert site.client.subgraph(EN).find_node_by_id("b")


def test_hooks_see_workspace_events_and_know_what_was_published(start):
    seen = []

    class Witness(CatchUpHook):
        def on_after_event(self, event, envelope):
            seen.append(
                (type(event), event.workspace_name, envelope.author, envelope.published_from)
            )

    site = start(catch_up_hooks={"witness": Witness})
    site.send(s.fork("draft"), s.folder("a", ws="draft"), author="editor")
    site.send(s.publish("draft"), author="reviewer")
    assert seen[1:] == [
        (events.WorkspaceWasCreated, "draft", "editor", None),
        (events.NodeAggregateWithNodeWasCreated, "draft", "editor", None),
        (events.NodeAggregateWithNodeWasCreated, "live", "editor", "draft"),
        (events.WorkspaceWasPublished, "draft", "reviewer", None),
    ]


def test_a_watch_takes_a_star_for_all_workspaces_and_doubts_misspelt_names(start):
    seen = []

    class Everywhere(CatchUpHook):
        watch = Watch(workspaces="*", node_types="Site:Folder,Site:Pge", properties=("titel",))

        def on_node_change(self, change):
            seen.append(change.node.workspace_name)

    with structlog.testing.capture_logs() as logged:
        site = start(catch_up_hooks={"everywhere": Everywhere})
    site.send(s.fork("draft"), s.folder("a", at=s.FR, ws="draft"))
    assert seen == ["draft"]
    hints = [x["problem"].split("Did you mean ")[1] for x in logged if "problem" in x]
    assert hints == ["'Site:Page'?", "'title'?"]


@pytest.mark.parametrize("ending", ["an error", "Rollback", "force_rollback"])
def test_a_hook_that_rolls_back_a_block_of_its_own_takes_no_graph_rows_along(start, ending):
    counts = []

    class Careful(CatchUpHook):
        def on_after_event(self, event, envelope):
            # To count, the graph first writes its pending rows.
            count = self.context.graph.subgraph(EN).count_nodes
            block = self.context.connection.transaction(force_rollback=ending == "force_rollback")
            with suppress(psycopg.DataError), block:
                count()
                if ending == "an error":
                    self.context.execute("SELECT 1 / 0")
                elif ending == "Rollback":
                    raise psycopg.Rollback
            counts.append(count())

    sandbox = start(catch_up_hooks={"careful": Careful})
    sandbox.send(s.folder("a"), s.folder("b"))

    assert ids(sandbox.client.graph.subgraph(EN).find_child_nodes("root")) == ["a", "b"]
    assert counts == [1, 2, 3]
