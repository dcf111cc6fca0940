"""A scheduled publish is refused if what it selects has changed, and for nothing else."""

import os
from contextlib import suppress
from datetime import timedelta
from itertools import count
from random import Random

import pytest
from msgspec.structs import replace

from command_service.log.transaction import TakeBack
from command_service.scheduling.review import Reviewer
from tests import site as s
from tests.schedule.helpers import NODE_TYPES, date, run_now, shown_at, title_of, tomorrow
from tests.workspaces import conftest as workspaces
from tests.workspaces.desk import discard_some, publish_some
from tests.workspaces.picture import DOCUMENTS, assert_same
from tests.workspaces.random_drafts import random_command
from treering import errors
from treering.hooks import Caller
from treering.model.commands import RestoreNodes, validated
from treering.testing import eventually

at_a_desk = workspaces.at_a_desk

SEEDS = range(int(os.environ.get("TREERING_REVIEWS", "2")))
LIVE = (
    *(s.page(x, title=x) for x in ("home", "other")),
    s.text("lead", "home", text="Lead"),
    s.text("body", "home", text="Body"),
)
DRAFT = (
    s.edit("home", title="Reviewed"),
    s.text("new", "home", text="New"),
    s.disable("new"),
    s.edit("other", title="Other"),
)
HOME = publish_some(pages=[("home", None)])


def in_draft(*given):
    return [replace(each, workspace_name="draft") for each in given]


class Editor:
    """Each of its requests has a time of its own, though all share a transaction."""

    def __init__(self, desk):
        self.desk = desk
        marked = desk._handler.with_safe_defaults
        self.reviewer = Reviewer(desk.transaction, Caller(author="editor"), False, marked, ())

    def send(self, *given):
        self.desk.transaction.initiated_at += timedelta(microseconds=1)
        self.desk.send(*given)

    def attempt(self, command):
        with suppress(errors.TreeringError):
            self.send(command)

    def finds_changed(self, publish, review):
        try:
            self.reviewer.require_as_reviewed(validated(publish), review, ())
        except errors.SelectionHasChanged:
            return True
        return False

    def live_after(self, publish):
        with suppress(TakeBack), self.desk.transaction.attempt():
            self.send(publish)
            picture = self.desk.look("live")
            raise TakeBack
        return picture


@pytest.mark.parametrize(
    ("since", "is_refused"),
    [
        (in_draft(s.edit("home", title="Unreviewed")), True),
        (in_draft(s.edit("body", text="Unreviewed")), True),
        (in_draft(s.text("more", "home")), True),
        (in_draft(s.edit("new", text=None)), True),
        (in_draft(s.enable("new")), True),
        (in_draft(s.move("body", before="lead")), True),
        (in_draft(s.move("new", before="lead")), True),
        (in_draft(s.remove("lead")), True),
        (in_draft(s.refer("home", "other")), True),
        (in_draft(s.vary("home", s.FR)), True),
        ([discard_some([("home", None)])], True),
        ([s.discard("draft")], True),
        (in_draft(s.edit("other", title="Again"), s.page("child", "home")), False),
        (in_draft(s.edit("home", title="Oops"), s.edit("home", title="Reviewed")), False),
        ([s.edit("lead", text="Live"), s.text("live", "home"), s.rebase("draft")], False),
        ([publish_some(pages=[("other", None)])], False),
        ([discard_some([("other", None)])], False),
        ([publish_some([("new", None)]), s.edit("new", text="Live")], False),
    ],
)
def test_what_happens_to_a_page_whose_publish_is_scheduled(at_a_desk, since, is_refused):
    def work(desk):
        editor = Editor(desk)
        editor.send(*LIVE, s.fork("draft"), *in_draft(*DRAFT))
        review = editor.reviewer.review(validated(HOME))
        for each in since:
            editor.send(each)
        assert editor.finds_changed(HOME, review) == is_refused

    at_a_desk(work)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.slow
def test_what_passes_publishes_the_same_and_nothing_unrelated_keeps_it_from_passing(
    at_a_desk, seed
):
    random, numbers = Random(seed), count()

    def work(desk):
        def edit(name, times):
            for _ in range(times):
                command = random_command(random, desk.look(name), next(numbers))
                editor.attempt(replace(command, workspace_name=name))

        def some_page():
            rows = desk.look("draft").rows.items()
            pages = sorted({id_ for (id_, _), row in rows if row.type in DOCUMENTS} | {"root"})
            return publish_some(pages=[(random.choice(pages), None)])

        editor = Editor(desk)
        editor.send(*LIVE)
        edit("live", 8)
        editor.send(s.fork("draft"))
        for _ in range(4):
            edit("draft", 6)
            publish = random.choice([some_page(), some_page(), s.publish("draft", rebase=True)])
            with suppress(errors.SelectionIsIncomplete):
                review = editor.reviewer.review(validated(publish))
                editor.send(s.create(f"area-{next(numbers)}", "root", "Site:Area"))
                editor.attempt(random.choice([s.rebase("draft"), some_page(), some_page()]))
                with suppress(errors.NodeAggregateCurrentlyDoesNotExist):
                    assert not editor.finds_changed(publish, review)
                    reviewed = editor.live_after(publish)
                    edit("draft", 1)
                    if not editor.finds_changed(publish, review):
                        assert_same(editor.live_after(publish), reviewed)

    at_a_desk(work)


@pytest.fixture(scope="module")
def site(shared):
    site = shared(**s.MODEL | {"node_types": NODE_TYPES})
    site.send(s.ROOT, *LIVE)
    return site


def test_a_whole_draft_is_rebased_and_published_unless_it_has_changed(site):
    for name, page in (("kept", "home"), ("changed", "other")):
        site.send(s.fork(name), s.edit(page, ws=name, title="Reviewed"))
    requests = [tomorrow(site.client, s.publish(name)) for name in ("kept", "changed")]
    site.send(s.edit("lead", text="Live"), s.edit("other", ws="changed", title="Unreviewed"))

    assert run_now(site, *requests) == [None, "SelectionHasChanged"]

    assert [title_of(site, each) for each in ("home", "other")] == ["Reviewed", "other"]
    assert "'other'" in site.client.schedule.get(requests[1].id).refusal.message


def test_only_what_its_sender_had_scheduled_before_counts_as_reviewed(site):
    def add(name, title, **options):
        return tomorrow(site.client, s.folder(name, ws=name, title=title), **options)

    site.send(*map(s.fork, ("own", "others", "later", "review")), s.fork("desk", "review"))
    site.send(s.folder("chained", ws="desk", title="Chained"))
    own, others = add("own", "Own"), add("others", "Another's", author="ada")
    publishes = [tomorrow(site.client, s.publish(x)) for x in ("own", "others", "later")]
    for each in (own, others, add("later", "Later")):
        run_now(site, each)
    assert run_now(site, *publishes) == [None, "SelectionHasChanged", "SelectionHasChanged"]

    chain = [tomorrow(site.client, s.publish(x)) for x in ("desk", "review")]
    whole = s.fork("brief"), s.folder("brief", ws="brief", title="Brief"), s.publish("brief")
    assert run_now(site, *chain, tomorrow(site.client, *whole)) == [None] * 3
    assert [title_of(site, x) for x in ("own", "chained", "brief")] == ["Own", "Chained", "Brief"]


@pytest.mark.slow
def test_a_translation_is_published_though_its_sources_embargo_has_ended_meanwhile(site):
    site.send(s.folder("story", enableAfterDateTime=date(seconds=2)))
    site.send(s.fork("french"), s.vary("story", s.FR, ws="french"))
    request = tomorrow(site.client, s.publish("french"))
    eventually(lambda: shown_at(site.client, "story"))
    assert run_now(site, request) == [None]
    assert shown_at(site.client, "story") == set(s.POINTS)


def test_a_restore_can_be_scheduled_with_its_publish(site):
    before = site.send(s.folder("a", title="Usual")).position
    site.send(s.edit("a", title="Sale"), s.fork("draft"))
    restore = RestoreNodes(
        workspace_name="draft", node_aggregate_id="a", position=before, source_workspace_name="live"
    )
    assert run_now(site, tomorrow(site.client, restore, s.publish("draft"))) == [None]
    assert title_of(site, "a") == "Usual"
