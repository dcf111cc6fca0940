"""Which commands a hook gets, and in whose name it adds others."""

import pytest

from tests import site as s
from treering import CommandHook, commands, errors


class Ranks(CommandHook):
    command_types = (commands.CreateNodeAggregateWithNode, commands.DisableNodeAggregate)
    follow_up_author = "ranker"

    def on_after_handle(self, command, events):
        return [s.edit(command.node_aggregate_id, rank=1, ws=command.workspace_name)]


class Tags(CommandHook):
    def on_after_handle(self, command, events):
        tag = f"by-{self.context.caller.author}"
        return [s.tag(command.node_aggregate_id, tag=tag, ws=command.workspace_name)]


def authors(site, id_):
    return [envelope.author for _, envelope in site.client.history(id_)]


@pytest.mark.slow
def test_a_hook_gets_the_commands_named_and_signs_its_follow_ups(start):
    ranks = {"class": Ranks, "commands": "CreateNodeAggregateWithNode"}
    tags = {"class": Tags, "commands": ["SetNodeProperties"]}
    site = start(command_hooks={"ranks": ranks, "tags": tags})

    site.send(s.fork("draft"), s.folder("a", ws="draft"), s.disable("a", ws="draft"), author="ann")
    site.send(s.rebase("draft"), s.publish("draft"), author="bob")
    site.send(s.edit("a", title="New"), author="bob")
    assert authors(site, "a") == ["ann", "ranker", "ranker", "ann", "bob", "bob"]
    assert site.client.subgraph(s.EN, excluded_tags=()).find_node_by_id("a").has_tag("by-ann")

    site.configure(**s.MODEL, command_hooks={"ranks": ranks | {"followUpAuthor": "robot"}})
    site.restart_command_service()
    site.client.send(s.folder("b"), author="ann")
    assert authors(site, "b") == ["ann", "robot"]

    for mistake, problem in [
        ({"commands": "SetNodeProperty"}, "ranks.commands: .*Did you mean 'SetNodeProperties'"),
        ({"commands": "SetNodeProperties"}, "`command_types` lack SetNodeProperties"),
        ({"followUpAuthor": ""}, "ranks: The author of its follow-ups must be"),
    ]:
        with pytest.raises(errors.ConfigurationError, match=problem):
            site.configure(**s.MODEL, command_hooks={"ranks": ranks | mistake})
            site.start_command_service()
