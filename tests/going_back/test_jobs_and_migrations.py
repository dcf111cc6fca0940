import pytest

from tests import site as s
from tests.flows import shop as f
from tests.flows.conftest import open_shop as open_shop
from tests.staging import command_line
from treering import errors
from treering.flows import document_id
from treering.model.queue import depth_of

LOAD = f.flow(
    f.ingest(batchSize=2, onMissing="remove", maxMissingShare=1),
    f.mapping("Shop:Product", {"title": "title"}, batchSize=2),
)
GOOD = "id,title\n1,one\n2,two\n3,three\n"
BAD = "id,title\n1,eins\n2,zwei\n4,vier\n5,fünf\n"
RENAMING = """
migration:
  - filters: [{type: NodeType, settings: {nodeType: Site:Folder}}]
    transformations: [{type: RenameProperty, settings: {from: title, to: slug}}]
"""


def state(shop):
    products = {uri: x.properties for uri, x in shop.visible().items()}
    return list(products.items()), shop.documents()


@pytest.mark.slow
def test_a_callbacks_job_passes_its_depth_on_and_is_undone_whole(open_shop, monkeypatch):
    shop = open_shop(load=LOAD)
    client = shop.client
    shop.run("load", GOOD)
    before, head = state(shop), client.head()
    monkeypatch.setenv("TREERING_QUEUE_DEPTH", "3")
    bad = shop.run("load", BAD)
    assert {depth_of(x.request_id) for _, x in client.events() if x.position > head} == {3}
    assert client.undo(bad.position).job_id == bad.job_id
    assert state(shop) == before


@pytest.mark.slow
def test_a_bad_load_is_undone_whole_and_the_next_run_starts_from_there(open_shop):
    shop = open_shop(load=LOAD)
    client = shop.client
    shop.run("load", GOOD)
    one, two, _ = map(document_id, shop.visible())
    client.send(s.edit(one, title="an editor's"))
    before = state(shop)
    bad = shop.run("load", BAD)
    assert [x.properties["title"] for x in shop.visible().values()] == [
        "eins",
        "zwei",
        "vier",
        "fünf",
    ]
    blocking = client.send(s.edit(two, title="later"))
    with pytest.raises(errors.UndoIsBlocked) as refusal:
        client.undo_job(bad.job_id)
    assert [(x.node_aggregate_id, x.position) for x in refusal.value.conflicts] == [
        (two, blocking.position)
    ]
    client.undo(blocking)

    undone = client.undo(bad.position)
    assert undone.job_id == bad.job_id and state(shop) == before
    head = client.head()
    shop.run("load", GOOD)
    assert client.head() == head
    shop.run("load", GOOD.replace("two", "deux"))
    titles = [x.properties["title"] for x in shop.visible().values()]
    assert titles == ["an editor's", "deux", "three"]


def test_a_migration_that_is_undone_can_run_again(site, tmp_path):
    def values(ws):
        return client.subgraph(s.EN, ws).find_node_by_id("a").properties

    def migrate():
        command_line(site, "migrate", str(tmp_path / "migrations"))
        client.wait_for(head := client.head())
        return head

    client = site.client
    site.send(s.folder("a", title="live"), s.fork("draft"), s.edit("a", title="work", ws="draft"))
    (tmp_path / "migrations").mkdir()
    (tmp_path / "migrations/Version20310504093000.yaml").write_text(RENAMING)
    landed = migrate()
    assert (values("live"), values("draft")) == ({"slug": "live"}, {"slug": "work"})
    undone = client.undo(landed)
    assert (values("live"), values("draft")) == ({"title": "live"}, {"title": "work"})
    redone = client.undo(undone)
    assert migrate() == redone.position
    client.undo(redone)
    migrate()
    assert (values("live"), values("draft")) == ({"slug": "live"}, {"slug": "work"})
