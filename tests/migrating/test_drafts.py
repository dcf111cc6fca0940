"""Open drafts come through a migration with their work, their authors and the new shape."""

import os
import random
from contextlib import suppress

import pytest
from msgspec.structs import replace

from tests import site as s
from tests.migrating.site import (
    MODEL,
    NEW_TYPES,
    Plot,
    deploy,
    of_type,
    part,
    rename,
    split_name,
    step,
    wrap,
    write,
)
from treering import Point, commands, errors, migrations

SEEDS = range(*map(int, os.environ.get("TREERING_SEEDS", "2").split(":")))
RETYPE = step(part("ChangeNodeType", newType="Site:Note"), where=[of_type("Site:Memo")])
EVERYTHING = (RETYPE, step(rename(), part("SplitName"), wrap(), wrap("slug")))


def some(*ids, ws, at=None):
    return commands.PublishIndividualNodesFromWorkspace(
        workspace_name=ws, nodes_to_publish=s.selection(*ids, at=at)
    )


def test_each_value_keeps_its_author_and_is_changed_once(plot):
    plot.send(s.folder("a", title="A", blurb="old", person="Old Name"), s.fork("team"))
    plot.send(s.edit("a", blurb="first try", ws="team"), author="ada")
    plot.send(s.edit("a", blurb="second try", ws="team"), author="bob")
    plot.send(s.edit("a", person="Grace Hopper", ws="team"), author="cy")
    plot.send(s.edit("a", title="B", ws="team"), author="dee")
    assert plot.migrate(*EVERYTHING).amended == {plot.named("team"): 1}
    assert plot.values("a") == {"title": "[A]", "summary": "old", "first": "Old", "last": "Name"}
    plot.send(s.publish("team"))
    assert plot.writers("a", "summary")[1:] == [("ada", "first try"), ("bob", "second try")]
    assert plot.writers("a", "last")[1:] == [("cy", "Hopper")]
    assert plot.writers("a", "title")[2:] == [("dee", "[B]")]
    assert plot.writers("a", "blurb") == [("system", "old")]


def test_an_outdated_draft_brings_back_no_value_that_it_has_not_changed(plot):
    plot.send(s.folder("a", title="A", blurb="old"), s.fork("ada"))
    plot.send(s.edit("a", title="mine", blurb="old", ws="ada"), s.edit("a", blurb="newer"))
    plot.migrate(step(rename()))
    plot.send(s.publish("ada"))
    assert plot.values("a") == {"title": "mine", "summary": "newer"}


def test_an_editor_who_has_filled_the_new_property_keeps_that(plot):
    plot.send(s.folder("a", blurb="old"), s.fork("ada"), s.edit("a", summary="mine", ws="ada"))
    plot.migrate(step(rename()))
    assert plot.values("a", ws="ada") == {"summary": "mine"}


def test_a_draft_that_has_gone_back_to_the_old_type_and_name_does_not_undo_the_migration(plot):
    plot.send(s.create("a", "root", "Site:Memo", name="old"), s.fork("ada"))
    plot.send(*(s.retype("a", x, ws="ada") for x in ("Site:Folder", "Site:Memo")))
    plot.send(*(s.rename("a", x, ws="ada") for x in ("other", "old")))
    renaming = step(part("RenameNodeAggregate", newNodeName="new"), where=[of_type("Site:Memo")])
    plot.migrate(RETYPE, renaming)
    plot.send(s.publish("ada"))
    assert (plot.node("a").node_type_name, plot.node("a").name) == ("Site:Note", "new")


def test_a_migration_that_concerns_one_draft_alone_reaches_those_on_it(plot):
    plot.send(s.fork("team"), s.folder("a", blurb="new", ws="team"), s.fork("ada", "team"))
    plot.migrate(step(rename()))
    assert plot.values("a", ws="ada") == {"summary": "new"}


def test_what_a_draft_has_restored_from_the_past_is_migrated(plot):
    past = plot.send(s.folder("a", blurb="past"), s.create("m", "a", "Site:Memo", blurb="gone"))
    plot.send(s.edit("a", blurb="present"), s.remove("m"), s.fork("ada"))
    plot.client.restore(
        "a", past, plot.named("ada"), extent="subtree", source_workspace_name=plot.name
    )
    plot.migrate(RETYPE, step(rename()))
    plot.send(s.publish("ada"))
    assert [plot.values(x) for x in "am"] == [{"summary": "past"}, {"summary": "gone"}]
    assert plot.node("m").node_type_name == "Site:Note"


def test_a_draft_with_a_conflict_keeps_it_and_gets_each_migration_later(plot):
    plot.send(*(s.folder(x, blurb=x) for x in ("a", "b", "gone")), s.fork("ada"))
    plot.send(*(s.edit(x, blurb=f"my {x}", ws="ada") for x in ("a", "b", "gone")))
    plot.send(s.fork("sub", "ada"), s.folder("new", blurb="new", ws="sub"), s.remove("gone"))
    lagging = plot.migrate(step(rename())).lagging_drafts
    assert lagging == (plot.named("ada"), plot.named("sub"))
    assert plot.values("gone", ws="ada") == {"blurb": "my gone"}
    plot.send(s.edit("b", summary="later", ws="ada"))
    plot.migrate(step(wrap("summary")))
    for refused in (s.copy("a", "root", ws="ada"), s.publish("sub", rebase=True)):
        with pytest.raises(errors.MigrationException, match="with its next rebase"):
            plot.send(refused)
    with pytest.raises(errors.WorkspaceRebaseFailed):
        plot.send(s.publish("ada", rebase=True))
    plot.send(s.rebase("ada", "force"), s.publish("sub", rebase=True), s.publish("ada"))
    summaries = [plot.values(x) for x in ("a", "b", "new")]
    assert summaries == [{"summary": x} for x in ("[my a]", "[later]", "[new]")]


@pytest.mark.parametrize("is_early", [True, False], ids=["before", "after"])
def test_a_migration_makes_no_conflict_and_hides_none(plot, is_early):
    plot.send(*(s.folder(x, blurb=x, title=x) for x in ("a", "b", "gone")), s.fork("ada"))
    plot.send(*(s.edit(x, blurb="mine", title="mine", ws="ada") for x in ("a", "b", "gone")))
    plot.send(s.remove("gone"), *[s.edit("a", blurb="theirs")] * is_early, author="bob")
    plot.migrate(step(rename(), wrap()))
    if not is_early:
        plot.send(s.edit("a", summary="theirs"), author="bob")
    plot.send(some("b", ws="ada"))
    assert plot.values("b") == {"title": "[mine]", "summary": "mine"}
    plot.client.pages.discard("gone", plot.named("ada"))
    with pytest.raises(errors.WorkspaceRebaseFailed) as refusal:
        plot.send(s.publish("ada", rebase=True))
    found = {(x.node_aggregate_id, x.overwrite.base_value) for x in refusal.value.conflicts}
    assert found == {("a", "theirs")}


def test_what_a_function_creates_follows_the_draft(plot):
    def extract(node):
        yield s.text(f"{node.id}-text", node.id, text=node.properties["blurb"])
        yield s.edit(node.id, blurb=None)

    plot.send(s.page("a", blurb="old"), s.fork("ada"))
    plot.send(s.edit("a", blurb="mine", ws="ada"), s.page("b", blurb="new", ws="ada"), author="ada")
    plot.migrate(
        step(part("Extract"), where=[of_type("Site:Page")]), functions={"Extract": extract}
    )
    plot.send(s.publish("ada"))
    assert plot.writers("a-text", "text") == [("system", "old"), ("ada", "mine")]
    assert plot.writers("b-text", "text") == [("ada", "new")]
    assert plot.values("a") == plot.values("b") == {}


@pytest.mark.slow
def test_drafts_follow_the_dimensions(treering, tmp_path):
    plot = Plot(sandbox := treering(**MODEL), tmp_path)
    plot.send(s.folder("a", blurb="old"), s.folder("french", at=s.FR), s.fork("ada"))
    plot.send(s.vary("a", s.DE, ws="ada"), s.edit("a", at=s.DE, blurb="alt", ws="ada"))
    plot.send(s.folder("b", blurb="new", before="a", ws="ada"))
    us, gb = Point(language="us"), Point(language="gb")
    languages = {"us": {"specializations": {"de": {}, "gb": {}}}}
    deploy(sandbox, node_types=NEW_TYPES, dimensions={"language": {"values": languages}})
    steps = (
        step(rename()),
        step(part("MoveDimensionSpacePoint", **{"from": s.EN, "to": us})),
        step(part("AddDimensionShineThrough", **{"from": us, "to": gb})),
        step(part("UpdateRootNodeAggregateDimensions", nodeType="Site:Root")),
    )
    with pytest.raises(errors.NodeMigrationRequireConfirmationException, match='"fr"'):
        plot.migrate(*steps)
    assert plot.again(force=True).lagging_drafts == ()
    plot.send(s.publish("ada"))
    summaries = {
        point["language"]: [
            x.properties.get("summary") for x in s.tree(plot.reads(), point, plot.name)
        ]
        for point in (us, gb, s.DE)
    }
    assert summaries == {
        "us": [None, "new", "old"],
        "gb": [None, "new", "old"],
        "de": [None, "new", "alt"],
    }
    assert not list(plot.client.drift.findings(plot.name))


# Random drafts


def random_command(chance, ids, ws):
    id_, other, point = (
        chance.choice(ids),
        chance.choice([*ids, "root"]),
        chance.choice([s.EN, *s.POINTS]),
    )
    names = chance.sample(["title", "blurb", "person", "slug"], chance.randint(1, 3))
    values = {x: chance.choice([None, *3 * [f"{x} {chance.randrange(99)}"]]) for x in names}
    new = f"n{len(ids)}"
    kind = chance.choice(["Site:Folder", "Site:Memo"])
    command = chance.choice(
        [
            *4 * [s.edit(id_, at=point, ws=ws, **values)],
            *2 * [s.create(new, other, kind, ws=ws, **values), s.vary(id_, point, ws=ws)],
            s.copy(id_, other, ws=ws),
            s.retype(id_, kind, ws=ws),
            s.move(id_, other, ws=ws),
            s.disable(id_, ws=ws),
            s.remove(id_, ws=ws),
        ]
    )
    return command, new


def twins(sandbox, folder, chance):
    """Two plots with the same drafts. In the second they are published before the migration."""
    plots, ids = [Plot(sandbox, folder) for _ in range(2)], ["a", "b"]
    for plot in plots:
        plot.send(
            s.folder("a", blurb="a", title="A"), s.create("b", "a", "Site:Memo", person="B b")
        )
    for ws, base, count in (("live", None, 8), ("team", "live", 14), ("ada", "team", 10)):
        for plot in plots if base else ():
            plot.send(s.fork(ws, base))
        for _ in range(count):
            command, new = random_command(chance, ids, ws)
            if isinstance(command, commands.CopyNodesRecursively):
                same_in_both = {x: f"{new}-{x}" for x, _ in plots[0].picture(ws)}
                same_in_both[command.source_node_aggregate_id] = new
                command = replace(command, node_aggregate_id_mapping=same_in_both)
            with suppress(errors.RuleViolated, errors.NotFound, errors.AlreadyExists):
                for plot in plots:
                    plot.send(command)
                if isinstance(
                    command, commands.CreateNodeAggregateWithNode | commands.CopyNodesRecursively
                ):
                    ids.append(new)
    plots[1].send(s.publish("ada"), s.publish("team"))
    return plots


@pytest.mark.slow
def test_migrating_and_publishing_give_the_same_in_either_order(treering, tmp_path):
    sandbox = treering(**MODEL)
    cases = {seed: twins(sandbox, tmp_path, random.Random(seed)) for seed in SEEDS}
    deploy(sandbox, node_types=NEW_TYPES)
    for seed, (plot, published) in cases.items():
        write(tmp_path, *EVERYTHING)
        for each in (published, plot):
            (report,) = migrations.run(
                each.client, tmp_path, each.name, functions={"SplitName": split_name}
            )
            for name in report.lagging_drafts:
                pytest.fail(f"{seed}: {each.client.dry_run(s.rebase(name, 'force')).skipped}")
        assert plot.picture("ada") == published.picture(), seed
        plot.send(s.publish("ada"))
        ids = sorted({id_ for id_, _ in plot.picture("team") | plot.picture()})
        for id_ in random.Random(seed).sample(ids, min(4, len(ids))):
            with suppress(errors.SelectionIsIncomplete):
                plot.send(some(id_, ws="team"))
                for _, node_type, _, _, values, _ in plot.picture().values():
                    assert values.keys() <= {"title", "summary", "first", "last", "slug"}, seed
                    assert node_type in NEW_TYPES and values.get("title", "[")[0] == "[", seed
        plot.send(s.publish("team"))
        assert plot.picture() == published.picture(), seed
