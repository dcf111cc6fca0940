"""A marker travels as far as it can, is erased, and is found nowhere."""

import json
import os

import pytest

from command_service.erasure import runner, steps
from tests import site as s
from tests.erasure.site import MARKER, REASON, SLUG, dumps, is_marked, marked_tables, values
from tests.flows import shop
from tests.queue.helpers import ALL_CONTENT, drain
from tests.random_commands import RandomEditor
from tests.site import DE, EN, FR
from tests.staging import Gate, command_line
from tests.test_random_histories import everything, stored_in_command_service
from treering import CatchUpHook, CommandHook, Watch, commands, errors
from treering.flows import JobStatus, document_id
from treering.model.urls import Outcome
from treering.testing import eventually

CUSTOMER = "Shop:Customer"
MATCH = {
    "matchRulesets": [{"weight": 10, "matchRules": [{"entityPropertyPath": "phone"}]}],
    "thresholds": [{"score": 10, "action": "merge"}],
}
LOAD = shop.flow(
    shop.ingest(),
    shop.mapping(
        CUSTOMER,
        {"email": "mail", "phone": "phone", "city": "city", "tags": "tags"},
        attachSourceDocument=True,
    ),
    shop.step("mastering", matchOptions=MATCH, targetEntityType=CUSTOMER),
)
ROWS = f"id,mail,phone,city,tags\n{SLUG},{SLUG}@x.test,551,Lyon,{SLUG}\nb,b@x.test,551,Graz,vip\n"
PERSON = document_id(f"/{SLUG}.json")


class Chatty(CatchUpHook):
    """Passes titles on in every way that a hook has."""

    def on_node_change(self, change):
        if (title := change.node.properties.get("title")) and change.node.point == EN:
            self.context.trigger("crm", "seen", {"note": f"Saw {title.upper()}.", "count": 1})
            self.context.flush(f"Title_{title.split()[0].encode('ascii', 'ignore').decode()}_x")


class Clumsy(CatchUpHook):
    def on_node_change(self, change):
        if (title := change.node.properties.get("title")) and not change.erased:
            raise ValueError(f"Cannot index {title.split()[-1]!a}")


class Trimming(CommandHook):
    command_types = (commands.SetNodeProperties,)

    def on_before_handle(self, command):
        if "data" in command.property_values:
            raise KeyError(command.property_values["data"])
        if title := command.property_values.get("title"):
            command.property_values["title"] = title.strip()
        return command


def travel(site):
    client, queue = site.client, site.client.queue
    queue.subscribe("index", "content", *ALL_CONTENT, watch=Watch(workspaces=("*",)))
    queue.subscribe("index", "crm", "seen")
    client.send(s.folder("home", name="home"), s.folder("other", "home", title="Ferries"))
    client.send(s.fork("first"), s.page("team", "home", ws="first", uriPathSegment="team"))
    data = {"picture": f"asset://{SLUG}", "list": [MARKER]}
    client.send(
        s.page("jane", "team", ws="first", title=MARKER, uriPathSegment=SLUG, data=data),
        s.folder("cv", "jane", ws="first", uriPathSegment="cv"),
        s.vary("home", FR, ws="first"),
        s.refer("jane", "other", ws="first", note=MARKER),
    )
    client.send(s.publish("first"))
    client.send(s.vary("jane", DE), s.edit("jane", title=f" Dr {MARKER} "))
    client.send(s.move("cv", "other"))
    client.send(s.copy("team", "other", ids={"team": "team-2", "jane": "jane-2"}))
    client.send(s.copy("jane-2", "other", ids={"jane-2": "jane-3"}))
    client.send(s.edit("jane-3", title="Vacancy", uriPathSegment="vacancy"))
    client.send(s.fork("gone"), s.copy("jane", "home", ws="gone"), s.discard("gone"))
    client.send(s.fork("open"), s.edit("jane", ws="open", title=f"Prof {MARKER}"))
    client.send(s.copy("jane", "home", ws="open", ids={"jane": "jane-4"}))
    client.send(s.edit("other", ws="open", title="Night ferries"), s.rebase("open"))
    with pytest.raises(errors.CommandHookFailed):
        client.send(s.edit("jane", data=[MARKER]))
    client.wait_for(client.head())
    for message in queue.pull("index", 50):
        queue.fail(message, reason=f"Refused {message.data_json}")

    (file := site.folder / "customers.csv").write_text(ROWS)
    assert client.flows.run("load", [file]).status is JobStatus.FINISHED
    client.send(s.edit(PERSON, city=MARKER))
    file.write_text(ROWS.replace("Lyon", "Nice"))
    assert client.flows.run("load", [file]).step_responses[1].differences
    client.wait_for(client.head())


@pytest.mark.slow
def test_a_marker_is_erased_from_everywhere(start, tmp_path):
    site = start(
        catch_up_hooks={"chatty": Chatty, "clumsy": Clumsy},
        command_hooks={"trimming": Trimming},
        flows=shop.write_flows(tmp_path, {"load": LOAD})["flows"],
    )
    client = site.client
    travel(site)
    client.replay("urls")
    site.command_service.service._tidy()
    positions = [x.position for _, x in client.events() if x.ends_request]
    past = client.reads(at=positions[4])
    assert values(past, "jane")["title"] == MARKER
    assert client.urls.resolve_url(f"/en/team/{SLUG}/cv.html").outcome is Outcome.MOVED
    ids = [(x.position, x.id, x.recorded_at) for _, x in client.events()]
    travelled = marked_tables(site)
    assert travelled >= {
        *("log.events", "log.nodes", "log.fields", "log.jobs", "log.job_records"),
        *("log.command_notes", "log.hook_errors", "past.old_nodes"),
        *("contentgraph.nodes", "contentgraph.fields", "contentgraph.asset_mentions"),
        *("urls.nodes", "urls.departures"),
        *("worker.queue_items", "worker.hook_errors", "worker.flushes"),
    }

    rehearsed = client.erase(nodes=["jane", PERSON], reason=REASON, dry_run=True)
    assert client.head() == positions[-1]
    assert marked_tables(site) == travelled
    report = client.erase(nodes=["jane", PERSON], reason=f"{REASON} by {MARKER}", author="dpo")

    assert marked_tables(site) == set()
    assert not is_marked(dumps(site))
    assert (report.nodes, report.rewritten_events) == (rehearsed.nodes, rehearsed.rewritten_events)
    through = {x.node_aggregate_id: x.reached_through for x in report.nodes}
    assert through.items() >= {("jane", ""), ("jane-2", "jane"), ("jane-4", "jane")}
    log = list(client.events())
    assert [(x.position, x.id, x.recorded_at) for _, x in log[: len(ids)]] == ids
    assert {(x.reason, y.author) for x, y in log[len(ids) :]} == {
        (f"{REASON} by [erased] [erased]", "dpo")
    }
    assert not is_marked(b"".join(client.export_events()).decode())
    assert "title" not in values(past, "jane")
    history = {x: everything(client.reads(at=x)) for x in (*positions[3::12], client.head())}
    assert not is_marked(repr(history))
    assert client.urls.resolve_url(f"/en/team/{SLUG}/cv.html").outcome is Outcome.NOT_FOUND

    # What is not the person's stays.
    assert values(client, "jane") == values(client, "jane", DE) == values(client, "jane-2") == {}
    assert values(client, "jane-3") == {"title": "Vacancy", "uriPathSegment": "vacancy"}
    (merged,) = (x for x in client.flows.documents("final") if "-merged/" in x.uri)
    assert (merged.instance[CUSTOMER]["tags"], merged.uri in through) == (["vip"], False)
    assert values(client, document_id("/b.json"))["phone"] == "551"
    errors_left = site.in_worker("SELECT failure ->> 'message' FROM treering_worker.hook_errors")
    assert ("ValueError: Cannot index 'Ferries'",) in errors_left
    notes = [x.data for x in drain(client.queue, "index") if x.module == "crm"]
    assert {"note": "Saw NIGHT FERRIES.", "count": 1} in notes
    assert {"note": "[erased]", "count": 1} in notes

    assert stored_in_command_service(site) == history[client.head()]
    client.replay("contentGraph")
    assert {x: everything(client.reads(at=x)) for x in history} == history

    client.wait_for(client.send(s.publish("open", rebase=True)).position)
    assert values(client, "other")["title"] == "Night ferries"
    assert values(client, "jane-4") == {}
    command_line(site, "restore", "jane", "--at", str(positions[7]))
    assert values(client, "jane") == {}
    job = client.flows.run("load", [shop.Shop(site, tmp_path).file(ROWS.replace(SLUG, "a"))])
    assert job.status is JobStatus.FINISHED
    assert marked_tables(site) == set()


@pytest.mark.slow
def test_a_property_goes_from_a_merged_entity_its_sources_and_their_notes(start, tmp_path):
    site = start(flows=shop.write_flows(tmp_path, {"load": LOAD})["flows"])
    client, loads = site.client, shop.Shop(site, tmp_path)
    rows = f"id,mail,phone,city,tags\na,{SLUG}@x.test,551,Lyon,\nb,quuxwing@y.test,551,Graz,vip\n"
    loads.run("load", rows)
    (merged,) = (document_id(x) for x in loads.documents("final") if "-merged/" in x)
    # As a custom step notes what it has replaced.
    replaced = {"load/fix": {EN.key: {"email": {f'"old-{SLUG}"': None}}}}
    metadata = values(client, merged)["flowMetadata"] | {"replaced": replaced}
    client.send(s.edit(merged, flowMetadata=metadata))
    before = values(client, merged)

    client.erase(nodes=[merged], properties=["email"], reason=REASON)

    assert marked_tables(site) == set()
    left = values(client, merged)
    assert before.keys() - left.keys() == {"email"}
    assert "email" not in json.dumps(left["flowMetadata"])
    assert left["flowEnvelope"]["headers"]["alternatives"].keys() == {"city"}
    job = loads.run("load", rows.replace(SLUG, "new").replace("quuxwing@y.test", ""))
    assert job.status is JobStatus.FINISHED
    assert values(client, merged)["email"] == "new@x.test"


@pytest.mark.slow
def test_an_authors_name_is_erased_from_everywhere(start, tmp_path):
    load = shop.flow(shop.ingest(headers={"by": "currentUser"}))
    site = start(
        command_hooks={"trimming": Trimming},
        flows=shop.write_flows(tmp_path, {"load": load})["flows"],
    )
    client, own = site.client, site.connect(author=MARKER)
    client.queue.subscribe("index", "content", *ALL_CONTENT, "after_workspace_publish")
    client.queue.subscribe("index", "crm", "seen")
    own.send(s.folder("home"), s.folder("lost"), s.fork("draft"), s.fork("late"))
    own.send(s.edit("home", ws="draft", title=" Harbour "), s.edit("lost", ws="late", rank=1))
    own.send(s.publish("draft"), s.edit("home", ws="late", rank=2))
    client.send(s.remove("lost"), author="editor")
    assert client.send(s.rebase("late", "force")).skipped
    own.queue.trigger("crm", "seen", {"by": MARKER})
    own.flows.run("load", [shop.Shop(site, tmp_path).file(shop.numbered(3))])
    client.wait_for(client.head())
    assert marked_tables(site) >= {"log.requests", "log.jobs", "log.nodes", "worker.queue_items"}

    own.erase(author_name=MARKER, reason=f"{MARKER} has left")

    assert marked_tables(site) == set()
    *_, (event, envelope) = client.events()
    assert (event.reason, envelope.author) == ("[erased] has left", "[erased]")
    assert event.erased_author.matches(MARKER) and not event.erased_author.matches("editor")
    assert [x.author for _, x in client.history("lost")] == ["[erased]", "editor"]
    assert [x.instance["title"] for x in client.flows.documents("staging")] == [
        f"title-{n}" for n in (1, 2, 3)
    ]
    client.send(s.publish("late"))
    assert values(client, "home") == {"title": "Harbour", "rank": 2}


def plant(client, edits=0):
    client.send(s.folder("home"), s.folder("jane", "home", title=MARKER, rank=1))
    client.send(s.copy("jane", "home", ids={"jane": "copy"}))
    client.send(s.copy("copy", "home", ids={"copy": "second"}), s.edit("copy", title="Vacancy"))
    for number in range(edits):
        client.send(s.edit("jane", slug=f"{SLUG}-{number}"))


@pytest.fixture
def small_steps(monkeypatch):
    monkeypatch.setattr(steps, "STEP_NODES", 1)
    monkeypatch.setattr(steps, "STEP_EVENTS", 3)


def hold_after_each_step(monkeypatch, hold):
    take = runner._WritingHand.take

    def held(hand, plan):
        step = take(hand, plan)
        hold(step)
        return step

    monkeypatch.setattr(runner._WritingHand, "take", held)


def test_a_crash_after_any_step_is_finished_without_a_person(start, monkeypatch, small_steps):
    site, crashes = start(), []
    plant(site.client, edits=5)
    monkeypatch.setattr("treering._server.runtime.tasks._RETRY_SECONDS", 0.01)

    def crash(step):
        crashes.append(step)
        raise SystemExit

    hold_after_each_step(monkeypatch, crash)
    report = site.client.erase(nodes=["jane"], reason=REASON)

    assert marked_tables(site) == set()
    assert [x.node_aggregate_id for x in report.nodes] == ["second", "copy", "jane"]
    assert len(crashes) > 4 and max(len(x.rewritten) for x in crashes) <= 3
    assert values(site.client, "copy") == {"title": "Vacancy"}


@pytest.mark.slow
def test_another_replica_finishes_it_and_editors_write_meanwhile(
    start, monkeypatch, small_steps, background
):
    site, gate = start(), Gate()
    client = site.client
    plant(client)
    client.send(s.fork("draft"), s.edit("jane", ws="draft", slug=SLUG))
    first, gates = site.command_service, [gate]
    hold_after_each_step(monkeypatch, lambda _: gates and gates.pop().pass_through())
    erasing = background(site.connect(retry_seconds=0).erase, nodes=["jane"], reason=REASON)
    gate.wait_until_reached()

    client.send(s.publish("draft"), s.copy("jane", "home", ids={"jane": "late"}))
    site.start_command_service()
    first.ask_to_stop()
    with pytest.raises(errors.ServiceUnavailable):
        erasing.result()
    gate.open()
    first.stop()
    eventually(lambda: site.sql("SELECT ended_at FROM treering_default__log.erasures")[0][0])

    site.command_service = site.start_command_service(first.address)
    client.wait_for(client.head())
    assert marked_tables(site) == set()


@pytest.mark.slow
def test_what_spreads_between_two_steps_is_erased_too(start, monkeypatch, small_steps):
    site = start()
    client = site.client
    plant(client)
    client.send(s.fork("draft"), s.edit("jane", ws="draft", slug=SLUG))
    meanwhile = [
        [s.publish("draft", rebase=True), s.edit("second", title=f"Ask {MARKER}", rank=7)],
        [s.copy("home", "root", ids={"jane": "late"}), s.edit("copy", title="Taken")],
    ]
    hold_after_each_step(monkeypatch, lambda _: meanwhile and client.send(*meanwhile.pop()))

    client.erase(nodes=["jane"], reason=REASON)

    assert marked_tables(site) == set()
    assert [values(client, x) for x in ("late", "copy", "second")] == [
        {},
        {"title": "Taken"},
        {"rank": 7},
    ]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("TREERING_ERASURE_SEEDS", "1"))))
def test_random_histories_lose_the_marker_and_replay_alike(start, seed):
    site = start()
    client, editor = site.client, RandomEditor(site.client, seed)
    named, positions = set(), []
    for step in range(60):
        editor.step()
        workspace = editor.random.choice(client.graph.find_workspaces()).name
        pages = [x for x in s.tree(client.graph, EN, workspace) if "title" in x.properties]
        if pages and step % 10 == 5:
            named.add((page := pages[-1]).id)
            client.send(s.edit(page.id, at=page.origin, ws=workspace, title=f"{MARKER} {step}"))
            client.send(s.copy(editor.random.choice((page.id, pages[0].id)), "root", ws=workspace))
            positions.append(client.head())
    before = json.dumps(titles(client))

    client.erase(nodes=sorted(named), properties=["title"], reason=REASON)

    assert marked_tables(site) == set()
    assert is_marked(before) and json.dumps(titles(client)) != before
    history = {x: everything(client.reads(at=x)) for x in (*positions, client.head())}
    assert stored_in_command_service(site) == history[client.head()]
    client.replay("contentGraph")
    assert {x: everything(client.reads(at=x)) for x in history} == history
    for each in client.graph.find_workspaces():
        if each.base_name:
            client.send(s.rebase(each.name, "force"), wait=True)
    assert marked_tables(site) == set()


def titles(client):
    return [y.properties.get("title") for x in everything(client.graph).values() for y in x[0]]
