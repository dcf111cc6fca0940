"""Timeable nodes appear and disappear by their dates, however those got there."""

from datetime import datetime
from io import BytesIO
from itertools import count

import pytest

from tests import site as s
from tests.schedule.helpers import NODE_TYPES, after, date, shown_at
from tests.site import DE, EN, FR
from tests.workspaces.desk import publish_some
from treering import commands
from treering.model.events import SubtreeWasTagged, SubtreeWasUntagged
from treering.model.values import deep_merge
from treering.testing import eventually

LONG_AGO, PAST, FUTURE, FAR = (date(days=each) for each in (-2, -1, 1, 2))
BOTH = {EN, DE}
_ids = (f"page-{number}" for number in count())


def dates(enable=None, disable=None):
    given = {"enableAfterDateTime": enable, "disableAfterDateTime": disable}
    return {name: value for name, value in given.items() if value}


@pytest.fixture(scope="module")
def site(shared):
    site = shared(**s.MODEL | {"node_types": NODE_TYPES})
    site.send(s.ROOT)
    return site


@pytest.fixture
def id_():
    return next(_ids)


def was_ever_shown(client, id_, since, ws="live"):
    ends = [x.position for _, x in client.events(since) if x.ends_request]
    return any(shown_at(client, id_, ws, at=each) for each in ends)


@pytest.mark.parametrize(
    ("enable", "disable", "is_shown"),
    [
        (None, FUTURE, True),
        (None, PAST, False),
        (PAST, None, True),
        (FUTURE, None, False),
        (PAST, FUTURE, True),
        (PAST, LONG_AGO, True),
        (LONG_AGO, PAST, False),
        (PAST, PAST, False),
        (FAR, FUTURE, False),
        # As text, these would compare the other way round.
        (after(hours=1).isoformat().replace("+00:00", "+05:00"), None, True),
        (after(hours=-1).isoformat().replace("+00:00", "-05:00"), None, False),
    ],
    ids=count(),
)
def test_dates_take_effect_with_the_request_that_writes_them(site, id_, enable, disable, is_shown):
    site.send(s.folder(id_, **dates(enable, disable)))
    assert bool(shown_at(site.client, id_)) == is_shown


@pytest.mark.slow
def test_each_variant_copy_and_published_page_appears_and_goes_at_its_own_time(site):
    client, since, soon = site.client, site.client.head(), date(seconds=3)
    client.send(
        s.folder("story", **dates(soon)),
        s.vary("story", DE),
        s.vary("story", FR),
        s.edit("story", at=DE, **dates(FUTURE)),
        s.folder("offer", **dates(disable=soon)),
    )
    client.send(s.copy("story", "root", ids={"story": "copy"}), s.fork("late"))
    client.send(s.folder("drafted", ws="late", **dates(soon)), s.disable("drafted", ws="late"))

    eventually(lambda: shown_at(client, "story"))

    assert shown_at(client, "story") == {EN, FR}
    assert shown_at(client, "copy") == BOTH
    assert not shown_at(client, "offer")
    timed = [(x, at) for x, at in client.events(since) if at.author == "timedVisibility"]
    assert [type(event) for event, _ in timed] == [
        SubtreeWasUntagged,
        SubtreeWasTagged,
        SubtreeWasUntagged,
    ]
    assert all(at.recorded_at >= datetime.fromisoformat(soon) for _, at in timed)
    # Hidden by hand as editors of Neos do, and published when the date has passed.
    site.send(s.publish("late", rebase=True))
    assert shown_at(client, "drafted") == BOTH


@pytest.mark.parametrize("is_partial", [False, True])
def test_an_embargoed_page_is_hidden_by_its_publish_which_leaves_the_draft_fresh(
    site, id_, is_partial
):
    since = site.client.head()
    site.send(s.fork("draft"), s.page(id_, ws="draft", **dates(FUTURE)), author="ada")
    site.client.queue.subscribe("desk", "content", "after_publish")
    assert shown_at(site.client, id_, "draft") == BOTH

    site.send(publish_some(pages=[(id_, None)]) if is_partial else s.publish("draft"))
    site.send(s.enable(id_, ws="draft"), s.publish("draft"))

    assert not was_ever_shown(site.client, id_, since)
    change = site.client.queue.pull("desk", wait_seconds=30)[0].change
    assert (change.author, change.published_from) == ("ada", "draft")
    site.client.queue.unsubscribe("desk", "content", "after_publish")
    site.send(commands.DeleteWorkspace(workspace_name="draft"))


def test_an_embargo_ends_by_its_date_alone(site, id_):
    site.send(s.folder(id_, **dates(FUTURE)))
    site.send(s.enable(id_))
    assert not shown_at(site.client, id_)
    site.send(s.edit(id_, **dates(PAST)))
    assert shown_at(site.client, id_) == BOTH


@pytest.mark.parametrize(
    ("passed", "by_hand", "shown"),
    [(dates(PAST), s.disable, set()), (dates(disable=PAST), s.enable, set(s.POINTS))],
    ids=["hidden", "shown"],
)
def test_a_date_that_has_passed_undoes_no_change_by_hand(site, id_, passed, by_hand, shown):
    site.send(s.folder(id_, **passed))
    site.send(by_hand(id_))
    site.send(s.edit(id_, title="Saved with all fields", **passed))
    site.send(s.vary(id_, DE), s.vary(id_, FR), s.retype(id_, "Site:Page"))
    assert shown_at(site.client, id_) == shown

    site.send(s.edit(id_, **dict.fromkeys(passed, LONG_AGO)))
    assert shown_at(site.client, id_) == shown ^ {EN}


@pytest.mark.slow
def test_what_was_stored_or_exported_without_timed_visibility_follows_its_dates(start):
    declared = {name: {"type": "DateTime"} for name in dates(PAST, PAST)}
    site = start(node_types=deep_merge(s.NODE_TYPES, {"Site:Document": {"properties": declared}}))
    given = {
        "embargoed": dates(FUTURE),
        "expired": dates(disable=PAST),
        "revived": dates(None, PAST),
    }
    site.send(*(s.folder(id_, **values) for id_, values in given.items()))
    site.send(s.disable("revived"), s.enable("revived"))
    export = b"".join(site.client.export_events())
    assert all(shown_at(site.client, each) for each in given)

    site.configure(**s.MODEL | {"node_types": NODE_TYPES}, projections={"urls": None})
    site.restart_command_service()

    site.client.wait_for(since := site.client.head())
    assert [each for each in given if shown_at(site.client, each)] == ["revived"]
    site.send(commands.CreateRootWorkspace(workspace_name="copy"))
    sent = site.client.import_events(BytesIO(export), "copy", regenerate_event_ids=True)
    site.client.wait_for(sent)
    assert [each for each in given if shown_at(site.client, each, "copy")] == ["revived"]
    assert not was_ever_shown(site.client, "embargoed", since, "copy")


@pytest.mark.slow
def test_going_back_does_not_take_back_that_a_date_has_passed(site):
    client, soon = site.client, date(seconds=3)
    embargoed = ["restored", "reviewed", "returned", "withdrawn"]
    before = client.send(
        *(s.folder(each, **dates(soon)) for each in embargoed),
        s.folder("expired", **dates(disable=soon)),
    )
    removal = client.send(s.remove("returned"))
    eventually(lambda: shown_at(client, "restored") and not shown_at(client, "expired"))
    withdrawal = client.send(s.disable("withdrawn"))
    client.send(s.remove("withdrawn"), s.fork("going-back"))

    client.restore("reviewed", before, "going-back")
    client.send(commands.PublishWorkspace(workspace_name="going-back"))
    client.restore("restored", before)
    client.restore("expired", before)
    client.restore("withdrawn", withdrawal)
    client.undo(removal)

    shown = [each for each in (*embargoed, "expired") if shown_at(client, each)]
    assert shown == ["restored", "reviewed", "returned"]
