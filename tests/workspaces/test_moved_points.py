"""An open draft survives when its base renames a language."""

import pytest
from msgspec.structs import replace

from tests import site as s
from tests.workspaces.picture import CH, FR, assert_same
from tests.workspaces.small_site import page
from treering import commands, errors

LIVE = [s.page("a", at=FR), s.page("b", at=FR)]


def move(source=FR, target=CH, ws="live"):
    return commands.MoveDimensionSpacePoint(workspace_name=ws, source=source, target=target)


def edits(at, ws):
    sent = [
        s.edit("a", at=at, title="new"),
        s.page("c", at=at, before="b"),
        s.refer("a", "b", "c", at=at),
        s.disable("b", at=at),
        s.move("c", "a", at=at),
    ]
    return [replace(each, workspace_name=ws) for each in sent]


REBASE = s.rebase("draft")
WAYS = {
    "a rebase": [move(), REBASE],
    "a second rebase": [move(), REBASE, s.edit("a", at=CH, title="new"), REBASE],
    "several moves": [move(), move(CH, FR), move(), REBASE],
    "a move that the draft has made too": [move(ws="draft"), move(), REBASE],
    "a partial publish": [move(), page("c", CH)],
}


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
def test_the_edits_of_a_draft_follow_a_moved_point(at_a_desk, way):
    def work(desk):
        desk.send(*LIVE, s.fork("expected"), move(ws="expected"), *edits(CH, "expected"))
        desk.send(s.fork("draft"), *edits(FR, "draft"))
        desk.send(*way, s.publish("draft"))
        assert_same(desk.look("live"), desk.look("expected"))

    at_a_desk(work)


def test_a_nested_draft_follows_each_move_of_its_bases_once(at_a_desk):
    def work(desk):
        desk.send(*LIVE, s.fork("team"), move(ws="team"), s.page("c", at=CH, ws="team"))
        desk.send(move(s.EN, FR, ws="team"), s.page("d", at=FR, ws="team"))
        desk.send(s.fork("draft", "team"), s.edit("d", at=FR, title="new", ws="draft"))
        desk.send(s.rebase("team"), REBASE)
        assert desk.look("draft").rows["d", FR].properties["title"] == "new"

        desk.send(move(FR, s.EN, ws="team"), s.publish("team"), REBASE)
        assert desk.look("draft").rows["d", s.EN].properties["title"] == "new"

    at_a_desk(work)


def test_a_reference_at_a_moved_point_does_not_count_as_taken_back(at_a_desk):
    def work(desk):
        desk.send(*LIVE, s.fork("draft"), s.refer("a", "b", at=FR, ws="draft"))
        desk.send(move(), s.remove("b", at=CH))
        with pytest.raises(errors.WorkspaceRebaseFailed):
            desk.send(REBASE)

    at_a_desk(work)
