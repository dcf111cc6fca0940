"""What a release has stored opens whole, and what was built against its protos still fits."""

import json
import subprocess
import sys
from pathlib import Path

import psycopg
import pytest

from tests import site as s
from tests.releases.contents import contents, projected
from treering.testing import Sandbox

PROTOS = Path(__file__).parents[2] / "protos"
RELEASES = sorted(each.parent for each in Path(__file__).parent.glob("*/treering.yaml"))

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
def opened(release, treering, tmp_path):
    sandbox = Sandbox(treering.empty_database(), tmp_path)
    with psycopg.connect(sandbox.database_url) as connection:
        connection.execute((release / "database.sql").read_bytes())
    sandbox.configure(release / "treering.yaml")
    sandbox.start()
    yield sandbox
    sandbox.close()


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

    before = projected(opened, past)
    client.replay("contentGraph"), client.replay("urls")
    assert projected(opened, past) == before

    assert opened.send(s.publish("draft")).position > len(known["events"])
    assert client.subgraph(s.EN).find_node_by_id("home").properties["title"] == "Draft"
    assert "ordered" in {each.event for each in client.queue.pull("search", max_messages=100)}


def test_its_tables_are_migrated_to_those_of_a_new_database(release, opened, treering):
    new = treering(release / "treering.yaml")
    assert set(opened.sql(SHAPE)) == set(new.sql(SHAPE))


def test_the_protos_break_none_of_its_clients(release):
    buf = Path(sys.executable).with_name("buf")
    command = [buf, "breaking", PROTOS, "--against", release / "protos.binpb"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
