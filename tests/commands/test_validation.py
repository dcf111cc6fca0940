import io
from functools import partial

import pytest
from msgspec.structs import replace

from tests import site as s
from tests.flows.shop import Shop, flow, ingest, mapping, write_flows
from tests.migrating.site import step, wrap, write
from tests.site import DE, EN, FR
from treering import CommandHook, CommandRefused, commands, errors, migrations

REQUIRED = {"Neos.Neos/Validation/NotEmptyValidator": []}
SHORT = {"Neos.Neos/Validation/StringLengthValidator": {"maximum": 5}}
TYPES = s.NODE_TYPES | {
    "Product": {
        "properties": {
            "sku": {"validation": SHORT | {"unique": True}},
            "title": {"validation": REQUIRED},
            "note": {"validation": {"unique": True}},
        }
    },
    "Kettle": {"superTypes": {"Product": True}},
    "Review": {
        "references": {"of": {"validation": REQUIRED, "properties": {"why": {"validation": SHORT}}}}
    },
}
ON = {"node_types": TYPES, "command_hooks": {"validate": {}}}
PUBLISH = s.publish("draft")
DRAFT = s.fork("draft")


def product(id_, kind="Product", parent="root", **values):
    return s.create(id_, parent, kind, **{"title": "A"} | values)


def faults(send, *given):
    with pytest.raises(errors.ValidationFailed) as refusal:
        send(*given)
    return [
        (x.node_aggregate_id, x.point, x.property_name, x.rule) for x in refusal.value.violations
    ]


def in_draft(*given):
    return [replace(each, workspace_name="draft") for each in given]


def test_a_request_is_judged_as_it_ends_and_each_violation_is_listed(start):
    client = start(**ON).client
    client.send(product("a", title=None), s.edit("a", title="Filled"), s.vary("a", FR))
    head = client.head()
    wrong = [s.edit("a", at=FR, title=None, sku="too long"), s.create("r", "root", "Review")]
    assert faults(client.send, *wrong) == [
        ("a", FR, "sku", "StringLength"),
        ("a", FR, "title", "NotEmpty"),
        ("r", EN, "of", "NotEmpty"),
    ]
    because = s.refer("r", "a", name="of", why="too long")
    assert faults(client.send, wrong[1], because) == [("r", EN, "of.why", "StringLength")]
    many = [product(f"p{n}", title="") for n in range(200)]
    assert len(faults(client.send, *many)) == 200
    assert client.head() == head


def test_a_draft_may_be_incomplete_until_it_is_published(start):
    client = start(**ON).client
    client.send(DRAFT, *in_draft(product("a"), product("b", title=""), product("c", title="")))
    client.send(*in_draft(s.tag("c", tag="removed")))
    expected = [("b", EN, "title", "NotEmpty")]
    assert faults(client.dry_run, PUBLISH) == faults(client.send, PUBLISH) == expected

    def only(id_):
        nodes = [commands.NodeSelection(node_aggregate_id=id_)]
        return commands.PublishIndividualNodesFromWorkspace(
            workspace_name="draft", nodes_to_publish=nodes
        )

    assert faults(client.send, only("b")) == expected
    client.send(only("a"), *in_draft(s.edit("b", title="B")), PUBLISH)
    assert faults(client.send, s.untag("c", tag="removed")) == [("c", EN, *expected[0][2:])]


def test_a_value_is_unique_among_a_type_at_each_point(start):
    client = start(**ON).client
    awkward = 'it\'s "x"' + "y" * 5_000
    client.send(product("a", sku="1", note=awkward), s.vary("a", DE), product("b"), product("c"))
    client.send(s.create("french", "root", "Product", at=FR, title="F", sku="1"))
    client.send(s.edit("b", note=awkward + "z"), s.edit("a", at=DE, sku="2"))
    assert faults(client.send, product("k", "Kettle", sku="1")) == [("k", EN, "sku", "Unique")]
    assert faults(client.send, s.edit("c", note=awkward)) == [("c", EN, "note", "Unique")]
    with pytest.raises(errors.ValidationFailed, match="The node 'a' has the same value"):
        # German falls back to it.
        client.send(s.edit("b", sku="2"))

    client.send(s.edit("a", sku="3"), s.edit("b", sku="1"), DRAFT, *in_draft(s.edit("c", sku="4")))
    client.send(s.edit("b", sku="4"))
    rebased = s.publish("draft", rebase=True)
    assert faults(client.send, rebased) == [("c", EN, "sku", "Unique")]
    client.send(s.tag("b", tag="removed"), rebased)
    assert faults(client.send, s.untag("b", tag="removed")) == [("b", EN, "sku", "Unique")]


def test_what_is_moved_out_of_the_trash_is_judged(start):
    client = start(**ON).client
    client.send(product("bin"), product("box", parent="bin"), product("a", parent="box", sku="1"))
    client.send(DRAFT, *in_draft(s.move("box", "root")))
    client.send(s.tag("bin", tag="removed"), product("heir", sku="1"))
    rebased = s.publish("draft", rebase=True)
    for leaving in (s.move("a", "root"), s.move("box", "root"), rebased):
        assert faults(client.send, leaving) == [("a", EN, "sku", "Unique")]
    client.send(s.move("a", "bin"), s.move("a", "box"))
    client.send(s.edit("heir", sku="2"), rebased)


def test_a_dry_run_of_a_migration_gives_the_violations(start, tmp_path):
    client = start(**ON).client
    client.send(product("a", sku="1234"))
    write(tmp_path, step(wrap("sku")))
    trying = partial(migrations.run, client, tmp_path, dry_run=True)
    assert faults(trying) == [("a", EN, "sku", "StringLength")]
    assert trying(publish=False)[0].difference_count == 1


@pytest.mark.slow
def test_older_faults_block_no_other_work_but_an_import_of_them(start, treering):
    site = start(node_types=TYPES)
    site.send(product("old", title=""), product("shelf"))
    site.configure(**s.MODEL | ON)
    site.restart_command_service()
    site.client.send(s.edit("old", sku="1"), s.move("old", "shelf"))

    exported = io.BytesIO(b"".join(site.client.export_events()))
    empty = treering(**s.MODEL | ON).client
    assert faults(empty.import_events, exported) == [("old", EN, "title", "NotEmpty")]


@pytest.mark.slow
def test_in_a_flow_only_the_item_fails(start, tmp_path):
    entity = {"superTypes": {"Treering:FlowDocument": True, "Product": True}}
    steps = flow(ingest(), mapping("Item", {"title": "title", "sku": "sku"}, parent="root"))
    site = start(
        **ON | write_flows(tmp_path, {"load": steps}) | {"node_types": TYPES | {"Item": entity}}
    )
    shop = Shop(site, tmp_path)
    job = shop.run("load", "id,title,sku\n1,A,x\n2,,y\n3,C,x\n4,D,z\n")
    empty, taken = shop.errors(job)
    assert "line 3" in empty and "title: It must not be empty." in empty
    assert "line 4" in taken and "has the same value" in taken
    assert [x.properties["sku"] for x in site.client.subgraph(EN).find_child_nodes("root")] == [
        "x",
        "z",
    ]


def test_a_hook_sees_all_events_of_a_request_and_can_refuse_it(start, monkeypatch):
    seen = []

    class Counter(CommandHook):
        def on_before_commit(self, events):
            seen.append([getattr(each, "node_aggregate_id", None) for each in events])
            if len(list(events)) == 2:
                raise CommandRefused("Not two.")

    client = start(command_hooks={"counter": Counter}).client
    with pytest.raises(CommandRefused, match="Not two"):
        client.send(s.folder("a"), s.folder("b"))
    # So that some are read back from the database.
    monkeypatch.setattr("command_service.log.transaction._PENDING_BYTES", 5_000)
    ids = [f"n{number}" for number in range(30)]
    client.send(DRAFT, *in_draft(*map(s.folder, ids)), PUBLISH)
    assert seen[-1] == [None, *ids, *ids, None]
