import sys

import pytest
from msgspec.structs import replace

from tests import site as s
from tests.site import EN, ids
from tests.staging import Gate
from treering import CommandHook, CommandRefused, commands, errors
from treering.testing import eventually

Create = commands.CreateNodeAggregateWithNode


class Suffix(CommandHook):
    def on_before_handle(self, command):
        if not isinstance(command, Create):
            return command
        title = command.initial_property_values.get("title", "") + self.context.options["text"]
        return replace(command, initial_property_values={"title": title})


def title(site, id_):
    return site.client.subgraph(EN).find_node_by_id(id_).properties.get("title")


def test_each_hook_gets_the_previous_ones_command_in_the_order_of_positions(start):
    site = start(
        command_hooks={
            "b": {"class": Suffix, "options": {"text": "b"}},
            "off": None,
            "a": {"class": Suffix, "options": {"text": "a"}, "position": "start"},
        }
    )
    site.send(s.page("x", title="-"))
    assert title(site, "x") == "-ab"


def test_a_hook_replaces_or_refuses_a_command_by_what_it_reads(start):
    class Guard(CommandHook):
        def on_before_handle(self, command):
            if not isinstance(command, commands.RemoveNodeAggregate):
                return command
            if self.context.graph.subgraph(EN).count_back_references(command.node_aggregate_id):
                raise CommandRefused(f"It is linked to, {self.context.caller.author}.")
            return s.tag(command.node_aggregate_id, tag="removed")

    site = start(command_hooks={"guard": Guard})
    site.send(s.folder("a"), s.folder("b"))
    with pytest.raises(CommandRefused, match="The hook 'guard': It is linked to, editor"):
        site.send(s.refer("a", "b"), s.remove("b"), author="editor")
    site.send(s.remove("b"))
    assert [each.tags for each in s.tree(site.client.graph)] == [(), (), ("removed",)]


def test_follow_ups_run_depth_first_and_commit_with_their_cause(start):
    class Grow(CommandHook):
        def on_after_handle(self, command, events):
            if isinstance(command, Create) and len(id_ := events[0].node_aggregate_id) < 3:
                assert self.context.graph.subgraph(EN).find_node_by_id(id_)
                return [s.folder(f"{id_}{n}", id_) for n in (1, 2)]
            return None

    site = start(command_hooks={"grow": Grow})
    assert site.send(s.folder("a")).event_count == 7
    log = [
        (event.node_aggregate_id, envelope.ends_request)
        for event, envelope in site.client.events(1)
    ]
    assert log == [(x, x == "a22") for x in ("a", "a1", "a11", "a12", "a2", "a21", "a22")]

    site.send(s.folder("b22"))
    with pytest.raises(errors.NodeAggregateCurrentlyExists, match="follow-up from the hook 'grow'"):
        site.send(s.folder("b"))
    assert ids(site.client.subgraph(EN).find_child_nodes("root")) == ["a", "b22"]


def test_a_hook_that_answers_its_own_follow_ups_is_stopped(start):
    class Echo(CommandHook):
        def on_after_handle(self, command, events):
            return [command] if isinstance(command, commands.SetNodeProperties) else []

    site = start(command_hooks={"echo": Echo})
    with pytest.raises(errors.LimitExceeded, match=r"10 deep.*'echo'"):
        site.send(s.folder("a"), s.edit("a", title="x"))
    assert site.client.head() == 1


def test_a_broken_hook_fails_only_the_request_that_it_met(start):
    faults = {
        "raises": lambda c: 1 / 0,
        "exits": lambda c: sys.exit(1),
        "forgets": lambda c: None,
        "spoils": lambda c: replace(c, node_name="a b"),
    }

    class Broken(CommandHook):
        def on_before_handle(self, command):
            return faults.get(command.node_aggregate_id, lambda c: c)(command)

    site = start(command_hooks={"broken": Broken})
    *failures, last = site.client.send_all(map(s.folder, [*faults, "fine"]), keep_going=True)
    assert [each.name for each in failures] == ["CommandHookFailed"] * 3 + [
        "InvalidArgumentException"
    ]
    assert "returned None. To let a command pass, return it." in failures[2].message
    assert {each.details["hook"] for each in failures} == {"broken"}
    assert "on_before_handle: ZeroDivisionError" in failures[0].message
    assert last.position == 2


def test_a_hook_cannot_change_the_graph_through_what_it_is_given(start):
    class Vandal(CommandHook):
        def on_after_handle(self, command, events):
            if isinstance(command, Create):
                command.initial_property_values["data"].append("command")
                events[0].initial_property_values["data"].value.append("event")
                self.context.graph.subgraph(EN).find_node_by_id("a").properties["data"].append(
                    "node"
                )

    site = start(command_hooks={"vandal": Vandal})
    site.send(s.folder("a", data=[]), s.copy("a", "root", ids={"a": "b"}))
    assert site.client.subgraph(EN).find_node_by_id("b").properties == {"data": []}


def test_hooks_do_not_run_again_on_what_a_rebase_or_publish_replays(start):
    site = start(command_hooks={"suffix": {"class": Suffix, "options": {"text": "!"}}})
    site.send(
        s.fork("draft"), s.folder("a", ws="draft"), s.folder("b"), s.publish("draft", rebase=True)
    )
    assert title(site, "a") == "!"


@pytest.mark.slow
def test_an_operator_sees_a_command_hook_that_hangs(start, background):
    gate = Gate()

    class Stuck(CommandHook):
        def on_after_handle(self, command, events):
            if isinstance(command, Create):
                gate.pass_through()

    site = start(command_hooks={"stuck": Stuck})
    sending = background(site.send, s.folder("a"))
    (call,) = eventually(site.client.running_command_hooks)
    gate.open()
    assert (call.hook, call.method) == ("stuck", "on_after_handle(CreateNodeAggregateWithNode)")
    assert "pass_through" in call.trace
    assert sending.result().position == 2
