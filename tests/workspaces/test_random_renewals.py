"""A draft that is renewed in place ends each step as if all of its commands had run again.

TREERING_PIECES=1000 runs that many drafts, and 500:510 those seeds.
"""

import os
import random
import sys
from contextlib import contextmanager, suppress

import pytest
from msgspec.structs import replace

from command_service.log.transaction import TakeBack
from command_service.workspaces.renewing import choosing
from tests import site as s
from tests.workspaces.desk import advice_of, discard_some, publish_some
from tests.workspaces.picture import assert_same
from tests.workspaces.random_drafts import random_command
from tests.workspaces.test_random_pieces import page_of
from treering import commands, errors
from treering._server.graph.traversal import children_of

SEEDS = range(*map(int, os.environ.get("TREERING_PIECES", "4").split(":")))
ADDING = (
    commands.CreateNodeAggregateWithNode,
    commands.CreateNodeVariant,
    commands.SetNodeProperties,
)


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_a_renewal_gives_what_running_all_commands_again_would(at_a_desk, monkeypatch, seed):
    at_a_desk(lambda desk: Twice(desk, monkeypatch, seed).work())


class Twice:
    def __init__(self, desk, monkeypatch, seed):
        self.random, self.desk, self.monkeypatch = random.Random(seed), desk, monkeypatch
        self.count = 0

    def edit(self, name, times, kinds=commands.Command):
        for _ in range(times):
            self.count += 1
            picture = self.desk.look(name)
            offered = (random_command(self.random, picture, self.count) for _ in range(20))
            if command := next((each for each in offered if isinstance(each, kinds)), None):
                with suppress(errors.TreeringError):
                    self.desk.send(replace(command, workspace_name=name), author=name)
                    print(name, command)

    def work(self):
        kinds = self.random.choice((ADDING, commands.Command))
        self.edit("live", 12, commands.CreateNodeAggregateWithNode)
        self.edit("live", 6)
        self.desk.send(s.fork("draft"))
        self.edit("draft", 12, kinds)
        for _ in range(8):
            self.edit("draft", self.random.choice((0, 3)), kinds)
            self.edit("live", self.random.choice((0, 0, 1, 2)), kinds)
            if self.random.random() < 0.1:
                self.edit("live", 1, commands.RemoveNodeAggregate)
            if self.compare(self.choose_step()) == "WorkspaceRebaseFailed":
                self.compare(s.rebase("draft", "force"))
            with self.trial():
                self.compare(replace(s.publish("draft"), rebase=True))

    def choose_step(self):
        live, draft = self.desk.look("live"), self.desk.look("draft")
        places = sorted(live.rows | draft.rows, key=str)
        changed = [x for x in places if live.rows.get(x) != draft.rows.get(x)]
        id_, point = self.random.choice(changed or places)
        point = self.random.choice((point, None))
        nodes, pages = [(id_, point)], [(page_of(id_, live, draft), point)]
        publishes = [publish_some(nodes), publish_some(pages=pages)]
        discards = [discard_some(nodes), discard_some(pages=pages)]
        return self.random.choice([*publishes, *publishes, *discards, s.rebase("draft")])

    @contextmanager
    def trial(self):
        with suppress(TakeBack), self.desk.transaction.attempt():
            yield
            raise TakeBack

    def compare(self, command):
        print(command)
        with self.trial():
            self.monkeypatch.setattr(choosing, "SHORT", sys.maxsize // 2)
            expected, *pictures = self.outcome(command)
        self.monkeypatch.setattr(choosing, "SHORT", 0)
        outcome, *renewed = self.outcome(command)
        assert outcome == expected
        for one, other in zip(renewed, pictures, strict=True):
            assert_same(one, other)
        return outcome[0]

    def outcome(self, command):
        try:
            told = "accepted", {(x.node_aggregate_id, x.error) for x in self.desk.send(command)}
        except errors.TreeringError as refusal:
            told = refusal.name, set(advice_of(refusal))
        graph = self.desk.transaction.graph
        draft, live = graph.workspace("draft"), graph.workspace("live")
        told += (draft.has_changes, draft.is_outdated(live))
        return told, self.look(live), self.look(draft)

    def look(self, workspace):
        """No two siblings may have the same sort key, or a list would lose one."""
        picture = self.desk.look(workspace.name)
        view = self.desk.transaction.graph.view(workspace)
        for (parent, point), ids in picture.children.items():
            if len(ids) > 1:
                keys = {each.sort_key: each for each in children_of(view, point, parent)}
                assert [each.aggregate_id for each in keys.values()] == ids
        return picture
