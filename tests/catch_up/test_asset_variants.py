"""A variant's use counts as use of its original."""

import os
import random

import pytest

from projection_worker.assets import usages, variants
from tests import site as s
from tests.access.rpcs import grant, token
from tests.caching import Cached
from tests.catch_up.test_asset_usage import NODE_TYPES, asset
from tests.site import EN
from treering import errors
from treering.client.assets import Assets
from treering.model.assets import AssetVariant
from treering.model.values import deep_merge

SEEDS = int(os.environ.get("TREERING_VARIANT_SEEDS", "1"))


def variant(id_, original, **more):
    return AssetVariant(identifier=id_, original_asset_identifier=original, **more)


def used(assets, *ids, **options):
    return [
        (x.asset_id, x.node_aggregate_id, x.property_name, x.variant_ids)
        for x in assets.each_usage(*ids, **options)
    ]


def test_a_variant_counts_and_flushes_whichever_comes_first(start):
    site = start(node_types=NODE_TYPES)
    client = site.client
    site.send(s.page("a", image=asset("wide")), s.page("b"))
    before, page = client.head(), Cached(client, lambda x: x.subgraph(EN).find_node_by_id("a"))
    unused = Cached(client, lambda x: Assets(x).is_used("quay"))

    crop = {"type": "CROP_IMAGE", "properties": {"x": 1}}
    sent = client.register_variants(
        variant("wide", "quay", width=9, image_adjustments=(crop,)), variant("tall", "quay")
    )

    assert (sent.event_count, unused.result, client.assets.is_used("quay")) == (2, False, True)
    assert (unused.was_flushed(), page.was_flushed()) == (True, False)
    assert not Assets(client.reads(before)).is_used("quay")
    listed = Cached(client, lambda x: Assets(x).find_usages("quay"))
    site.send(s.edit("b", files=[asset("tall")]))
    assert listed.was_flushed()
    site.send(s.edit("b", files=[asset("tall"), asset("quay"), asset("wide")]))
    assert used(client.assets, "quay") == [
        ("quay", "a", "image", ("wide",)),
        ("quay", "b", "files", ("tall", "wide")),
    ]
    client.flush(assets=["quay"])
    assert page.was_flushed()

    assert client.register_variants(variant("wide", "quay")).event_count == 0
    for wrong in ([], [variant("", "quay")], [variant("new", "quay"), variant("\0", "quay")]):
        with pytest.raises(errors.InvalidArgumentException):
            client.register_variants(*wrong)
    with pytest.raises(errors.InvalidArgumentException, match="its own original"):
        variant("quay", "quay")
    assert client.head() == sent.position + 2


def test_registering_takes_the_right_to_write_everywhere_and_flushes_narrow_readers(start):
    tokens = {
        "drafter": token(grant("write", workspaces=["draft"])),
        "library": token(grant("write")),
        "visitor": token(grant("read", workspaces=["live"])),
    }
    with_link = deep_merge(NODE_TYPES, {"Site:Page": {"properties": {"link": {"type": "Link"}}}})
    site = start(node_types=with_link, tokens=tokens)
    site.send(s.page("a", link={"href": "asset://wide#page=2"}))
    visitor = site.connect_as("visitor")
    cached = Cached(visitor, lambda x: Assets(x).find_usages("quay", workspace_name="live"))
    with pytest.raises(errors.PermissionDenied):
        site.connect_as("drafter").register_variants(variant("wide", "quay"))

    sent = site.connect_as("library").register_variants(variant("wide", "quay"))

    visitor.wait_for(sent)
    assert (cached.is_stale(), cached.was_flushed()) == (True, True)
    assert list(site.client.events())[-1][1].author == "library"


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_uses_and_registrations_agree_with_a_plain_model(start, monkeypatch, seed):
    monkeypatch.setattr(usages, "_STEP", 2)
    monkeypatch.setattr(variants, "_STEP", 2)
    site, chance, pool = start(node_types=NODE_TYPES), random.Random(seed), "pqrstuvw"
    client, original_of, files = site.client, {}, {id_: [] for id_ in "abc"}
    site.send(*map(s.page, files))

    def line(id_):
        found = [id_]
        while original_of.get(found[-1], id_) not in found:
            found.append(original_of[found[-1]])
        return found

    def expected(ids):
        return [
            (each, node, "files", tuple(x for x in named if x != each))
            for each in sorted(ids or pool)
            for node, held in files.items()
            if (named := sorted(x for x in held if each in line(x)))
        ]

    for _ in range(14):
        ids = chance.sample(pool, chance.choice((0, 1, 1, 3)))
        cached = Cached(client, lambda x, ids=ids: used(Assets(x), *ids))
        if chance.random() < 0.5:
            id_, original_of[id_] = chance.sample(pool, 2)
            client.wait_for(client.register_variants(variant(id_, original_of[id_])))
        else:
            node = chance.choice("abc")
            files[node] = chance.sample(pool, chance.randrange(4))
            site.send(s.edit(node, files=list(map(asset, files[node]))))
        assert used(client.assets, *ids, page_size=chance.choice((0, 2))) == expected(ids)
        assert cached.result == expected(ids) or cached.was_flushed()
    client.replay("contentGraph")
    assert used(client.assets) == expected(())
