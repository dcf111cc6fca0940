"""What a release has stored opens whole, and what was built against its protos still fits."""

import json
import re
import subprocess
import sys
from pathlib import Path

import psycopg
import pytest

from tests import site as s
from tests.releases.contents import contents, projected
from tests.staging import subscription
from tests.workspaces.desk import publish_some
from treering import NodeFilter, errors, migrations
from treering.model.events import WorkspaceWasPublished
from treering.testing import Sandbox, eventually

PROTOS = Path(__file__).parents[2] / "protos"
RELEASES = sorted(each.parent for each in Path(__file__).parent.glob("*/treering.yaml"))

only_0_1 = pytest.mark.parametrize("release", RELEASES[:1], ids=["0.1"])

SHAPE = """
    SELECT table_schema::text, table_name::text,
        concat_ws(' ', column_name, udt_name, collation_name, is_nullable, column_default)
    FROM information_schema.columns WHERE table_schema LIKE 'treering%'
    UNION SELECT schemaname::text, tablename::text, indexdef
    FROM pg_indexes WHERE schemaname LIKE 'treering%'
"""


@pytest.fixture(scope="module", params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture
def load(release, treering, tmp_path):
    """Starts on the release's database, after further statements."""
    sandbox = Sandbox(treering.empty_database(), tmp_path)

    def load(statements=""):
        with psycopg.connect(sandbox.database_url) as connection:
            connection.execute((release / "database.sql").read_bytes() + statements.encode())
        sandbox.configure(release / "treering.yaml")
        sandbox.start()
        return sandbox

    yield load
    sandbox.close()


@pytest.fixture
def opened(load):
    return load()


def known_part(found, known):
    """Records may have gained fields since."""
    if isinstance(found, dict) and isinstance(known, dict):
        return {key: known_part(found[key], known[key]) for key in known if key in found}
    if isinstance(found, list) and isinstance(known, list) and len(found) == len(known):
        return list(map(known_part, found, known))
    return found


def test_its_database_is_read_whole_replayed_and_written_to(release, opened):
    stored = json.loads((release / "contents.json").read_text())
    past, known, client = stored["past"], stored["contents"], opened.client
    assert all(known.values())
    assert known_part(contents(opened, past), known) == known

    titled = NodeFilter(property_value="title = 'Fähren'")
    assert s.ids(client.subgraph(s.EN).find_descendant_nodes("root", titled)) == ["ferries"]

    exported = b"".join(client.export_events())
    assert not re.search(rb'"type":"(array<)?Asset|"initiatingTimestamp":"[^"]*[.Z]', exported)
    assert b"__flow_object_type" in exported

    before = projected(opened, past)
    client.replay("contentGraph"), client.replay("urls")
    after = projected(opened, past)
    if release.name == "0.1":
        # Its worker did not note who had changed a draft.
        assert all(each.pop("author") for each in after["unpublished"])
        assert {each.pop("author") for each in before["unpublished"]} == {""}
    assert after == before

    assert opened.send(publish_some(pages=[("home", None)])).position > len(known["events"])
    assert client.subgraph(s.EN).find_node_by_id("home").properties["title"] == "Draft"
    assert client.subgraph(s.EN).find_node_by_id("fish").parent_id == "home"
    opened.send(s.publish("draft"))
    assert client.subgraph(s.EN).find_node_by_id("fish").parent_id == "market"
    assert "ordered" in {each.event for each in client.queue.pull("search", max_messages=100)}


@pytest.mark.slow
def test_its_nodes_are_indexed_as_a_replay_would(opened):
    def indexed():
        return opened.sql("""
            SELECT stream, aggregate, origin, valid_from, search_text, shape, created,
                original_created, last_modified, original_last_modified
            FROM nodes WHERE era = 9223372036854775807 AND stream = 0 ORDER BY 1, 2, 3, 4
        """)

    upgraded = indexed()
    assert any("fähren" in text for _, _, _, _, text, *_ in upgraded)
    opened.client.replay("contentGraph")
    assert indexed() == upgraded


@pytest.mark.slow
def test_its_drafts_overwrite_nothing_and_its_pages_have_a_history(opened):
    replaced = opened.client.subgraph(s.EN).find_node_by_id("home").properties.get("title")
    opened.send(s.edit("home", title="Newer"))
    opened.client.pages.publish("fish", "draft")
    with pytest.raises(errors.WorkspaceRebaseFailed, match=r"Draft.*Newer"):
        opened.send(s.publish("draft"))
    assert next(opened.client.pages.history("home")).edits[0].old == replaced
    opened.send(s.edit("home", title=replaced), s.publish("draft", rebase=True))


@only_0_1
def test_its_requests_are_explained_as_far_as_their_events_tell(load):
    """A long one is added, which creates 201 workspaces."""
    client = load("""
        INSERT INTO treering_default__log.events
        SELECT position + n, n, 'RootWorkspaceWasCreated',
            json_build_object('workspaceName', 'w' || n, 'newContentStreamId', 'w' || n),
            '{}', recorded_at, '', n = 201, 99
        FROM treering_default__log.head, generate_series(1, 201) AS n;
        UPDATE treering_default__log.head SET position = position + 201;
    """).client
    first = client.explain(1).request
    assert (first.author, first.commands[0].type) == ("editor", "CreateRootNodeAggregateWithNode")
    assert first.gaps[0].startswith("Treering 0.1 stored this request.")

    envelope = next(x for event, x in client.events() if isinstance(event, WorkspaceWasPublished))
    publish = client.explain(envelope.position).request
    sent = [(x.node_aggregate_id, x.workspace_name) for x in publish.commands]
    assert (publish.author, sent) == (envelope.author, [("fish", "draft")])

    long = client.explain(client.head() - 100).request
    assert (long.event_count, len(long.workspace_names), long.author) == (201, 201, None)
    assert [(x.type, x.count) for x in long.event_counts] == [("RootWorkspaceWasCreated", 201)]


@pytest.mark.parametrize("release", RELEASES[1:], ids=lambda folder: folder.name)
@pytest.mark.slow
def test_its_long_and_held_drafts_go_on_and_its_migration_and_erasure_stand(release, opened):
    client = opened.client
    log = [event for event, _ in client.events()]
    assert any(getattr(each, "renewal", None) for each in log)
    assert any(getattr(each, "held_back", False) for each in log)

    assert [x.outcome for x in migrations.run(client, release / "migrations")] == ["alreadyRan"]
    opened.send(s.publish("long", rebase=True))
    hours = client.subgraph(s.EN, excluded_tags=()).find_node_by_id("hours")
    assert hours.properties["text"] == "Take 63"
    with pytest.raises(errors.WorkspaceRebaseFailed) as refusal:
        opened.send(s.rebase("held"))
    assert [each.node_aggregate_id for each in refusal.value.conflicts] == ["stall"]
    assert not re.search(rb"555 0100|leaver", (release / "database.sql").read_bytes())


@pytest.mark.slow
def test_its_past_can_be_restored_and_its_job_undone(release, load):
    def tree(graph):
        return [(x.id, x.origin, x.properties, x.tags) for p in s.POINTS for x in s.tree(graph, p)]

    # 0.1's compaction kept no archive.
    compacted = """
        DELETE FROM treering_default__log.nodes WHERE aggregate = 'gone';
        DELETE FROM treering_default__log.placements WHERE aggregate = 'gone';
    """
    client = load(compacted if release.name == "0.1" else "").client
    past = json.loads((release / "contents.json").read_text())["past"]
    client.restore("root", past, extent="subtree")
    assert tree(client.reads()) == tree(client.reads(past))

    (job,) = client.flows.jobs()
    assert list(client.flows.documents("staging"))
    assert client.undo(job.position).job_id == job.job_id
    assert not list(client.flows.documents("staging"))


@pytest.mark.slow
def test_its_tables_are_migrated_to_those_of_a_new_database(release, opened, treering):
    new = treering(release / "treering.yaml")
    assert set(opened.sql(SHAPE)) == set(new.sql(SHAPE))


@only_0_1
def test_its_pending_rebuild_goes_on_and_its_other_schemas_are_kept_or_tidied(load, release):
    """The rebuild of `urls` is about to switch, `sitemap` is detached, and a copy is retired."""
    sandbox = load("""
        UPDATE treering_worker.copies SET is_serving = false WHERE subscription = 'urls';
        ALTER SCHEMA treering_default_urls RENAME TO treering_default_urls__rebuild;
        INSERT INTO treering_worker.copies
            (repository, subscription, is_serving, versions, position, last_event_id, boot_until)
        SELECT repository, name, true, '{"": 0}', position, last_event_id, 0
        FROM treering_worker.copies, unnest('{urls,siteMap}'::text[]) AS name WHERE NOT is_serving;
        CREATE SCHEMA treering_default_urls CREATE TABLE outdated (x int);
        CREATE SCHEMA treering_default_sitemap CREATE TABLE entries (path text);
        INSERT INTO treering_default_sitemap.entries VALUES ('/boats');
        GRANT USAGE ON SCHEMA treering_default_sitemap TO pg_monitor;
        GRANT SELECT ON treering_default_sitemap.entries TO pg_monitor;
        CREATE SCHEMA treering_default_contentgraph__retired CREATE TABLE nodes (x int);
    """)
    eventually(lambda: subscription(sandbox.client, "urls").rebuild_position is None)
    stored = json.loads((release / "contents.json").read_text())
    urls = stored["contents"]["urls"]
    assert known_part(projected(sandbox, stored["past"])["urls"], urls) == urls
    served = sandbox.sql("SELECT repository, position FROM treering_worker.urls_served_by_0_1")
    assert served == [("default", len(stored["contents"]["events"]))]
    with psycopg.connect(sandbox.database_url) as connection:
        connection.execute("SET ROLE pg_monitor")
        entries = connection.execute("TABLE treering_default_sitemap.entries").fetchall()
    assert entries == [("/boats",)]

    sandbox.worker.service._tidy()
    numbered = "SELECT nspname FROM pg_namespace WHERE nspname ~ '__([0-9]|re)' ORDER BY 1"
    assert [name for (name,) in sandbox.sql(numbered)] == [
        "treering_default_contentgraph__1",
        "treering_default_sitemap__4",
        "treering_default_urls__2",
    ]


def test_the_protos_break_none_of_its_clients(release):
    buf = Path(sys.executable).with_name("buf")
    command = [buf, "breaking", PROTOS, "--against", release / "protos.binpb"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
