"""What node commands do to the graph."""

from datetime import UTC, datetime

import pytest

from tests import site as s
from tests.site import BELOW, DE, EN, FR, MODEL, NODE_TYPES, ROOT, ids
from treering import Point, commands, errors, events
from treering.model.nodes import Link


def children(site, parent, point=EN):
    return ids(site.client.subgraph(point, excluded_tags=()).find_child_nodes(parent))


def node(site, id_, point=EN):
    return site.client.subgraph(point, excluded_tags=()).find_node_by_id(id_)


def test_a_new_node_has_defaults_tethered_children_and_fallbacks(site):
    sent = site.send(s.create("a", "root", "Site:Article", name="News", title="A", slug=None))
    assert sent.event_count == 3
    assert node(site, "a", DE).properties == {"layout": "wide", "title": "A"}
    assert (node(site, "a", DE).origin, node(site, "a").name) == (EN, "news")
    assert children(site, "a", DE) == ["a-main", "a-aside"]
    assert node(site, "a", FR) is None


def test_a_root_gets_its_tethered_children_for_each_root_generalization(treering):
    today = {"properties": {"since": {"type": "DateTime", "defaultValue": "now"}}}
    root = NODE_TYPES["Site:Root"] | {"childNodes": {"bin": {"type": "Bin"}}}
    site = treering(**MODEL | {"node_types": {"Site:Root": root, "Bin": today}})
    before = datetime.now(UTC).replace(microsecond=0)
    site.send(ROOT)
    (bin_,) = site.client.graph.content_graph().find_child_node_aggregates("root")
    assert [(each.origin, each.covered_points) for each in bin_.variants] == [
        (FR, (FR,)),
        (EN, (EN, DE)),
    ]
    assert (
        before <= datetime.fromisoformat(bin_.variants[0].properties["since"]) <= datetime.now(UTC)
    )


def test_where_the_sibling_is_absent_the_next_one_present_stands_in(site):
    site.send(s.folder("a"), s.folder("b"), s.folder("c"), s.remove("b", at=DE, strategy=BELOW))
    site.send(s.folder("new", before="b"))
    assert children(site, "root") == ["a", "new", "b", "c"]
    assert children(site, "root", DE) == ["a", "new", "c"]


def test_a_variant_copies_the_node_and_varies_only_tethered_children(site):
    site.send(s.page("a", title="A"), s.page("b"), s.text("t", "a"), s.refer("a", "b", note="n"))
    site.send(
        s.vary("b", FR), s.tag("a", tag="members"), s.vary("a", FR), s.edit("a", title="changed")
    )
    french = node(site, "a", FR)
    assert (french.properties, french.tags, french.references) == (
        {"title": "A"},
        ("members",),
        node(site, "a").references,
    )
    assert ids(s.tree(site.client.graph, FR)) == ["root", "a", "a-main", "b", "b-main"]


def test_a_generalization_keeps_the_tags_and_spares_its_specializations(site):
    site.send(s.folder("a", at=DE), s.tag("a", at=DE, tag="members"), s.vary("a", EN, source=DE))
    assert (node(site, "a").tags, node(site, "a", DE).origin) == (("members",), DE)


def test_a_propertys_scope_selects_the_origins(site):
    site.send(s.folder("a", title="A"), s.vary("a", DE), s.vary("a", FR))
    assert site.send(s.edit("a", title=None, slug="s", rank=1.0)).event_count == 3
    assert [node(site, "a", point).properties for point in (EN, DE, FR)] == [
        {"slug": "s", "rank": 1},
        {"title": "A", "slug": "s", "rank": 1},
        {"title": "A", "rank": 1},
    ]
    assert type(node(site, "a").properties["rank"]) is int
    assert site.send(s.edit("a")).event_count == 0


def test_tags_are_inherited_from_where_a_node_is_now(site):
    site.send(
        s.folder("a"), s.folder("b"), s.folder("c", "a"), s.disable("a"), s.tag("c", tag="own")
    )
    assert (node(site, "c").tags, node(site, "c").inherited_tags) == (("own",), ("disabled",))
    assert site.send(s.disable("a")).event_count == site.send(s.enable("c")).event_count == 0
    site.send(s.move("c", "b"))
    assert (node(site, "c").tags, node(site, "c").inherited_tags) == (("own",), ())


def test_a_removal_takes_the_descendants_leaves_no_fallback_and_frees_the_id(site):
    site.send(s.page("a"), s.text("t", "a"), s.vary("a", DE), s.folder("b"), s.refer("b", "t"))
    site.send(s.remove("a", at=DE, strategy=BELOW))
    assert ids(s.tree(site.client.graph, DE)) == ["root", "b"]
    assert site.client.graph.content_graph().find_node_aggregate_by_id("a").occupied_points == (EN,)
    site.send(s.remove("a"))
    assert site.client.subgraph(EN).find_references("b") == []
    site.send(s.folder("t"))
    assert ids(site.client.subgraph(EN).find_references("b")) == ["t"]


@pytest.mark.parametrize(
    ("strategy", "parents"),
    [
        ("scatter", ["b", "root", "root"]),
        ("gatherSpecializations", ["b", "b", "root"]),
        ("gatherAll", ["b", "b", "b"]),
    ],
)
def test_the_strategy_says_at_which_points_a_node_moves(site, strategy, parents):
    site.send(
        s.folder("a"),
        s.folder("b"),
        s.vary("a", FR),
        s.vary("b", FR),
        s.move("a", "b", strategy=strategy),
    )
    assert [node(site, "a", point).parent_id for point in (EN, DE, FR)] == parents


def test_a_move_among_siblings_adapts_to_each_point(site):
    site.send(
        *(s.folder(x) for x in "abcd"),
        s.remove("c", at=DE, strategy=BELOW),
        s.vary("b", FR),
        s.vary("a", FR),
    )
    site.send(s.move("a", before="c"))
    assert ["".join(children(site, "root", point)) for point in (EN, DE, FR)] == [
        "bacd",
        "bad",
        "ab",
    ]
    site.send(s.move("a", after="c"))
    assert ["".join(children(site, "root", point)) for point in (EN, DE, FR)] == [
        "bcad",
        "bad",
        "ba",
    ]


def test_retyping_adjusts_properties_and_tethered_children_in_every_variant(site):
    site.send(
        s.page("a", title="A"), s.text("t", "a"), s.vary("a", FR), s.retype("a", "Site:Article")
    )
    for point in (EN, FR):
        assert node(site, "a", point).properties == {"title": "A", "layout": "wide"}
        assert [x.name for x in site.client.subgraph(point).find_child_nodes("a")] == [
            "main",
            "aside",
        ]
    site.send(s.retype("a", "Site:Page", strategy="happypath"))
    assert (node(site, "a").properties, len(children(site, "a"))) == ({"title": "A"}, 2)
    site.send(s.retype("a", "Site:Folder"))
    assert (children(site, "a"), node(site, "t")) == ([], None)


def test_a_copy_can_land_inside_its_source(site):
    site.send(s.page("a", name="a", title="A"), s.text("t", "a"), s.disable("t"), s.refer("a", "t"))
    site.send(s.copy("a", "a", ids={"a": "a2", "a-main": "m2", "t": "t2"}))
    assert ids(s.tree(site.client.graph)) == ["root", "a", "a-main", "t", "a2", "m2", "t2"]
    top = node(site, "a2")
    assert (top.name, top.properties, top.references, node(site, "t2").tags) == (
        None,
        {"title": "A"},
        (Link("related", "t2", None),),
        ("disabled",),
    )
    assert (node(site, "m2").name, node(site, "m2").classification) == ("main", "tethered")


def test_content_follows_changed_dimensions(site):
    site.send(s.page("a"), s.page("b", before="a"), s.disable("a"), s.page("f", at=FR))
    values = {"en": {"specializations": {"de": {}, "nl": {}}}, "be": {}, "it": {}}
    site.configure(**MODEL | {"dimensions": {"language": {"values": values}}})
    site.restart_command_service()
    dutch, belgian, italian = (Point(language=each) for each in ("nl", "be", "it"))
    with pytest.raises(errors.DimensionSpacePointIsNoSpecialization):
        site.send(commands.AddDimensionShineThrough(source=EN, target=italian))
    site.send(
        commands.AddDimensionShineThrough(source=EN, target=dutch),
        commands.MoveDimensionSpacePoint(source=FR, target=belgian),
        commands.UpdateRootNodeAggregateDimensions(node_aggregate_id="root"),
        s.folder("last", at=dutch),
    )
    assert children(site, "root", dutch) == ["b", "a", "last"]
    assert (node(site, "a", dutch).origin, node(site, "a", dutch).tags) == (EN, ("disabled",))
    assert (node(site, "f-main", belgian).origin, s.tree(site.client.graph, FR)) == (belgian, [])
    assert ids(s.tree(site.client.graph, italian)) == ["root"]
    assert site.client.graph.content_graph().find_integrity_violations() == []


def test_a_dry_run_returns_the_events_or_the_error_and_stores_nothing(site):
    result = site.client.dry_run(s.page("a"), s.edit("a", title="A"))
    kinds = [events.NodeAggregateWithNodeWasCreated] * 2 + [events.NodePropertiesWereSet]
    assert [type(each) for each in result.events] == kinds
    with pytest.raises(errors.NodeAggregateCurrentlyDoesNotExist):
        site.client.dry_run(s.edit("a", title="A"))
    assert site.client.head() == 1


def test_a_precondition_refuses_an_edit_of_a_node_that_has_changed(site):
    read_at = site.send(s.folder("a"), s.folder("b"), s.folder("c", "b"), s.fork("draft")).position

    def edit_if_unchanged(*names, ws="live"):
        unchanged = commands.UnchangedSince(
            node_aggregate_ids=names, position=read_at, workspace_name=ws
        )
        return site.client.dry_run(s.edit("a", ws=ws, title="mine"), preconditions=[unchanged])

    site.send(s.remove("b"), s.edit("a", ws="draft", title="draft"), s.discard("draft"))
    assert edit_if_unchanged("a").event_count == edit_if_unchanged("a", ws="draft").event_count == 1
    with pytest.raises(errors.NodeWasChanged, match="'c' is gone"):
        edit_if_unchanged("a", "c")
    site.send(s.edit("a", title="theirs"))
    assert edit_if_unchanged("a", ws="draft").event_count == 1
    site.send(s.rebase("draft"))
    for ws in ("live", "draft"):
        with pytest.raises(errors.NodeWasChanged) as refusal:
            edit_if_unchanged("a", ws=ws)
        assert (refusal.value.grpc_code, refusal.value.details["node_aggregate_id"]) == (
            "ABORTED",
            "a",
        )


def test_an_edit_lists_the_affected_points_nearer_first(start):
    chain = {"en": {"specializations": {"de": {"specializations": {"at": {}}}}}}
    client = start(dimensions={"language": {"values": chain}}).client
    *_, event = client.dry_run(s.folder("a"), s.edit("a", title="x")).events
    assert [x["language"] for x in event.affected_dimension_space_points] == ["en", "de", "at"]


def test_a_precondition_sees_a_variant_that_went_with_its_parent(site):
    read_at = site.send(
        s.folder("a"), s.folder("b", "a"), s.vary("a", FR), s.vary("b", FR)
    ).position
    unchanged = [commands.UnchangedSince(node_aggregate_ids=("b",), position=read_at)]
    site.send(s.edit("a", title="The parent's own business"))
    site.client.dry_run(s.edit("b", title="x"), preconditions=unchanged)
    site.send(s.remove("a", at=FR, strategy=BELOW))
    with pytest.raises(errors.NodeWasChanged):
        site.client.dry_run(s.edit("b", title="x"), preconditions=unchanged)
