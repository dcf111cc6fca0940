"""A run: whole or not at all, once, and without losing an edit that is made meanwhile."""

import io
import json
import threading

import pytest
from typer.testing import CliRunner

from tests import site as s
from tests.access import reports
from tests.access.rpcs import grant, token
from tests.migrating.site import MODEL, Plot, at, of_type, part, rename, step, wrap, write
from treering import CommandHook, CommandRefused, commands, errors, events, migrations
from treering.cli.main import app
from treering.client.migration_calls import MigrationCalls
from treering.migrations import Outcome, writing

FOLDERS = [of_type("Site:Folder")]


def fill(plot):
    plot.send(*(s.folder(x, title=x.upper(), blurb=f"about {x}") for x in "ab"))


def meanwhile(edit):
    """The options for an edit that comes when the plan has read everything."""
    left = [edit]
    return {"on_progress": lambda done, total: left and left.pop()()}


@pytest.fixture
def before_each_publish(monkeypatch):
    """Runs a function in the last moment, after the client has taken in all that it knew of."""

    def install(function):
        def amend(*arguments):
            run = original(*arguments)
            function()
            return run

        monkeypatch.setattr(MigrationCalls, "amend", amend)

    original = MigrationCalls.amend
    return install


def test_it_lands_as_one_publish_and_once(plot):
    fill(plot)
    report = plot.migrate(step(rename(), wrap(), where=FOLDERS))
    assert (report.matches, report.commands) == ((2,), {"SetNodeProperties": 2})
    assert plot.values("a") == {"title": "[A]", "summary": "about a"}
    last = [list(plot.client.history(x, plot.name))[-1][1] for x in "ab"]
    assert {(x.request_id, x.published_from) for x in last} == {
        (last[0].request_id, f"migration-1-{plot.name}")
    }
    assert plot.workspaces() == {plot.name}
    assert plot.again(force=True).outcome is Outcome.ALREADY_RAN
    assert plot.values("a")["title"] == "[A]"
    write(plot.folder, step(wrap()))
    with pytest.raises(errors.MigrationException, match="Give it a new version"):
        plot.again()


def test_a_failure_leaves_nothing_and_blocks_nothing(plot):
    plot.send(s.page("p", title="P"))
    before = plot.picture()
    for dry_run in (True, False):
        with pytest.raises(errors.TetheredNodeAggregateCannotBeRemoved, match="'p-main'"):
            removal = step(part("RemoveNode"), where=[of_type("Site:Area")])
            plot.migrate(step(wrap()), removal, dry_run=dry_run)
    with pytest.raises(errors.MigrationException, match="nothing to change"):
        plot.migrate(step(rename()))
    assert (plot.picture(), plot.workspaces()) == (before, {plot.name})
    assert migrations.status(plot.client, None, plot.name) == []


def test_a_target_must_be_an_empty_draft_on_the_source(plot):
    fill(plot)
    plot.send(s.fork("t"), s.fork("deep", "t"), s.edit("a", title="mine", ws="t"))
    for name in ("t", "deep", "live"):
        with pytest.raises(errors.MigrationException, match="another target"):
            plot.migrate(step(wrap()), target_workspace_name=plot.named(name))
    plot.send(s.discard("t"), s.edit("a", title="newer"))
    plot.again(target_workspace_name=plot.named("t"))
    assert plot.values("a")["title"] == plot.values("a", ws="t")["title"] == "[newer]"
    with pytest.raises(errors.WorkspaceDoesNotExist):
        plot.again("nowhere")


@pytest.mark.parametrize("commands_in_a_request", [1, 200])
def test_removing_spares_rejected_variants_and_passes_over_what_has_gone(
    plot, monkeypatch, commands_in_a_request
):
    monkeypatch.setattr(writing, "_AT_ONCE", commands_in_a_request)
    plot.send(*(s.folder(x, y, title="old") for x, y in (("a", "root"), ("b", "a"), ("c", "root"))))
    plot.send(s.vary("c", s.DE), s.edit("c", at=s.DE, title="kept"), s.folder("d", "b", title="d"))
    is_old = part("PropertyValue", propertyName="title", serializedValue="old")
    plot.migrate(step(part("RemoveNode"), where=[is_old]), step(wrap()))
    left = {key: x[4] for key, x in plot.picture().items() if key[0] != "root"}
    assert left == {("c", s.DE.key): {"title": "[kept]"}}


def test_a_node_is_removed_at_a_fallback_renamed_and_retyped(plot):
    plot.send(s.folder("a", name="old"), s.create("m", "a", "Site:Memo", memo="text"))
    fallback = part("RemoveNode", overriddenDimensionSpacePoint=s.DE)
    plot.migrate(
        step(
            part("RenameNodeAggregate", newNodeName="new"), where=[part("NodeName", nodeName="old")]
        ),
        step(part("ChangeNodeType", newType="Site:Note"), where=[of_type("Site:Memo")]),
        step(rename("memo"), fallback, where=[of_type("Site:Memo"), at(s.EN)]),
    )
    assert (plot.node("a").name, plot.node("m", s.DE)) == ("new", None)
    assert (plot.node("m").node_type_name, plot.values("m")) == ("Site:Note", {"summary": "text"})


def test_a_dry_run_of_a_folder_stores_nothing_and_each_file_builds_on_the_last(plot):
    plot.send(s.folder("a", blurb="b"), s.fork("ada"), s.edit("a", blurb="mine", ws="ada"))
    write(plot.folder, step(rename()), warnings="Careful")
    write(plot.folder, step(wrap("summary")), version=2)
    head = plot.client.head()
    _, second = migrations.run(plot.client, plot.folder, plot.name, dry_run=True)
    assert [(x.workspace_name, x.name, x.before, x.after) for x in second.differences] == [
        (plot.name, "summary", "b", "[b]"),
        (plot.named("ada"), "summary", "[b]", "[mine]"),
    ]
    with pytest.raises(errors.NodeMigrationRequireConfirmationException, match="Careful"):
        migrations.run(plot.client, plot.folder, plot.name)
    assert plot.client.head() == head


# Edits meanwhile


@pytest.mark.parametrize("others", [0, 300])
def test_edits_during_the_run_are_migrated_too(plot, others):
    fill(plot)
    plot.send(*(s.folder(f"n{n}", title=f"{n}") for n in range(others + 1)))
    plot.send(s.folder("gone", title="G"))
    edits = (
        s.edit("a", blurb="newer", title="A2"),
        s.vary("b", s.FR),
        s.folder("c", blurb="new"),
        s.remove("gone"),
    )
    plot.migrate(step(rename(), wrap()), **meanwhile(lambda: plot.send(*edits)))
    assert plot.values("a") == {"title": "[A2]", "summary": "newer"}
    assert plot.values("b", s.FR) == plot.values("b") == {"title": "[B]", "summary": "about b"}
    assert plot.values("c") == {"summary": "new"}
    titles = [x[4]["title"] for key, x in plot.picture(points=[s.EN]).items() if key[0][0] == "n"]
    assert titles == [f"[{n}]" for n in range(others + 1)]


def test_an_edit_in_the_last_moment_is_not_lost_without_any_hook(
    treering, tmp_path, before_each_publish
):
    hooks = dict.fromkeys(("keepHidden", "keepOrder", "guardOverwrites"))
    plot = Plot(treering(**MODEL, command_hooks=hooks), tmp_path)
    fill(plot)
    plot.send(s.fork("ada"))
    edits = [s.edit("a", blurb="late"), s.edit("b", blurb="drafted", ws="ada")]
    before_each_publish(lambda: edits and plot.send(edits.pop()))
    plot.migrate(step(rename()))
    assert plot.values("a") == {"title": "A", "summary": "late"}
    assert plot.values("b", ws="ada") == {"title": "B", "summary": "drafted"}


def test_an_editor_who_never_pauses_keeps_the_last_word(plot, before_each_publish):
    fill(plot)
    titles = []

    def edit():
        titles.append(f"title {len(titles)}")
        plot.send(s.edit("a", title=titles[-1]))

    before_each_publish(edit)
    plot.migrate(step(rename(), wrap()))
    assert plot.values("a") == {"title": titles[-1], "summary": "about a"}
    assert plot.values("b")["title"] == "[B]"


def test_what_was_edited_meanwhile_is_not_removed(plot):
    fill(plot)
    removal = step(part("RemoveNode"), where=[part("PropertyNotEmpty", propertyName="blurb")])
    with pytest.raises(errors.MigrationException, match="would remove 'child'"):
        plot.migrate(removal, **meanwhile(lambda: plot.send(s.page("child", "a"))))
    plot.again(**meanwhile(lambda: plot.send(s.edit("a", blurb=None))))
    assert (plot.node("child").parent_id, plot.node("b")) == ("a", None)


def test_a_function_cannot_overwrite_an_edit_of_another_node(plot):
    plot.send(s.folder("a"), s.page("p", title="P"))
    left = [s.edit("p", title="edited")]

    def copy_title(node):
        title = plot.values("p")["title"]
        left and plot.send(left.pop())
        return s.edit("p", title=f"{title}!")

    plot.migrate(step(part("Copy"), where=FOLDERS), functions={"Copy": copy_title})
    assert plot.values("p") == {"title": "edited!"}


# Review


def test_a_target_that_is_published_by_hand_is_recorded_and_takes_the_drafts_along(plot):
    fill(plot)
    plot.send(s.fork("ada"), s.edit("a", blurb="mine", ws="ada"))
    plot.migrate(step(rename()), publish=False, target_workspace_name=plot.named("t"))
    (staged,) = migrations.status(plot.client, plot.folder, plot.name)
    assert (staged.ran_at, staged.staged_in) == (None, plot.named("t"))
    assert plot.values("a", ws="ada")["blurb"] == "mine"
    some = commands.PublishIndividualNodesFromWorkspace(
        workspace_name="t", nodes_to_publish=s.selection("a")
    )
    with pytest.raises(errors.MigrationException, match="whole or not at all"):
        plot.send(some)
    plot.send(s.edit("b", title="unrelated"), s.rebase("t"), s.publish("t"), s.publish("ada"))
    assert plot.values("a") == {"title": "A", "summary": "mine"}
    assert plot.values("b") == {"title": "unrelated", "summary": "about b"}
    assert plot.again().outcome is Outcome.ALREADY_RAN


def test_a_reviewed_target_that_edits_have_overtaken_is_brought_up_to_date(plot):
    fill(plot)
    options = {"target_workspace_name": plot.named("t")}
    plot.migrate(step(wrap()), publish=False, **options)
    plot.send(s.edit("a", title="newer"), s.edit("b", title="by the reviewer", ws="t"))
    with pytest.raises(errors.NodeWasChanged, match="treering migrate"):
        plot.send(s.publish("t", rebase=True))
    with pytest.raises(errors.MigrationException, match="from an earlier run"):
        plot.again(publish=False, **options)
    plot.again(**options)
    assert [plot.values(x)["title"] for x in "ab"] == ["[newer]", "by the reviewer"]


# Once


def test_two_deployments_that_start_together_run_each_file_once(plot, sandbox, background):
    fill(plot)
    write(plot.folder, step(wrap()))
    write(plot.folder, step(wrap(form="{current}!")), version=2)
    write(plot.folder, step(rename("nothing")), version=3)
    both_have_begun = threading.Barrier(2, timeout=60)

    def deploy():
        left = [both_have_begun.wait]
        return migrations.run(
            sandbox.connect(),
            plot.folder,
            plot.name,
            on_progress=lambda done, total: left and left.pop()(),
        )

    found = [x for each in [background(deploy), background(deploy)] for x in each.result()]
    assert sorted(x.version for x in found if x.outcome is Outcome.PUBLISHED) == ["1", "2", "3"]
    assert (plot.values("a")["title"], plot.workspaces()) == ("[A]!", {plot.name})


def test_a_crashed_runs_target_cannot_be_published_and_goes_with_the_next_run(plot, monkeypatch):
    fill(plot)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("treering.migrations.running.Run._withdraw", lambda self: None)
        patch.setattr(MigrationCalls, "late_changes", lambda *_: 1 / 0)
        plot.migrate(step(wrap()))
    with pytest.raises(errors.MigrationException, match="only a part"):
        plot.client.send(s.publish(f"migration-1-{plot.name}"))
    plot.again()
    assert (plot.values("a")["title"], plot.workspaces()) == ("[A]", {plot.name})


@pytest.mark.slow
def test_the_record_goes_where_the_content_goes(plot, sandbox):
    fill(plot)
    plot.send(s.fork("lost"), s.fork("stage"))
    plot.migrate(step(wrap()), ws="lost")
    plot.send(s.discard("lost"))
    assert migrations.status(plot.client, None, plot.named("lost")) == []
    plot.again("stage")
    plot.send(s.folder("c"), s.rebase("stage"), s.publish("stage"), s.fork("later"))
    assert plot.again().outcome is plot.again("later").outcome is Outcome.ALREADY_RAN

    exported = b"".join(plot.client.export_events(plot.name))
    kinds = {events.EVENTS[json.loads(line)["type"]] for line in exported.splitlines()}
    assert all(issubclass(each, events.ContentEvent) for each in kinds)
    plot.send(commands.CreateRootWorkspace(workspace_name="imported"))
    plot.client.import_events(io.BytesIO(exported), plot.named("imported"), True)
    assert plot.again("imported").outcome is Outcome.ALREADY_RAN
    assert plot.values("a", ws="imported")["title"] == "[A]"


# Tokens and hooks


class NoShouting(CommandHook):
    command_types = (commands.SetNodeProperties,)

    def on_before_handle(self, command):
        if command.property_values.get("summary", "").isupper():
            raise CommandRefused("No shouting.")
        return command


@pytest.mark.slow
def test_it_needs_every_node_and_every_draft_and_passes_the_hooks(treering, tmp_path):
    publishing = grant("publish", workspaces=["plot*"])
    tokens = {
        "some": token(publishing, grant("write", workspaces=["migration-*"])),
        "blind": token(
            grant("read", "publish", workspaces=["live"]),
            grant("write", workspaces=["migration-*"]),
        ),
        "writer": token(grant("write")),
        "enough": token(grant("write", "publish")),
    }
    sandbox = treering(**MODEL, tokens=tokens, command_hooks={"quiet": NoShouting})
    plot = Plot(sandbox, tmp_path)
    fill(plot)
    plot.send(s.fork("ada"), s.edit("a", blurb="LOUD", ws="ada"))
    plot.file, head = write(tmp_path, step(rename())), plot.client.head()
    for name in ("some", "blind", "writer"):
        with pytest.raises(errors.PermissionDenied):
            plot.again(client=sandbox.connect_as(name))
    assert plot.client.head() == head
    with pytest.raises(CommandRefused, match="No shouting"):
        plot.again(client=sandbox.connect_as("enough"))
    plot.send(s.edit("a", blurb="soft", ws="ada"), author="ada")
    plot.again(client=sandbox.connect_as("enough"))
    plot.client.replay("contentGraph")
    plot.send(s.publish("ada"))
    assert plot.writers("a", "summary")[::2] == [("enough", "about a"), ("ada", "soft")]
    assert plot.again().outcome is Outcome.ALREADY_RAN


def test_a_document_that_the_token_cannot_read_refuses_it_even_in_a_draft(treering, tmp_path):
    site = reports.start(treering, tmp_path)
    site.send(reports.report("pay", ws="draft", title="Pay"))
    file, head = write(tmp_path, step(wrap())), site.client.head()
    with pytest.raises(errors.PermissionDenied, match="no role of the token may read"):
        migrations.run(site.connect_as("clerk"), file)
    assert site.client.head() == head
    migrations.run(finance := site.connect_as("finance"), file)
    assert finance.subgraph(s.EN, "draft").find_node_by_id("pay").properties["title"] == "[Pay]"


@pytest.mark.slow
def test_nested_nodes_change_their_type_in_whichever_order_they_come(treering, tmp_path):
    only = lambda name: {"constraints": {"nodeTypes": {"*": False, name: True}}}  # noqa: E731
    types = {
        "Old:List": only("Old:Item"),
        "New:List": only("New:Item"),
        "Old:Item": {},
        "New:Item": {},
    }
    types["Old:List"]["constraints"]["nodeTypes"]["New:Item"] = True
    plot = Plot(treering(**MODEL | {"node_types": s.NODE_TYPES | types}), tmp_path)
    plot.send(s.create("a", "root", "Old:List"), s.create("b", "a", "Old:Item"))
    lists = step(part("ChangeNodeType", newType="New:List"), where=[of_type("Old:List")])
    with pytest.raises(errors.NodeConstraintException, match="The node 'a'"):
        plot.migrate(lists, dry_run=True)

    @migrations.per_aggregate
    def renew(each):
        return s.retype(each.id, each.node_type_name.replace("Old", "New"), strategy="happypath")

    everything = step(part("Renew"), where=[of_type("Site:Root", exclude=True)])
    for dry_run in (True, False):
        plot.migrate(everything, functions={"Renew": renew}, dry_run=dry_run)
    assert [plot.node(x).node_type_name for x in "ab"] == ["New:List", "New:Item"]


def test_the_command_line(plot, sandbox):
    addresses = {
        "TREERING_COMMAND_ADDRESS": sandbox.command_service.address,
        "TREERING_WORKER_ADDRESS": sandbox.worker.address,
    }

    def migrate(*options, exits_with=0, stream="stdout"):
        arguments = ["migrate", str(plot.folder), "--workspace", plot.name, *options]
        done = CliRunner().invoke(app, arguments, env=addresses, catch_exceptions=False)
        assert done.exit_code == exits_with
        return getattr(done, stream)

    fill(plot)
    write(plot.folder, step(rename()), comments="Summaries\x1b[2J", warnings="Careful")
    refusal = json.loads(migrate("--json", exits_with=1))
    assert (refusal["ok"], refusal["error"]) == (False, "NodeMigrationRequireConfirmationException")
    printed = migrate("--dry-run")
    assert 'summary: null → "about a"' in printed and "SetNodeProperties: 2" in printed
    assert "\x1b" not in printed and " pending " in migrate("--status")
    assert json.loads(migrate("--force", "--json"))["migrations"][0]["outcome"] == "published"
    assert " ran " in migrate("--status") and "Nothing to do" in migrate()

    plot.send(s.fork("ada"), s.edit("a", ws="ada", title="Mine"), s.remove("a"))
    for version in (2, 3):
        write(plot.folder, step(wrap()), version=version)
    assert migrate(stream="stderr").count(f"{plot.named('ada')} has conflicts") == 1
