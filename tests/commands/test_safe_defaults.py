"""The command hooks that are on by default, with users' hooks and with drafts."""

from pathlib import Path

import pytest
from msgspec.structs import replace

from tests import site as s
from tests.site import EN, FR, MODEL
from treering import CommandHook, commands, errors
from treering._server.config.command_hooks import may_hang
from treering._server.config.configuration import build_configuration


def hooks_of(entries, preset=None):
    repository = {"preset": "base", "commandHooks": entries}
    presets = {"base": {"commandHooks": preset or {}}}
    document = {"pythonPath": [], "presets": presets, "repositories": {"default": repository}}
    return (
        build_configuration(document, Path("treering.yaml")).repositories["default"].command_hooks
    )


def names(hooks):
    return [each.name for each in hooks]


def test_they_run_last_unless_they_are_turned_off_or_replaced():
    own = {"late": {"class": "app:Late", "position": "end 999"}}
    assert names(hooks_of(own))[:2] == ["late", "keepHidden"]
    assert (may_hang(hooks_of({})), may_hang(hooks_of(own))) == (False, True)
    off = {"keepHidden": None, "notBuiltIn": None}
    assert "keepHidden" not in names(hooks_of(off)) + names(hooks_of(own, preset=off))
    assert "keepHidden" in names(hooks_of({"keepHidden": {}}, preset=off))
    replaced = hooks_of({"keepHidden": {"factory": "app:build"}})[0]
    assert (replaced.reference, replaced.timeout) == ("app:build", 60)
    with pytest.raises(errors.ConfigurationError, match=r"keepHidden: .*`null` to turn it off"):
        hooks_of({"keepHidden": False})


class Translating(CommandHook):
    """Builds its variants anew, and so without a mark."""

    command_types = (commands.CreateNodeVariant, commands.SetNodeProperties)

    def on_before_handle(self, command):
        if isinstance(command, commands.CreateNodeVariant):
            return s.vary(command.node_aggregate_id, FR, ws=command.workspace_name)
        return replace(command, property_values={"title": "seen"})

    def on_after_handle(self, command, events):
        if isinstance(command, commands.SetNodeProperties):
            yield s.vary(command.node_aggregate_id, FR)


@pytest.fixture(scope="module")
def site(shared):
    site = shared(**MODEL, command_hooks={"own": {"class": Translating, "position": "end"}})
    site.send(s.ROOT)
    return site


def node(site, id_, point=EN, ws="live"):
    return site.client.subgraph(point, ws, excluded_tags=()).find_node_by_id(id_)


def test_neither_a_replaced_command_nor_a_follow_up_gets_round_keep_hidden(site):
    site.send(s.folder("a"), s.folder("b"), s.disable("a"), s.tag("b", tag="removed"))
    site.send(s.vary("a", FR), s.edit("b"))
    assert (node(site, "a", FR).tags, node(site, "b", FR).tags) == (("disabled",), ("removed",))


def test_a_replayed_variant_takes_its_sources_tags_as_they_are_then(site):
    site.send(s.page("c"), s.page("d"), s.disable("d"), s.fork("translations"))
    site.send(s.vary("c", FR, ws="translations"), s.vary("d", FR, ws="translations"))
    site.send(s.disable("c-main"), s.enable("d"), s.publish("translations", rebase=True))
    assert (node(site, "c-main", FR).tags, node(site, "d", FR).tags) == (("disabled",), ())


def test_a_copys_tags_and_references_are_published_with_it(site):
    site.send(s.page("e"), s.text("t", "e"), s.disable("t"), s.refer("e", "t", note="n"))
    copy = s.copy("e", "root", ids={"e": "e2", "t": "t2"}, ws="copies")
    site.send(s.fork("copies"), s.folder("staying", ws="copies"), copy)
    site.send(s.remove("e"), s.rebase("copies"))
    site.send(
        commands.PublishIndividualNodesFromWorkspace(
            workspace_name="copies", nodes_to_publish=s.selection("e2")
        )
    )
    assert (node(site, "t2").tags, node(site, "staying")) == (("disabled",), None)
    assert [(x.target, x.properties) for x in node(site, "e2").references] == [
        ("t2", {"note": "n"})
    ]


def test_references_in_any_form_survive_a_rebase(site):
    lists = (s.references("related", "f", note="n"),)
    created = replace(s.folder("g", ws="links"), references=lists)
    by_name = replace(s.refer("f", ws="links"), reference_name=None, references_by_name=lists)
    site.send(s.folder("f"), s.fork("links"), created, by_name)
    site.send(s.folder("newer"), s.publish("links", rebase=True))
    found = site.client.subgraph(EN).find_back_references("f")
    assert sorted((x.node.id, x.properties) for x in found) == [(x, {"note": "n"}) for x in "fg"]


def test_without_keep_hidden_a_translation_is_visible(start):
    site = start(command_hooks={"keepHidden": None})
    site.send(s.folder("a"), s.disable("a"), s.vary("a", FR))
    assert node(site, "a", FR).tags == ()


def test_command_types_that_are_none_refuse_the_start(treering):
    class ByName(CommandHook):
        command_types = ("CreateNodeVariant",)

    with pytest.raises(errors.ConfigurationError, match="byName: `command_types` must be"):
        treering(**MODEL, command_hooks={"byName": ByName})
