"""Random changes, then restores and undos, judged by pictures of the workspace alone.

TREERING_REVERSALS=300 runs that many seeds, and 50:60 those.
"""

import os
import random
from contextlib import suppress

import pytest
from msgspec.structs import replace

from command_service.log.transaction import TakeBack
from tests import site as s
from tests.going_back.office import Office
from tests.random_commands import RandomEditor
from tests.workspaces.desk import advice_of, publish_some
from tests.workspaces.picture import DOCUMENTS, POINTS, assert_same, assert_same_order
from tests.workspaces.random_drafts import random_command
from treering import errors

SEEDS = range(*map(int, os.environ.get("TREERING_REVERSALS", "1").split(":")))


class History(Office):
    def __init__(self, desk, seed):
        self.random = random.Random(seed)
        self._count = 0
        # Each request's position, with live's picture after it.
        self.moments = []
        super().__init__(desk)

    def send(self, *sent):
        if position := super().send(*sent):
            print(position, *sent)
            self.moments.append((position, self.look("live")))
        return position

    def edit(self, requests):
        for _ in range(requests):
            picture, batch = self.moments[-1][1], []
            for _ in range(self.random.choice((1, 1, 1, 2))):
                self._count += 1
                batch.append(random_command(self.random, picture, self._count))
            with suppress(errors.TreeringError):
                self.send(*batch)


def below(picture, top, belongs=lambda row: True):
    """The aggregates below one, at any mix of points."""
    found = level = {top}
    while level:
        level = {x for (x, _), row in picture.rows.items() if row.parent in level and belongs(row)}
        found = found | level
    return found


@pytest.mark.parametrize("seed", SEEDS)
def test_a_restore_gives_the_past_and_leaves_the_rest(at_a_desk, seed):
    def work(desk):
        history = History(desk, seed)
        history.edit(30)
        for _ in range(8):
            history.edit(4)
            position, then = history.random.choice(history.moments[8:])
            top, _ = history.random.choice(sorted(then.rows, key=str))
            extent = history.random.choice(("subtree", "subtree", "page", "node"))
            check_restore(history, top, position, then, extent)
        for position, then in history.random.sample(history.moments, 3):
            history.restore("root", position, "subtree")
            assert_same(history.look("live"), then)

    at_a_desk(work)


def check_restore(history, top, position, then, extent):
    def belongs(row):
        is_page = any(x == top and y.type in DOCUMENTS for (x, _), y in then.rows.items())
        is_content = extent == "page" and is_page and row.type not in DOCUMENTS
        return extent == "subtree" or row.tethered or is_content

    before = history.look("live")
    try:
        has_changed = history.restore(top, position, extent)
    except errors.RestoreIsBlocked as refusal:
        print(refusal)
        assert all(repr(x.node_aggregate_id) in x.message for x in refusal.conflicts)
        assert all(x.position > position for x in refusal.conflicts)
        assert_same(history.look("live"), before)
        return
    after, members = history.look("live"), below(then, top, belongs)
    assert below(after, top, belongs) == members
    existed = {id_ for id_, _ in then.rows}
    for place in before.rows | after.rows | then.rows:
        old, new = before.rows.get(place), after.rows.get(place)
        if place[0] in members:
            assert new == then.rows.get(place), place
        elif place[0] in existed or new:
            assert (old and old._replace(parent="")) == (new and new._replace(parent="")), place
    assert_same_order(after, then, lambda id_, _: id_ in members)
    assert_same_order(after, before, lambda id_, _: id_ not in members)
    assert not history.restore(top, position, extent)
    if has_changed and history.random.random() < 0.5:
        history.undo(history.moments[-1][0])
        assert_same(history.look("live"), before)


@pytest.mark.parametrize("seed", SEEDS)
def test_undoing_request_after_request_passes_through_each_earlier_state(at_a_desk, seed):
    def work(desk):
        history = History(desk, seed)
        history.edit(40)
        moments, undos = list(history.moments), []
        for (position, _), (_, before) in zip(moments[:0:-1], moments[-2::-1], strict=True):
            if history.undo(position):
                undos.append(history.moments[-1][0])
            assert_same(history.look("live"), before)
        for position in reversed(undos):
            history.undo(position)
        assert_same(history.look("live"), moments[-1][1])

    at_a_desk(work)


def facts(picture):
    found = {}
    for (id_, point), row in picture.rows.items():
        found |= {(id_, "name"): row.name, (id_, "type"): row.type}
        found |= {(id_, "parent", point): row.parent, (id_, "origin", point): row.origin}
        found |= {(id_, "tag", point, tag): True for tag in row.tags}
        found |= {(id_, "value", row.origin, x): y for x, y in row.properties.items()}
        found |= {(id_, "value", row.origin, x.name): row.links for x in row.links}
    return found


@pytest.mark.parametrize("seed", SEEDS)
def test_an_undo_takes_back_one_request_and_keeps_what_came_after(at_a_desk, seed):
    def work(desk):
        history = History(desk, seed)
        history.edit(40)
        for _ in range(12):
            history.edit(1)
            index = history.random.randrange(1, len(history.moments))
            check_undo(history, index)

    at_a_desk(work)


def check_undo(history, index):
    (_, before), (position, after) = history.moments[index - 1 : index + 1]
    present = history.look("live")
    try:
        has_changed = history.undo(position)
    except errors.UndoIsBlocked as refusal:
        print(refusal)
        assert all(x.position > position for x in refusal.conflicts)
        assert_same(history.look("live"), present)
        return
    undone = history.look("live")
    old, new, now, end = map(facts, (before, after, present, undone))
    changed = {key for key in old | new if old.get(key) != new.get(key)}
    for key in old | now | end:
        is_shared = key[-1] in ("rank", "slug") and key[0] in {each[0] for each in changed}
        if not is_shared:
            assert end.get(key) == (old if key in changed else now).get(key), key
        if key in changed:
            assert now.get(key) in (old.get(key), new.get(key)), key
    ranks = {(x, row.properties.get("rank")) for (x, _), row in undone.rows.items()}
    assert len(ranks) == len(dict(ranks))
    if has_changed and history.random.random() < 0.5:
        history.undo(history.moments[-1][0])
        assert_same(history.look("live"), present)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_restore_in_a_draft_survives_a_rebase_and_is_published_in_pieces(at_a_desk, seed):
    def work(desk):
        history = History(desk, seed)
        history.edit(45)
        position, then = history.random.choice(history.moments[10:])
        history.send(s.fork("draft"))
        history.restore("root", position, "subtree", ws="draft")
        assert_same(history.look("draft"), then)
        for keep_order in (True, False):
            with suppress(TakeBack), desk.transaction.attempt():
                desk.send(replace(s.rebase("draft"), keep_order=keep_order))
                assert_same(history.look("draft"), then)
                raise TakeBack
        rest = sorted({id_ for _, picture in history.moments for id_, _ in picture.rows})
        history.random.shuffle(rest)
        while rest and desk.has_changes:
            point = history.random.choice((None, None, *POINTS))
            nodes = [(each, point) for each in rest[-4:]]
            del rest[-4 if point is None else len(rest) :]
            publish_with_advice(history, nodes)
            assert_same(history.look("draft"), then)
        assert_same(history.look("live"), then)

    at_a_desk(work)


def publish_with_advice(history, nodes):
    for _ in range(3):
        try:
            return history.send(publish_some(nodes))
        except errors.SelectionIsIncomplete as refusal:
            nodes += advice_of(refusal)
    raise AssertionError("The advice leads nowhere.")


def as_read(graph):
    return [
        (x.id, x.parent_id, x.origin, x.node_type_name, x.name, x.properties, x.references, x.tags)
        for point in s.POINTS
        for x in s.tree(graph, point)
    ]


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS[:: max(3, len(SEEDS) // 5)])
def test_after_publishes_and_compaction_a_restore_equals_the_read_of_the_past(start, seed):
    site = start()
    editor, client = RandomEditor(site.client, seed), site.client
    sent = list(filter(None, (editor.step() for _ in range(50))))
    for each in editor.random.sample(sent, 3):
        site.command_service.service._tidy()
        before = as_read(client.reads())
        restored = client.restore("root", each, extent="subtree")
        assert as_read(client.reads()) == as_read(client.reads(each.position))
        if restored.event_count:
            site.command_service.service._tidy()
            client.undo(restored)
            assert as_read(client.reads()) == before
