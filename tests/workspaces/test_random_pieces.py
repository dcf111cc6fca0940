"""Random drafts, published, discarded and rebased in random pieces.

Each step is judged by pictures of the two workspaces before and after it, and by nothing that the
service has worked out. TREERING_PIECES=1000 runs that many drafts, and 500:510 those seeds.
"""

import os
import random
from contextlib import suppress

import pytest
from msgspec.structs import replace

from command_service.log.transaction import TakeBack
from tests import site as s
from tests.workspaces.desk import advice_of, discard_some, publish_some
from tests.workspaces.picture import (
    POINTS,
    WITH_FALLBACKS,
    assert_same,
    assert_same_order,
)
from tests.workspaces.random_drafts import random_command
from treering import errors

SEEDS = range(*map(int, os.environ.get("TREERING_PIECES", "6").split(":")))


@pytest.mark.parametrize("seed", SEEDS)
def test_each_piece_does_what_was_asked_and_live_ends_as_the_draft_looked(at_a_desk, seed):
    at_a_desk(lambda desk: Newsroom(desk, seed).work())


class Newsroom:
    def __init__(self, desk, seed):
        self.random = random.Random(seed)
        self.desk, self.look = desk, desk.look
        self._count = 0
        self._drafted_ids = set()

    def send(self, command):
        skipped = self.desk.send(command)
        print(command)
        return skipped

    def edit(self, name, times):
        picture = self.look(name)
        for _ in range(times):
            self._count += 1
            command = random_command(self.random, picture, self._count)
            with suppress(errors.TreeringError):
                self.send(replace(command, workspace_name=name))
                picture = self.look(name)
                self._drafted_ids |= {id_ for id_, _ in picture.rows}

    def work(self):
        self.edit("live", 16)
        self.send(s.fork("draft"))
        self.edit("draft", self.random.choice((10, 25, 40)))
        for _ in range(8):
            steps = [self.publish] * 6 + [self.discard] * 2 + [self.meet_live, self.go_on]
            self.random.choice(steps)()
        drafted = self.look("draft")
        rest = sorted(self._drafted_ids)
        self.random.shuffle(rest)
        while rest and self.desk.has_changes:
            self.publish([(rest.pop(), None) for _ in rest[:4]])
        assert not self.desk.has_changes
        assert_same(self.look("live"), drafted)

    def go_on(self):
        self.edit("draft", 6)

    def choose(self, live, draft):
        """Mostly among what has changed."""
        places = sorted(live.rows | draft.rows, key=str)
        changed = [x for x in places if live.rows.get(x) != draft.rows.get(x)]
        chosen = [self.random.choice(self.random.choice((changed, changed, places)) or places)]
        chosen += self.random.sample(changed, min(len(changed), self.random.choice((0, 0, 1))))
        return [(id_, self.random.choice((point, point, None))) for id_, point in chosen]

    def follow_advice(self, command_for, nodes):
        """Sends it until it is accepted, with all that the refusals name."""
        nodes = list(nodes)
        for _ in range(3):
            try:
                self.send(command_for(nodes))
                return nodes
            except errors.SelectionIsIncomplete as refusal:
                print("refused:", command_for(nodes), refusal)
                named = advice_of(refusal)
                assert named and set(named).isdisjoint(nodes)
                assert repr(named[0][0]) in refusal.message
                nodes += named
        raise AssertionError("The advice leads nowhere.")

    def publish(self, nodes=None, draft=None):
        live, draft, pages = self.look("live"), draft or self.look("draft"), []
        if nodes is None:
            nodes = self.choose(live, draft)
            if self.random.random() < 0.6:
                nodes, pages = [], [(page_of(id_, live, draft), point) for id_, point in nodes]
        nodes = self.follow_advice(lambda selected: publish_some(selected, pages), nodes)
        assert_same(self.look("draft"), draft)
        Publish(live, self.look("live"), draft, nodes, pages).check()

    def discard(self):
        live, before = self.look("live"), self.look("draft")
        nodes = self.follow_advice(discard_some, self.choose(live, before))
        assert_same(self.look("live"), live)
        check_discard(live, before, self.look("draft"), nodes)

    def meet_live(self):
        """Live loses a text and gains one, and the draft is outdated."""
        live, before = self.look("live"), self.look("draft")
        texts = sorted((x for x, row in live.rows.items() if row.type == "Site:Text"), key=str)
        if not texts:
            return
        gone, point = self.random.choice(texts)
        self._count += 1
        new_id, area = f"n{self._count}", live.rows[gone, point].parent
        self.send(s.create(new_id, area, "Site:Text", at=point, before=gone))
        self.send(s.remove(gone, at=point))
        with suppress(TakeBack), self.desk.transaction.attempt():
            skipped = self.send(s.rebase("draft", "force"))
            rebased = self.look("draft")
            raise TakeBack
        # A retyping can be at odds with the new text.
        if all(each.command != "ChangeNodeAggregateType" for each in skipped):
            assert {each.node_aggregate_id for each in skipped} <= {gone}
            assert {id_ for id_, _ in before.rows.keys() - rebased.rows.keys()} <= {gone}
        assert_same_order(before, rebased)
        if skipped:
            self.send(s.rebase("draft", "force"))
        else:
            self.publish(draft=rebased)


def page_of(id_, *pictures):
    return next(filter(None, (x.page(id_, p) for x in pictures for p in POINTS)), id_)


def bearing(row):
    """What it has of its own that bears on being online, and where."""
    hiding = {"disabled", "removed"} & set(row.tags)
    return row.parent, hiding, row.properties.get("uriPathSegment")


class Publish:
    def __init__(self, before, after, draft, nodes, pages):
        self.before, self.after, self.draft = before, after, draft
        self.nodes, self.pages = nodes, pages
        self.places = (before.rows | after.rows | draft.rows).keys()
        self.selected = {(id_, p) for id_, point in nodes for p in WITH_FALLBACKS[point]} | {
            (id_, p)
            for id_, p in self.places
            for page, point in pages
            if p in WITH_FALLBACKS[point] and page in (before.page(id_, p), draft.page(id_, p))
        }
        self.ancestors = {
            above
            for page, point in pages
            for p in WITH_FALLBACKS[point]
            for above in draft.line(page, p)
            if (above, p) not in before.rows
        }

    def check(self):
        for place in self.places:
            self.check_exposure(*place)
            self.check_content(*place)
        for page, point in self.pages:
            for at in [point] if point else POINTS:
                self.check_page(page, at)
        for id_ in (id_ for id_, point in self.nodes if point is None):
            for place in ((id_, p) for p in POINTS):
                row, drafted = self.after.rows.get(place), self.draft.rows.get(place)
                assert not (row and drafted) or row.tethered or row == drafted, place

    def is_carried(self, id_, point):
        """Whether it is selected, or has only followed a selected ancestor."""
        old, new = self.before.rows.get((id_, point)), self.after.rows.get((id_, point))
        line = self.before.line(id_, point) + self.after.line(id_, point)
        if old and new and bearing(old) != bearing(new):
            line = [id_, self.before.owner(id_, point)]
        return any((each, point) in self.selected for each in line)

    def check_exposure(self, *place):
        before, after, draft = self.before, self.after, self.draft
        if before.is_online(*place) != after.is_online(*place):
            assert after.is_online(*place) == draft.is_online(*place), place
        elif before.url(*place) == after.url(*place):
            return
        is_needed = place not in before.rows and after.owner(*place) in self.ancestors
        assert is_needed or self.is_carried(*place), place

    def check_content(self, id_, point):
        """What live has of a node that nobody has named stays as it is."""
        old, new = self.before.rows.get((id_, point)), self.after.rows.get((id_, point))
        named = {each for each, _ in (*self.selected, *self.nodes)} | self.ancestors
        if old and new and self.before.owner(id_, point) not in named and id_ not in named:
            assert new == old, (id_, point)

    def check_page(self, page, point):
        after, draft = self.after, self.draft

        def is_on_it(id_, at):
            return at == point and page in (after.page(id_, at), draft.page(id_, at))

        for place in filter(lambda each: is_on_it(*each), self.places):
            assert after.rows.get(place) == draft.rows.get(place), place
        assert_same_order(after, draft, is_on_it)


def check_discard(live, before, after, nodes):
    named = {id_ for id_, _ in nodes}
    for (id_, point), row in before.rows.items():
        if id_ in named or before.owner(id_, point) in named:
            continue
        if now := after.rows.get((id_, point)):
            assert now == row, (id_, point)
        else:
            # It came with a selected node: in a copy, or at a point that falls back.
            assert (id_, point) not in live.rows and named & set(before.line(id_, point))
    for id_ in (id_ for id_, point in nodes if point is None):
        for point in POINTS:
            row, published = after.rows.get((id_, point)), live.rows.get((id_, point))
            assert not (row and published) or row.tethered or row == published, (id_, point)
    assert_same_order(before, after, lambda id_, p: named.isdisjoint((id_, before.owner(id_, p))))
