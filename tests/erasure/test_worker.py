"""What hooks, subscribers and caches hear, and a worker that is not there in time."""

import pytest

from tests import site as s
from tests.erasure.site import MARKER, REASON, SLUG, marked_tables, values
from tests.manual import snippets
from tests.queue.helpers import drain
from tests.staging import Gate
from tests.urls.site import page
from treering import CatchUpHook, ChangeKind, Projection, Watch, events
from treering.model.urls import Outcome
from treering.testing import eventually


class Titles(Projection):
    """Knows nothing of erasure."""

    tables = "CREATE TABLE titles (title text)"

    def apply(self, event, envelope):
        if title := getattr(event, "initial_property_values", {}).get("title"):
            self.context.execute("INSERT INTO titles VALUES (%s)", [title.value])


def test_hooks_subscribers_and_caches_are_told(start):
    heard = []

    class Listener(CatchUpHook):
        watch = Watch(properties=("title",))

        def on_after_event(self, event, envelope):
            if isinstance(event, events.ValuesWereErased):
                heard.append([(x.node_aggregate_id, x.names) for x in event.nodes])

        def on_node_change(self, change):
            if change.erased:
                heard.append((change.node.point, change.kinds, change.before.properties))

    subscribers = {"index": {"attempts": 1, "events": {"content": ["after_add", "after_edit"]}}}
    site = start(catch_up_hooks={"listener": Listener}, subscribers=subscribers)
    client, queue = site.client, site.client.queue
    queue.subscribe("archive", "erasure", "after_erase")
    drain(queue, "index")
    site.send(s.folder("jane", at=s.FR, title=MARKER, rank=1))
    (failed,) = queue.pull("index")
    queue.fail(failed, reason=MARKER[:4])
    site.send(s.folder("gone", at=s.FR, title=MARKER), s.folder("other", at=s.FR, title="Ferries"))
    busy, _ = queue.pull("index", 2)
    past = client.reads(at=client.head())
    site.send(s.remove("gone", at=s.FR))
    readings = {"gone": past, "jane": client.reads(), "other": client.reads()}
    for id_, reads in readings.items():
        assert values(reads, id_, s.FR)["title"]
    head = client.head()

    client.erase(nodes=["jane", "gone"], properties=["title"], reason=REASON)
    queue.fail(busy, reason=busy.data_json)

    assert marked_tables(site) == set()
    assert heard == [
        [("jane", ("title",)), ("gone", ("title",))],
        (s.FR, (ChangeKind.UPDATED,), {"rank": 1}),
    ]
    flushed = {x for each in client.flushes(after_position=head, follow=False) for x in each.tags}
    assert [id_ for id_, x in readings.items() if flushed & set(x.cache_tags)] == ["gone", "jane"]
    assert values(past, "gone", s.FR) == {}
    (told,) = eventually(lambda: drain(queue, "index"))
    assert (told.event, told.change.erased, told.change.properties) == (
        "after_edit",
        True,
        ("title",),
    )
    assert queue.item(failed.id).reason == "Superseded by a later event."
    (summary,) = drain(queue, "archive")
    assert [x["nodeAggregateId"] for x in summary.data["nodes"]] == ["jane", "gone"]


def test_old_urls_go_only_with_the_segment_that_they_had(start):
    site = start()
    client = site.client
    client.send(s.folder("home", name="home"), page("a"), page("jane", "a", SLUG), page("cv", "a"))
    client.send(s.move("cv", "jane"))
    client.send(s.copy("jane", "home", ids={"jane": "copy", "cv": "cv-2"}))
    for segment in ("vacancy", "jobs"):
        client.send(s.edit("copy", uriPathSegment=segment))
    client.send(s.move("cv", "home"))

    client.erase(nodes=["jane"], properties=["uriPathSegment"], reason=REASON)

    outcomes = {
        Outcome.NOT_FOUND: [f"A/{SLUG}", f"A/{SLUG}/CV", SLUG, f"{SLUG}/CV"],
        Outcome.MOVED: ["A/CV", "vacancy", "vacancy/CV"],
        Outcome.PAGE: ["A/jane", "jobs", "CV"],
    }
    for outcome, paths in outcomes.items():
        assert {client.urls.resolve_url(f"/en/{x}.html").outcome for x in paths} == {outcome}
    assert marked_tables(site) == set()


@pytest.mark.slow
def test_a_worker_that_was_down_erases_when_it_is_back(start):
    exec(snippets("docs/erasure.md")[0], names := {})
    site = start(projections={"titles": Titles}, catch_up_hooks={"archive": names["Archive"]})
    archive = "treering_default_contentgraph.archive"
    site.in_worker(f"INSERT INTO {archive} VALUES ('jane', 'title', '{SLUG}')")
    client = site.client
    client.queue.subscribe("index", "content", "after_add", "after_edit")
    site.send(s.folder("jane", title=MARKER), s.folder("other", title="Ferries"))
    site.worker.stop()
    client.send(s.edit("jane", slug=SLUG), s.copy("jane", "other"))

    report = client.erase(nodes=["jane"], reason=REASON, wait=False)
    assert not any(each.startswith("log.") for each in marked_tables(site))
    site.worker = site.start_worker(site.worker.address)
    client.wait_for(report.position)

    eventually(lambda: marked_tables(site) == set())
    assert site.in_worker("TABLE treering_default_titles.titles") == [("Ferries",)]


@pytest.mark.slow
def test_copies_that_are_behind_or_half_built_lose_what_they_have_fetched(start, background):
    gates = {}

    class Slow(CatchUpHook):
        tables = "CREATE TABLE slow (n integer)"

        def on_after_event(self, event, envelope):
            if title := getattr(event, "initial_property_values", {}).get("title"):
                if gate := gates.pop(self.context.name, None):
                    gate.pass_through()
                if self.context.name == "behind":
                    self.context.trigger("crm", "seen", [title.value])

    projections = {"urls": {"catchUpHooks": {"behind": Slow}}}
    site = start(catch_up_hooks={"rebuilt": Slow}, projections=projections)
    client, behind, rebuilt = site.client, Gate(), Gate()
    client.queue.subscribe("index", "crm", "seen")
    gates["behind"] = behind
    client.wait_for(client.send(s.folder("jane", title=MARKER)), ["contentGraph"])
    gates["rebuilt"] = rebuilt
    replaying = background(site.connect().replay, "contentGraph")
    behind.wait_until_reached()
    rebuilt.wait_until_reached()

    report = client.erase(nodes=["jane"], reason=REASON, wait=False)
    client.wait_for(report.position, ["contentGraph"])
    behind.open()
    rebuilt.open()
    replaying.result()
    client.wait_for(report.position)

    assert marked_tables(site) == set()
    assert [x.data for x in drain(client.queue, "index")] == [["[erased]"]]
    assert site.in_worker("SELECT erased FROM treering_worker.erasures") == [(None,)]


@pytest.mark.slow
def test_errors_and_messages_about_values_that_the_history_has_dropped_go_too(start):
    class Clumsy(CatchUpHook):
        def on_after_event(self, event, envelope):
            if title := getattr(event, "initial_property_values", {}).get("title"):
                raise ValueError(title.value)

    site = start(catch_up_hooks={"clumsy": Clumsy})
    client = site.client
    client.queue.subscribe("index", "crm", "seen")
    client.wait_for(client.send(s.folder("jane", title=MARKER)).position)
    client.queue.trigger("crm", "seen", MARKER, key="jane")
    client.queue.trigger("crm", "seen", "Ferries", key="other")
    horizon = site.send(s.edit("jane", title="Somebody")).position
    graph = "treering_default_contentgraph"
    site.in_worker(
        f"""DELETE FROM {graph}.moments WHERE position < {horizon};
        DELETE FROM {graph}.nodes WHERE valid_to <= {horizon};
        DELETE FROM {graph}.fields WHERE valid_to <= {horizon}"""
    )

    client.erase(nodes=["jane"], reason=REASON)

    assert marked_tables(site) == set()
    assert [x.data for x in drain(client.queue, "index")] == ["[erased]", "Ferries"]
