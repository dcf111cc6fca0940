"""Random drafts, published and discarded in pieces while someone else changes their base.

TREERING_PIECES=1000 runs that many, and 500:510 those seeds.
"""

import json
import os
import random
from contextlib import suppress

import pytest
from msgspec.structs import replace

from command_service.log.transaction import TakeBack
from tests import site as s
from tests.workspaces.desk import advice_of, discard_some, publish_some
from tests.workspaces.picture import EN, assert_same
from tests.workspaces.random_drafts import random_command
from tests.workspaces.test_random_pieces import page_of
from treering import commands, errors

SEEDS = range(*map(int, os.environ.get("TREERING_PIECES", "2").split(":")))
EDITS = (commands.SetNodeProperties, commands.SetNodeReferences)
# Not moves or retypings, which can take a node of the draft's along with one that it has removed.
IN_LIVE = (
    *EDITS,
    commands.CreateNodeAggregateWithNode,
    commands.CreateNodeVariant,
    commands.ChangeNodeAggregateName,
    commands.CoverageCommand,
)


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_no_value_of_the_base_is_overwritten_unasked_and_none_of_the_draft_is_lost(at_a_desk, seed):
    at_a_desk(lambda desk: Rivals(desk, seed).work())


class Rivals:
    def __init__(self, desk, seed):
        self.random, self.desk = random.Random(seed), desk
        self.count = 0
        # Of nodes, names and values: all that the draft has ever shown, and its unpublished edits.
        self.seen, self.typed = set(), set()
        # Removed by the draft at some points. They go for good if live removes the others.
        self.thinned = set()

    def send(self, command, author="editor"):
        skipped = self.desk.send(command, author=author)
        print(author, command)
        return skipped

    def look(self, name):
        """Without the page that nothing random may touch."""
        picture = self.desk.look(name)
        picture.rows = {place: row for place, row in picture.rows.items() if place[0] != "calm"}
        return picture

    def values(self, name):
        """By node, and by when that was made."""
        graph, found = self.desk.transaction.graph, {}
        for aggregate in graph.view(graph.workspace(name)).all_aggregates():
            for origin, node in aggregate.nodes.items():
                held = node.properties | {"related": [(x.target, x.properties) for x in node.links]}
                for key in ("title", "slug", "uriPathSegment", "rank", "text", "related"):
                    found[aggregate.id, key, origin, node.born] = json.dumps(held.get(key) or None)
        return found

    def shown(self, name="draft"):
        return {(id_, key, value) for (id_, key, *_), value in self.values(name).items()}

    def edit(self, name, times, author, kinds=commands.Command):
        picture = self.look(name)
        for _ in range(times):
            self.count += 1
            offered = (random_command(self.random, picture, self.count) for _ in range(20))
            if command := next((each for each in offered if isinstance(each, kinds)), None):
                with suppress(errors.TreeringError):
                    self.send(replace(command, workspace_name=name), author)
                    before, picture = picture, self.look(name)
                    if name == "draft":
                        self.thinned |= {id_ for id_, _ in before.rows.keys() - picture.rows.keys()}
                        self.note_typed(command)

    def note_typed(self, command):
        new = self.shown() - self.seen
        self.seen |= new
        if isinstance(command, EDITS):
            self.typed |= {each for each in new if each[2] != "null"}
        self.typed = {each for each in self.typed if each[0] not in self.thinned}

    def work(self):
        self.send(s.folder("calm"), "founder")
        self.edit("live", 12, "founder")
        self.send(s.fork("draft"))
        self.seen = self.shown()
        for _ in range(5):
            self.edit("draft", 4, "editor")
            self.edit("draft", 3, "editor", EDITS)
            self.edit("live", 2, "colleague", self.random.choice((EDITS, IN_LIVE)))
            for step in self.random.choices((self.publish, self.discard, self.stay_calm), k=2):
                self.guarded(step)
            self.guarded(self.try_whole)
        self.send(s.rebase("draft", "force"))
        rebased = self.look("draft")
        self.send(s.publish("draft"))
        assert_same(self.look("live"), rebased)

    def guarded(self, step):
        before = self.values("live")
        step()
        self.check_base(before)
        self.seen |= self.shown()
        self.typed -= self.shown("live")

    def check_base(self, before):
        for place, value in self.values("live").items():
            old = before.get(place, value)
            assert old == value or (*place[:2], old) in self.seen, (place, old, value)

    def check_conflicts(self, refusal):
        assert refusal.conflicts, refusal
        live = {(*place[:3], value) for place, value in self.values("live").items()}
        for each in refusal.conflicts:
            if (x := each.overwrite) and not x.is_reference:
                theirs = each.node_aggregate_id, x.name, s.Point(x.origin), json.dumps(x.base_value)
                assert theirs in live and x.value != x.base_value
                assert each.author == "editor"

    def attempt(self, command_for):
        """Whether some nodes or their pages were accepted, with all that the advice adds."""
        live, draft = self.look("live"), self.look("draft")
        changed = [x for x in sorted(draft.rows, key=str) if live.rows.get(x) != draft.rows[x]]
        id_, point = self.random.choice(changed or [("calm", EN)])
        nodes, pages = [(id_, self.random.choice((point, None)))], []
        if self.random.random() < 0.6:
            nodes, pages = [], [(page_of(id_, draft), nodes[0][1])]
        for _ in range(4):
            try:
                self.send(command_for(nodes, pages))
                return True
            except errors.SelectionIsIncomplete as refusal:
                nodes = nodes + advice_of(refusal)
            except errors.TreeringError as refusal:
                print("refused:", command_for(nodes, pages), refusal)
                assert command_for is publish_some, "No conflict keeps anything from a discard."
                if refusal.conflicts or not isinstance(refusal, errors.NotFound):
                    self.check_conflicts(refusal)
                return False
        raise AssertionError("The advice leads nowhere.")

    def publish(self):
        own = self.shown() & self.typed
        self.attempt(publish_some)
        assert own <= self.shown()

    def discard(self):
        live = self.look("live")
        self.attempt(discard_some)
        assert_same(self.look("live"), live)

    def stay_calm(self):
        """Whatever conflicts there are, this page has none, and they all outlive its fate."""
        self.count += 1
        self.send(s.edit("calm", ws="draft", title=(title := f"calm {self.count}")))
        own, conflicts = self.shown() & self.typed, self.conflicts()
        publishes = self.random.random() < 0.5
        self.send((publish_some if publishes else discard_some)(pages=[("calm", None)]))
        titles = {
            self.desk.look(x).rows["calm", EN].properties.get("title") for x in ("live", "draft")
        }
        assert len(titles) == 1 and (title in titles) == publishes
        assert own <= self.shown()
        assert self.conflicts() == conflicts

    def conflicts(self):
        try:
            with suppress(TakeBack), self.desk.transaction.attempt():
                self.desk.send(s.rebase("draft"))
                raise TakeBack
        except errors.WorkspaceRebaseFailed as refusal:
            self.check_conflicts(refusal)
            return {(x.node_aggregate_id, x.error, repr(x.overwrite)) for x in refusal.conflicts}
        return set()

    def try_whole(self):
        before = self.values("live")
        with suppress(TakeBack, errors.WorkspaceRebaseFailed), self.desk.transaction.attempt():
            self.desk.send(s.publish("draft", rebase=True))
            self.check_base(before)
            raise TakeBack
        if self.random.random() < 0.2:
            self.send(s.rebase("draft", "force"))
            # Its editor has now asked to overwrite what there is.
            self.seen |= {(id_, key, value) for (id_, key, *_), value in before.items()}
