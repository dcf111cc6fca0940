"""The check and its repairs on a running site, beside editors and their drafts."""

import json
import os

import pytest
from typer.testing import CliRunner

from tests import site as s
from tests.access import reports
from tests.drift import models as m
from tests.random_commands import RandomEditor
from tests.site import DE, EN, FR
from treering import commands, errors
from treering.cli.main import app
from treering.model.values import deep_merge

SEEDS = range(int(os.environ.get("TREERING_SEEDS", "1")))
OLD = {"node_types": deep_merge(s.NODE_TYPES, m.BLURB)}


def node_types(*changes):
    merged = s.NODE_TYPES
    for each in changes:
        merged = deep_merge(merged, each)
    return {name: each for name, each in merged.items() if each is not None}


def deploy(site, *changes, dimensions=s.DIMENSIONS):
    model = s.MODEL | {"node_types": node_types(*changes), "dimensions": dimensions}
    site.configure(**model, projections={"urls": None})
    site.restart_command_service()
    site.restart_worker()


def found(site, *arguments, **options):
    findings = site.client.drift.findings(*arguments, **options)
    return {(each.workspace_name, each.type, each.node_aggregate_id) for each in findings}


def node(site, id_, ws="live", at=EN):
    return site.client.subgraph(at, ws).find_node_by_id(id_)


def hero_of(site, id_, ws="live"):
    return site.client.subgraph(EN, ws).find_node_by_path(id_, "hero")


@pytest.mark.slow
def test_the_command_line_shows_the_drift_before_and_after_a_deployment_and_repairs_it(
    start, tmp_path
):
    site = start(**OLD)
    site.send(s.page("a", blurb="Old"), s.disable("a"), s.folder("b"))
    addresses = {
        "TREERING_COMMAND_ADDRESS": site.command_service.address,
        "TREERING_WORKER_ADDRESS": site.worker.address,
    }

    def check(*options):
        done = CliRunner().invoke(app, ["check", "--model", *options], env=addresses)
        return done.exit_code, done.stdout

    def lines(*options):
        code, printed = check("--json", *options)
        return code, [
            (x["type"], x["nodeAggregateId"]) for x in map(json.loads, printed.splitlines())
        ]

    (tmp_path / "types.yaml").write_text(json.dumps(node_types(m.HERO)))
    own = {"nodeTypes": "types.yaml", "dimensions": s.DIMENSIONS, "commandHooks": {"x": "no:Such"}}
    (config := tmp_path / "treering.yaml").write_text(
        json.dumps({"repositories": {"default": own}})
    )
    drift = [("TETHERED_NODE_MISSING", "a"), ("OBSOLETE_PROPERTY", "a")]
    assert (lines(), lines("--config", config)) == ((0, []), (1, drift))
    assert [check(*x)[0] for x in (["--publish"], ["--fix", "--config", config])] == [2, 2]

    deploy(site, m.HERO)
    assert lines("--node-type", "Site:Document") == (1, drift)
    assert lines("--node-type", "Site:Folder") == (0, [])
    with pytest.raises(errors.NodeTypeNotFound, match="Site:Page"):
        found(site, node_type_name="Site:Pgae")
    assert check()[1].splitlines() == [
        "live: To repair with --fix",
        "  Site:Page",
        "    TETHERED_NODE_MISSING: 1",
        """      a at {"language":"en"}: It lacks the tethered child 'hero'.""",
        "",
        "live: To repair with --fix --allow-removal, which deletes content",
        "  Site:Page",
        "    OBSOLETE_PROPERTY: 1",
        """      a at {"language":"en"}: It holds the property 'blurb', which Site:Page does """
        "not declare.",
        "",
        "Checked live. Findings: 2.",
    ]
    assert lines("--fix") == lines("--workspace", "repair-live") == (1, drift[1:])
    assert lines() == (1, drift)
    assert check("--fix", "--allow-removal", "--publish")[0] == 0
    head = site.client.head()
    assert (lines(), lines("--fix", "--target-workspace", "t", "--publish")) == ((0, []), (0, []))
    assert site.client.head() == head

    deploy(site, m.page_with(properties={"blurb": {}}))
    site.send(s.fork("ada"), s.edit("a", ws="ada", blurb="Mine"))
    deploy(site, m.HERO)
    warning = CliRunner().invoke(app, ["check", "--model"], env=addresses).stderr
    assert "--workspace ada --fix" in warning and "need --allow-removal" in warning


@pytest.mark.slow
def test_a_repair_never_loses_an_edit_made_meanwhile(start):
    site = start(**OLD)
    site.send(*(s.page(x, blurb="Old", title="One") for x in "abcd"), s.folder("keep"))
    site.send(*(s.folder(f"in-{x}", x) for x in "abc"))
    site.send(s.fork("editor"), s.edit("d", ws="editor", blurb="New"))
    page = m.page_with(
        properties={"title": {"type": "integer"}}, constraints={"nodeTypes": {"Site:Folder": False}}
    )
    deploy(site, m.THEME, page)
    with pytest.raises(errors.WorkspaceIsNotEmptyException):
        site.client.drift.repair(target_workspace_name="editor", publish=True)
    with pytest.raises(errors.InvalidArgumentException, match="no draft on"):
        site.client.drift.repair(target_workspace_name="live")
    report = site.client.drift.repair(allow_removal=True)
    assert (report.draft_name, report.left) == ("repair-live", ())

    site.send(s.edit("a", theme="dark", title=1), s.move("in-a", "keep"), s.page("below", "in-b"))
    site.send(s.remove("c"), s.publish("editor", rebase=True))
    site.send(s.publish("repair-live", rebase=True))
    assert node(site, "a").properties == {"theme": "dark", "title": 1}
    assert node(site, "d").properties == {"theme": "light", "blurb": "New"}
    assert node(site, "in-a") and node(site, "below", at=DE)
    left = {("live", "DISALLOWED_CHILD_NODE", "in-b"), ("live", "OBSOLETE_PROPERTY", "d")}
    assert found(site) == left


@pytest.mark.slow
def test_drafts_show_what_they_would_bring_back_and_can_be_repaired(start):
    site = start(**OLD)
    site.send(s.page("a", blurb="Old"), s.page("b", blurb="Old"))
    site.send(s.fork("title"), s.edit("a", ws="title", title="A"))
    site.send(s.fork("form"), s.edit("a", ws="form", title="A", blurb="Old"))
    site.send(s.fork("more"), s.edit("b", ws="more", blurb="New"), s.page("c", ws="more"))
    deploy(site, m.HERO, dimensions=m.MORE_LANGUAGES)
    report = site.client.drift.repair(allow_removal=True, publish=True)
    assert (report.published, report.left) == (True, ())
    assert found(site) == {
        ("form", "OBSOLETE_PROPERTY", "a"),
        ("more", "OBSOLETE_PROPERTY", "b"),
        ("more", "TETHERED_NODE_MISSING", "c"),
        ("more", "FALLBACK_COVERAGE_MISSING", "c"),
    }

    # Without a rebase first, so that the draft and its base have each made the same repairs.
    for name in ("form", "more"):
        site.client.drift.repair(name, allow_removal=True, publish=True)
    for id_ in "bc":
        site.send(s.create(f"in-{id_}", hero_of(site, id_, "more").id, "Site:Text", ws="more"))
    site.send(*(s.publish(name, rebase=True) for name in ("title", "form", "more")))
    assert found(site) == set()
    assert [node(site, f"in-{x}", at=m.CH).parent_id for x in "bc"] == [
        hero_of(site, x).id for x in "bc"
    ]


@pytest.mark.slow
def test_repairs_can_be_published_page_by_page(start):
    site = start(**OLD)
    for id_ in "ab":
        site.send(s.page(id_, blurb="Old"), s.vary(id_, FR), s.text(f"{id_}-text", id_))
    deploy(site, m.HERO, m.THEME, m.NO_TEXTS)
    site.client.drift.repair(allow_removal=True)

    def publish(*ids, points=()):
        pages = [
            commands.PageSelection(node_aggregate_id=x, dimension_space_points=points) for x in ids
        ]
        site.send(
            commands.PublishIndividualNodesFromWorkspace(
                workspace_name="repair-live", pages_to_publish=pages
            )
        )

    publish("a")
    assert {id_ for *_, id_ in found(site)} == {"b", "b-text"}
    publish("b", points=(EN,))
    assert (node(site, "b").properties, node(site, "b", at=FR).properties) == (
        {"theme": "light"},
        {"blurb": "Old"},
    )
    assert found(site, "repair-live") == set()
    publish("b")
    assert found(site) == set()


@pytest.mark.slow
def test_a_rebase_keeps_the_repaired_order_in_a_new_language(site):
    site.send(s.folder("a"), s.create("article", "a", "Site:Article"))
    order = {"Site:Article": {"childNodes": {"aside": {"position": "before main"}}}}
    deploy(site, m.HERO, order, dimensions=m.MORE_LANGUAGES)
    site.client.drift.repair()
    site.send(s.folder("b"), s.publish("repair-live", rebase=True))
    children = site.client.subgraph(m.CH).find_child_nodes("article")
    assert [each.name for each in children] == ["hero", "aside", "main"]


def test_a_token_that_cannot_see_every_node_is_refused(shared, tmp_path):
    site = reports.start(shared, tmp_path)
    clerk, finance = site.connect_as("clerk"), site.connect_as("finance")
    assert list(clerk.drift.findings("live")) == []
    site.send(reports.report("pay"))
    head = site.client.head()
    with pytest.raises(errors.PermissionDenied, match="every node"):
        list(clerk.drift.findings("live", node_type_name="Site:Folder"))
    with pytest.raises(errors.PermissionDenied, match="every node"):
        clerk.drift.repair()
    assert (list(finance.drift.findings("live")), site.client.head()) == ([], head)


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_one_run_mends_a_random_site_after_any_change(site, seed):
    editor = RandomEditor(site.client, seed, workspaces=False)
    for _ in range(60):
        editor.step()
    # A change of type may leave the old type's tethered children, below which anything can be put.
    leftovers = {"DISALLOWED_TETHERED_NODE", "DISALLOWED_CHILD_NODE"}
    assert {type_ for _, type_, _ in found(site)} <= leftovers
    changes = [
        m.HERO,
        m.THEME,
        m.NO_TEXTS,
        {"Site:Article": {"childNodes": {"aside": editor.random.choice([None, {"position": -1}])}}},
        {"Site:Document": {"properties": {"title": None}, "references": {"related": None}}},
        {"Site:Folder": {"constraints": {"nodeTypes": {"Site:Article": False}}}},
    ]
    dimensions = editor.random.choice([s.DIMENSIONS, m.MORE_LANGUAGES, m.WITHOUT_FRENCH])
    deploy(site, m.HERO, *editor.random.sample(changes, 3), dimensions=dimensions)
    assert site.client.drift.repair(allow_removal=True).left == ()

    def shape(ws):
        nodes = (
            x for p in site.client.graph.list_points() for x in s.tree(site.client.graph, p, ws)
        )
        return [(x.id, x.point, x.origin, x.parent_id, x.properties, x.references) for x in nodes]

    drafted = shape("repair-live")
    site.send(s.rebase("repair-live"))
    assert shape("repair-live") == drafted
    site.send(s.publish("repair-live"))
    assert found(site) == set()
    violations = site.client.graph.content_graph().find_integrity_violations()
    assert [each for each in violations if not each.notice] == []
