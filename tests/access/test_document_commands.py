"""No command reaches a restricted document by a detour."""

from itertools import count

import pytest
from msgspec.structs import replace

from command_service import document_guard
from tests import site as s
from tests.access import reports
from tests.access.reports import report, restrict
from tests.urls import site as u
from treering import CommandHook, commands, errors

_numbers = count()


class Clerical(CommandHook):
    """Acts on the titles `note ID`, `redirect ID`, `live` and `publish`."""

    def on_before_handle(self, command):
        verb, _, id_ = _title(command).partition(" ")
        if verb == "live":
            return replace(command, workspace_name="live")
        return s.edit(id_, title="redirected") if verb == "redirect" else command

    def on_after_handle(self, command, events):
        verb, _, id_ = _title(command).partition(" ")
        if verb == "note":
            yield s.edit(id_, title="noted")
        elif verb == "publish":
            yield s.publish(command.workspace_name, rebase=True)


def _title(command):
    return getattr(command, "property_values", {}).get("title") or ""


@pytest.fixture(scope="module")
def site(shared, tmp_path_factory):
    hooks = {"command_hooks": {"clerical": Clerical}, "projections": {"urls": None}}
    return reports.start(shared, tmp_path_factory.mktemp("flows"), **hooks)


@pytest.fixture(scope="module")
def clerk(site):
    return site.connect_as("clerk")


@pytest.fixture(scope="module")
def finance(site):
    return site.connect_as("finance")


class Office:
    """A folder with an open memo and its annex, and a draft forked at that point."""

    def __init__(self, site):
        self._site, number = site, next(_numbers)
        names = ("folder", "memo", "annex", "other", "draft")
        self.folder, self.memo, self.annex, self.other, self.draft = (f"{x}{number}" for x in names)
        site.client.send(
            u.page(self.folder),
            u.page(self.other),
            report(self.memo, None, self.folder, title="open"),
            u.page(self.annex, self.memo, title="open"),
            s.fork(self.draft),
        )

    def close(self):
        self._site.client.send(restrict(self.memo, title="secret"))

    def title(self, id_, ws="live"):
        self._site.client.wait_for(self._site.client.head())
        node = self._site.client.subgraph(s.EN, ws).find_node_by_id(id_)
        return node and node.properties.get("title")


@pytest.fixture
def office(site):
    return Office(site)


DETOURS = {
    "edit": lambda x, ws: s.edit(x.memo, flowPermissions=None, ws=ws),
    "edit below": lambda x, ws: s.edit(x.annex, title="mine", ws=ws),
    "create below": lambda x, ws: u.page("new", x.annex, ws=ws),
    "move out": lambda x, ws: s.move(x.annex, x.other, ws=ws),
    "move in": lambda x, ws: s.move(x.other, x.memo, ws=ws),
    "vary": lambda x, ws: s.vary(x.memo, s.DE, ws=ws),
    "remove above": lambda x, ws: s.remove(x.folder, ws=ws),
    "remove a variant above": lambda x, ws: s.remove(x.folder, at=s.DE, strategy=s.BELOW, ws=ws),
    "move above": lambda x, ws: s.move(x.folder, x.other, ws=ws),
    "disable above": lambda x, ws: s.disable(x.folder, ws=ws),
    "tag above": lambda x, ws: s.tag(x.folder, tag="removed", ws=ws),
    "retype above": lambda x, ws: s.retype(x.folder, "Site:Leaf", ws=ws),
}


@pytest.mark.parametrize("detour", DETOURS.values(), ids=DETOURS)
def test_it_is_refused_when_sent_and_a_conflict_when_run_again(office, clerk, finance, detour):
    draft, older = office.draft, f"{office.draft}-older"
    clerk.send(detour(office, draft), s.fork(older))
    office.close()
    for ws in ("live", older):
        with pytest.raises(errors.PermissionDenied):
            clerk.send(detour(office, ws))
        finance.dry_run(detour(office, ws))
    with pytest.raises(errors.WorkspaceRebaseFailed) as refusal:
        clerk.send(s.publish(draft, rebase=True))
    assert [each.error for each in refusal.value.conflicts] == ["PermissionDenied"]
    finance.dry_run(replace(s.publish(draft, rebase=True), overwrite=True))
    clerk.dry_run(s.discard(draft))
    assert len(clerk.send(s.rebase(draft, "force")).skipped) == 1


def test_no_form_of_a_reference_reaches_it(office, clerk, finance):
    office.close()
    lists = (s.references("related", office.memo),)
    by_name = replace(s.refer(office.other), reference_name=None, references_by_name=lists)
    for command in (by_name, replace(u.page("referring"), references=lists)):
        with pytest.raises(errors.PermissionDenied):
            clerk.dry_run(command)
        finance.dry_run(command)
    finance.send(s.refer(office.other, office.memo, office.folder))
    for client, targets in [(clerk, [office.folder]), (finance, [office.memo, office.folder])]:
        copy_id = f"{office.other}-with-{len(targets)}"
        copied = client.send(s.copy(office.other, "home", ids={office.other: copy_id}))
        finance.wait_for(copied.position)
        assert s.ids(finance.subgraph(s.EN).find_references(copy_id)) == targets


def test_a_draft_that_leaves_it_alone_goes_its_way(office, clerk):
    ws = office.draft
    clerk.send(
        u.page("beside", office.folder, before=office.memo, title="beside", ws=ws),
        s.refer("beside", office.memo, ws=ws),
    )
    office.close()
    clerk.send(
        s.refer("beside", office.other, office.memo, ws=ws),
        s.move(office.folder, "home", before="news", ws=ws),
        s.rename(office.folder, "renamed", ws=ws),
        s.retype(office.folder, "Site:Page", ws=ws),
        s.vary(office.folder, s.DE, ws=ws),
        s.rebase(ws),
        s.publish(ws),
        s.remove("beside", ws=ws),
        s.discard(ws),
    )
    assert (office.title("beside"), office.title(office.memo)) == ("beside", "secret")


def test_a_node_of_the_same_id_does_not_become_the_document(site, office, clerk):
    ws = office.draft
    site.client.send(report("pay", title="secret"))
    clerk.send(report("pay", None, ws=ws), s.edit("pay", flowPermissions=None, ws=ws))
    assert len(clerk.dry_run(s.rebase(ws, "force")).skipped) == 2
    # Nor does it help that someone else rebases the draft.
    clerk.wait_for(site.client.send(s.rebase(ws, "force")))
    assert office.title("pay", ws) == "secret"
    assert clerk.subgraph(s.EN, ws).find_node_by_id("pay") is None
    for command in (s.copy("pay", "home", ws=ws), s.publish(ws)):
        with pytest.raises(errors.PermissionDenied):
            clerk.send(command)


def test_anothers_work_on_it_is_neither_published_nor_dropped(office, clerk, finance):
    ws, nodes = office.draft, s.selection(office.annex)
    office.close()
    finance.send(s.rebase(ws), s.edit(office.annex, title="secret", ws=ws))
    for command in (
        s.publish(ws),
        s.discard(ws),
        s.rebase(ws, "force"),
        commands.DeleteWorkspace(workspace_name=ws),
        commands.DiscardIndividualNodesFromWorkspace(workspace_name=ws, nodes_to_discard=nodes),
        commands.PublishIndividualNodesFromWorkspace(workspace_name=ws, nodes_to_publish=nodes),
    ):
        with pytest.raises(errors.PermissionDenied, match="another author's changes"):
            clerk.send(command)
        finance.dry_run(command)


def test_a_publish_that_needs_no_rebase_is_checked_too(office, clerk, finance):
    ws = office.draft
    office.close()
    finance.send(s.rebase(ws), s.remove(office.folder, ws=ws))
    with pytest.raises(errors.PermissionDenied, match="Below"):
        clerk.send(s.publish(ws))


def test_a_token_may_publish_what_it_has_restricted_itself(office, clerk):
    ws = office.draft
    clerk.send(report("handed-in", title="secret", ws=ws), restrict(office.memo, ws=ws))
    clerk.send(s.edit(office.other, title="later"), s.publish(ws, rebase=True))
    assert office.title("handed-in") == "secret"


def test_a_copy_leaves_it_out(office, clerk, finance):
    office.close()
    for ws in ("live", office.draft):
        copy = s.copy(office.folder, "home", ws=ws)
        assert [x.dry_run(copy).event_count for x in (clerk, finance)] == [1, 3]
        with pytest.raises(errors.PermissionDenied):
            clerk.send(s.copy(office.annex, "home", ws=ws))


def test_a_refusal_does_not_describe_it(site, office, clerk):
    office.close()
    site.client.send(s.rename(office.memo, "taken"))
    for command in (
        u.page("new", office.folder, name="taken"),
        s.retype(office.folder, "Site:Leaf", strategy="happypath"),
    ):
        with pytest.raises(errors.PermissionDenied) as refusal:
            clerk.send(command)
        assert "memo" not in f"{refusal.value} {refusal.value.details}"
    with pytest.raises(errors.PermissionDenied):
        clerk.send(s.refer(office.other, office.annex))


def test_a_precondition_does_not_tell_when_it_changed(office, clerk):
    office.close()
    for position in (0, clerk.head()):
        unchanged = commands.UnchangedSince(node_aggregate_ids=(office.annex,), position=position)
        with pytest.raises(errors.PermissionDenied):
            clerk.send(s.edit(office.other, title="x"), preconditions=[unchanged])


def test_no_command_on_a_whole_workspace_takes_it_along(site, clerk, finance):
    ws = "archive"
    root = commands.CreateRootNodeAggregateWithNode(
        workspace_name=ws, node_aggregate_id="root", node_type_name="Site:Root"
    )
    site.client.send(
        commands.CreateRootWorkspace(workspace_name=ws),
        root,
        report("filed", parent="root", ws=ws),
        s.remove("root", at=s.DE, strategy=s.BELOW, ws=ws),
    )
    for command in (
        commands.MoveDimensionSpacePoint(workspace_name=ws, source=s.EN, target=s.DE),
        commands.AddDimensionShineThrough(workspace_name=ws, source=s.EN, target=s.DE),
        commands.DeleteWorkspace(workspace_name=ws),
    ):
        with pytest.raises(errors.PermissionDenied, match="holds a document"):
            clerk.send(command)
        finance.dry_run(command)


def test_a_hook_may_change_it_but_lends_the_caller_nothing(office, clerk):
    clerk.send(s.edit(office.memo, title="mine", ws=office.draft))
    office.close()
    for verb, title in (("note", "noted"), ("redirect", "redirected")):
        command = s.edit(office.other, title=f"{verb} {office.memo}")
        with pytest.raises(errors.PermissionDenied):
            clerk.send(command, s.edit(office.memo, flowPermissions=None))
        clerk.send(command)
        assert office.title(office.memo) == title
    with pytest.raises(errors.PermissionDenied):
        clerk.send(s.edit(office.memo, title="live", ws="nowhere"))
    with pytest.raises(errors.WorkspaceRebaseFailed):
        clerk.send(s.edit(office.other, title="publish", ws=office.draft))


def test_no_subtree_is_searched_until_some_document_is_restricted(treering, tmp_path, monkeypatch):
    site, searches = reports.start(treering, tmp_path, projections={"urls": None}), []
    monkeypatch.setattr(document_guard, "ids_below", lambda *_: searches.append(1) or ())
    site.client.send(report("unrestricted", {}, "news"))
    site.connect_as("clerk").send(s.disable("news"))
    site.client.send(restrict("unrestricted"), s.enable("news"))
    assert not searches
    site.connect_as("clerk").send(s.disable("news"))
    assert searches
