"""Where assets are used."""

import json
import os
import random
import re
import subprocess
from contextlib import suppress

import pytest

from projection_worker.assets import usages
from tests import site as s
from tests.caching import Cached, flushes_after, last_sequence
from tests.random_commands import RandomEditor
from tests.site import DE, EN, FR, POINTS
from treering import Point, commands, errors
from treering.client.assets import Assets
from treering.model.values import deep_merge
from treering.testing import eventually
from treering.testing.process import TREERING

IMAGE = "Neos\\Media\\Domain\\Model\\ImageInterface"
NODE_TYPES = deep_merge(
    s.NODE_TYPES,
    {
        "Site:Page": {"properties": {"image": {"type": IMAGE}, "files": {"type": "array<Asset>"}}},
        "Site:Folder": {"properties": {"image": {"type": "array"}}},
    },
)


def asset(id_):
    return {"__identifier": id_}


@pytest.fixture
def site(start):
    return start(node_types=NODE_TYPES)


def places(sandbox, *ids, **options):
    return [
        f"{x.asset_id} {x.workspace_name} {x.node_aggregate_id} {x.origin['language']} "
        f"{x.property_name}"
        for x in sandbox.client.assets.find_usages(*ids, **options)
    ]


def test_values_lists_and_links_count_but_only_in_properties_declared_for_them(site):
    link = 'See <a href="asset://map-1">this</a> and asset://map-1.'
    site.send(
        s.page("a", image=asset("logo"), files=[asset("logo"), asset("Été 50%")], title=link),
        s.edit(
            "a", data={"deep": [asset("no-asset"), "asset://nested"]}, slug="asset://" + "x" * 9_000
        ),
        s.vary("a", FR),
        s.edit("a", at=FR, files=None, title=None, data=None),
        s.disable("a"),
    )

    assert places(site) == [
        "logo live a en files",
        "logo live a en image",
        "logo live a fr image",
        "map-1 live a en title",
        "nested live a en data",
        "Été 50% live a en files",
    ]
    assert places(site, "Été 50%", "map-1", "unknown") == places(site)[3::2]
    for size in (1, 2):
        assert (
            list(site.client.assets.each_usage(page_size=size)) == site.client.assets.find_usages()
        )
    assert [site.client.assets.is_used(each) for each in ("logo", "no-asset")] == [True, False]
    with pytest.raises(errors.WorkspaceDoesNotExist):
        places(site, workspace_name="nowhere")
    with pytest.raises(errors.LimitExceeded):
        places(site, *map(str, range(1_001)))


def test_a_usage_moves_towards_live_and_stays_there_until_its_removal_is_published(site):
    before = site.send(s.page("a", image=asset("old"))).position
    rows = site.sql("SELECT * FROM asset_mentions")
    site.send(s.fork("draft"))
    assert site.sql("SELECT * FROM asset_mentions") == rows
    assert places(site) == ["old live a en image"]
    assert [x.inherited for x in site.client.assets.find_usages(workspace_name="draft")] == [True]

    site.send(s.edit("a", image=asset("new"), ws="draft"))
    assert places(site) == ["new draft a en image", "old live a en image"]
    site.send(s.publish("draft"))
    assert places(site) == ["new live a en image"]
    assert [x.asset_id for x in Assets(site.client.reads(before)).find_usages()] == ["old"]


def test_retyping_removing_and_deleting_a_workspace_leave_no_stale_usage(site):
    site.send(s.page("a", image=asset("x")), s.page("b"), s.text("t", "b", text="asset://x"))
    site.send(s.fork("draft"), s.page("c", image=asset("x"), ws="draft"))
    assert len(places(site)) == 3

    site.send(commands.DeleteWorkspace(workspace_name="draft"))
    assert places(site) == ["x live a en image", "x live t en text"]
    site.send(s.retype("a", "Site:Folder"))
    assert places(site) == ["x live t en text"]
    site.send(s.remove("b"))
    assert places(site) == []


@pytest.mark.slow
def test_changed_node_types_and_moved_points_apply_without_a_rebuild(site):
    site.send(s.folder("a", at=FR, image=asset("x")))
    assert places(site) == []
    site.configure(
        node_types=deep_merge(
            NODE_TYPES, {"Site:Folder": {"properties": {"image": {"type": IMAGE}}}}
        ),
        dimensions={"language": {"values": {"en": {"specializations": {"de": {}}}, "it": {}}}},
    )
    site.restart_command_service(), site.restart_worker()

    site.send(commands.MoveDimensionSpacePoint(source=FR, target=Point(language="it")))

    assert places(site) == ["x live a it image"]


@pytest.mark.slow
def test_a_failed_write_halts_the_subscription_and_is_repeated(site):
    site.sql("ALTER TABLE asset_mentions ADD CONSTRAINT broken CHECK (false)")
    with pytest.raises(errors.TreeringError, match="assetUsage failed"):
        site.send(s.page("a", image=asset("x")))

    site.sql("ALTER TABLE asset_mentions DROP CONSTRAINT broken")
    site.client.reactivate("contentGraph")

    assert places(site) == ["x live a en image"]


def test_a_hook_that_was_switched_off_gives_no_answer_until_it_is_filled_again(start):
    sandbox = start(node_types=NODE_TYPES, catch_up_hooks={"assetUsage": None})
    sandbox.send(s.page("a", image=asset("x")))
    with pytest.raises(errors.SubscriptionNotFound, match="assetUsage is switched off"):
        places(sandbox)

    sandbox.configure(**s.MODEL | {"node_types": NODE_TYPES})
    sandbox.restart_worker()

    def answer():
        with suppress(errors.SubscriptionNotFound):
            return [places(sandbox)]

    assert eventually(answer) == [["x live a en image"]]


@pytest.mark.slow
def test_flushing_an_asset_flushes_its_users_in_every_workspace_that_shows_them(site):
    site.send(s.page("a"), s.text("t", "a", text="asset://x"), s.page("b", image=asset("y")))
    site.send(s.fork("draft"))
    pages = [
        Cached(site.client, lambda x, ws=ws, id_=id_: x.subgraph(DE, ws).find_subtree(id_))
        for ws in ("live", "draft")
        for id_ in "ab"
    ]
    usage = Cached(site.client, lambda reads: Assets(reads).find_usages("x"))
    sequence = last_sequence(site.client)

    site.client.flush(assets=["x"])

    (flush,) = site.client.flushes(after_sequence=sequence, follow=False)
    assert [bool(x.tags.intersection(flush.tags)) for x in pages] == [True, False, True, False]
    assert site.client.flush(assets=["unused"]) == 0
    site.send(s.edit("b", image=asset("z")))
    assert not usage.was_flushed()


def scanned(client, workspace_name):
    found = set()
    for node in (x for point in POINTS for x in s.tree(client.graph, point, workspace_name)):
        named = {(x, "title") for x in re.findall(r"//(\w+)", node.properties.get("title", ""))}
        if node.node_type_name != "Site:Folder" and "image" in node.properties:
            named.add((node.properties["image"]["__identifier"], "image"))
        found |= {(id_, node.id, node.origin, name) for id_, name in named}
    return found


@pytest.mark.parametrize("seed", [1])
@pytest.mark.slow
def test_usage_equals_a_full_scan_and_is_flushed_when_it_changes(site, monkeypatch, seed):
    monkeypatch.setattr(usages, "_STEP", 7)
    client, chance, pool = site.client, random.Random(seed), ["p", "q", "r", "s"]
    editor, entries, changed = RandomEditor(client, seed), [], 0
    for step in range(1, 76):
        position = client.head()
        editor.step()
        names = [each.name for each in client.graph.find_workspaces()]
        ws, id_ = chance.choice(names), chance.choice(pool)
        nodes = [x for x in s.tree(client.graph, EN, ws) if "title" in x.properties]
        if nodes and step % 2:
            node = chance.choice(nodes)
            values = chance.choice(({"image": asset(id_)}, {"title": f"asset://{id_}"}))
            client.send(s.edit(node.id, at=node.origin, ws=ws, **values))
        client.wait_for(client.head())

        tags = flushes_after(client, position)
        for entry in entries:
            if entry.is_stale():
                changed += 1
                assert tags & entry.tags
        ids, scope = chance.choice(([], [id_], [id_])), chance.choice(("", ws))
        entries = [
            Cached(client, lambda x, i=ids, w=scope: Assets(x).find_usages(*i, workspace_name=w))
        ]
        if step % 25 == 0:
            assert_equals_scan(client)
    client.replay("contentGraph")
    assert len(assert_equals_scan(client)) > 10
    assert changed > 5


def assert_equals_scan(client):
    def bare(found):
        return [(x.asset_id, x.node_aggregate_id, x.origin, x.property_name) for x in found]

    bases = {each.name: each.base_name for each in client.graph.find_workspaces()}
    scans = {name: scanned(client, name) for name in bases}
    everywhere = list(client.assets.each_usage(page_size=5))
    for name, base in bases.items():
        assert set(bare(client.assets.find_usages(workspace_name=name))) == scans[name]
        own = bare(each for each in everywhere if each.workspace_name == name)
        assert (len(own), set(own)) == (len(set(own)), scans[name] - scans.get(base, set()))
    return everywhere


@pytest.mark.slow
def test_the_command_line_lists_usages_and_flushes_them(site):
    site.send(s.page("a", image=asset("x\x1b")), s.page("b", image=asset("y")))
    environment = os.environ | {
        "TREERING_COMMAND_ADDRESS": site.command_service.address,
        "TREERING_WORKER_ADDRESS": site.worker.address,
    }

    def run(*arguments):
        return subprocess.check_output([*TREERING, *arguments], env=environment, text=True)

    assert [line.split() for line in run("assets").splitlines()[1:]] == [
        ["x\\u001b", "live", "a", '{"language":"en"}', "image"],
        ["y", "live", "b", '{"language":"en"}', "image"],
    ]
    assert json.loads(run("assets", "y", "--json"))["nodeAggregateId"] == "b"
    sequence = last_sequence(site.client)
    printed = run("flush", "--asset", "y", "--tag", "Mine")
    (flush,) = site.client.flushes(after_sequence=sequence, follow=False)
    assert (printed, "Mine" in flush.tags) == (f"Flushed {len(flush.tags)} tags.\n", True)
