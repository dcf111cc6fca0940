"""A scheduled request runs once, at its time, as its sender's."""

import json
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from command_service.scheduling.store import ScheduleStore
from tests import site as s
from tests.access import reports
from tests.access.rpcs import grant, token
from tests.commands.test_remote_hooks import Remote
from tests.schedule.helpers import (
    LOG,
    after,
    bring_forward,
    date,
    ended,
    run_now,
    title_of,
    tomorrow,
)
from tests.staging import Gate, cut_all_connections, wait_for_blocked_session
from tests.status.helpers import alarms, follow, run
from treering import CommandHook, CommandRefused, commands, errors
from treering._server.postgres.connections import Database
from treering._server.safe_copy import set_mark
from treering.cli.schedule import time_to_run
from treering.model.schedule import as_line
from treering.model.values import deep_merge
from treering.testing import eventually


class Watchful(CommandHook):
    """Notes who sent each title. Some titles make it refuse or wait."""

    command_types = (commands.SetNodeProperties,)

    def on_before_handle(self, command):
        title, services = command.property_values.get("title"), self.context.services
        services["seen"].append((title, self.context.caller))
        if title == "refuse":
            raise CommandRefused("Not today.")
        if title == "wait":
            services["gates"].pop().pass_through()
        return command


SEEN, GATES = [], []
HOOKED = {"command_hooks": {"watchful": Watchful}, "services": {"seen": SEEN, "gates": GATES}}


@pytest.fixture(scope="module")
def remote():
    yield (remote := Remote())
    remote.server.stop(0)


@pytest.fixture(scope="module")
def site(shared, remote):
    site = shared(**s.MODEL, **HOOKED, remote_command_hooks={"review": remote.entry()})
    site.start_command_service()
    site.send(s.ROOT, s.folder("home", title="Home"))
    return site


def test_of_two_replicas_one_runs_it_at_its_time_through_all_hooks(site, remote):
    at, asked = after(seconds=1), len(remote.requests)
    given = s.folder("news", title="News"), s.edit("home", title="timed")
    request = site.client.schedule.send(*given, at=at, author="ada", request_id="morning")
    assert (request.status, request.at, request.commands) == ("waiting", at, given)
    assert site.client.schedule.send(*given, at=at, request_id="morning").id == request.id

    done = ended(site, request)

    assert (done.status, done.position) == ("done", site.client.head())
    assert title_of(site, "news") == "News!"
    assert len(remote.requests) == asked + 1
    assert [(x.author, x.dry_run) for title, x in SEEN if title == "timed"] == [("ada", False)]
    envelopes = [x for _, x in site.client.events() if x.request_id == "morning"]
    assert [(x.author, x.initiated_at) for x in envelopes] == [("ada", at)] * 2
    assert envelopes[0].recorded_at >= at
    assert site.client.schedule.send(*given, at=after(days=1), request_id="morning") == done


def test_a_refusal_is_kept_reported_and_published_and_holds_up_nothing(site, scrape):
    site.client.queue.subscribe("desk", "scheduler", "refused")
    doomed = tomorrow(site.client, s.edit("home", title="half"), s.edit("home", title="refuse"))
    later = tomorrow(site.client, s.edit("home", title="later"))

    assert run_now(site, doomed, later) == ["CommandRefused", None]

    eventually(lambda: scrape()("write_requests_total", outcome="refused") == 1)
    # Both were scheduled, and one has run.
    assert scrape()("write_requests_total", outcome="accepted") == 3
    assert "half" not in repr(list(site.client.history("home")))
    assert "Not today." in site.client.schedule.get(doomed.id).refusal.message
    (message,) = site.client.queue.pull("desk", wait_seconds=30)
    assert (
        message.data.items() >= {"scheduledRequestId": doomed.id, "error": "CommandRefused"}.items()
    )
    site.client.queue.acknowledge(message)
    site.client.replay("contentGraph")
    assert not site.client.queue.pull("desk", wait_seconds=0)
    site.client.queue.unsubscribe("desk", "scheduler", "refused")
    assert {x.value for x in scrape().all("scheduled_requests", status="refused")} == {1}
    position = site.client.schedule.get(doomed.id).position
    assert "ScheduledRequestWasRefused" in run(site, "explain", str(position)).stdout
    ((kind, finding),) = alarms(site).items()
    assert kind == ("refusedRequest", doomed.id)
    assert "Not today." in follow(site, finding, "show")
    follow(site, finding, "dismiss")
    assert not alarms(site)
    assert {x.value for x in scrape().all("scheduled_requests", status="refused")} == {0}
    assert site.client.schedule.get(doomed.id).is_dismissed


def test_preconditions_and_remote_hooks_can_refuse_it_too(site):
    unchanged = commands.UnchangedSince(node_aggregate_ids=("home",), position=site.client.head())
    guarded = tomorrow(site.client, s.edit("home", title="stale"), preconditions=[unchanged])
    reviewed = tomorrow(site.client, s.folder("other", title="refuse"))
    site.send(s.edit("home", title="newer"))
    assert run_now(site, guarded, reviewed) == ["NodeWasChanged", "CommandRefused"]
    assert site.client.schedule.dismiss(everything=True) == 2


def test_a_request_that_breaks_its_transaction_is_refused_and_not_tried_for_ever(site, monkeypatch):
    def fail(*_):
        raise ZeroDivisionError

    site.send(s.fork("broken"))
    broken = tomorrow(site.client, s.publish("broken"))
    later = tomorrow(site.client, s.edit("home", title="all the same"))
    monkeypatch.setattr(ScheduleStore, "forerunners", fail)
    assert run_now(site, broken, later) == ["TreeringError", None]
    site.client.schedule.dismiss(broken.id)


def test_a_canceled_request_never_runs_and_may_be_scheduled_again(site):
    first = tomorrow(site.client, s.edit("home", title="never"), request_id="again")
    assert site.client.schedule.cancel(first.id).status == "canceled"
    assert site.client.schedule.cancel(first.id).status == "canceled"
    second = tomorrow(site.client, s.edit("home", title="instead"), request_id="again")
    run_now(site, first, second)
    assert [title for title, _ in SEEN if title in ("never", "instead")] == ["instead"]


def test_canceling_a_request_that_is_being_run_says_that_it_came_too_late(site, background):
    GATES.append(gate := Gate())
    request = site.client.schedule.send(s.edit("home", title="wait"), at=after())
    gate.wait_until_reached()
    canceling = background(site.client.schedule.cancel, request.id)
    wait_for_blocked_session(site.database_url)
    gate.open()
    with pytest.raises(errors.ScheduledRequestHasEnded, match="done"):
        canceling.result()


def test_requests_are_listed_in_the_order_of_their_times(site):
    schedule, start = site.client.schedule, after(days=2)
    times = [start + timedelta(hours=each) for each in (2, 1, 1, 0)]
    ids = [schedule.send(s.edit("home", rank=1), at=at).id for at in times]
    listed = schedule.requests("waiting", page_size=1)
    assert [each.id for each in listed] == [ids[n] for n in (3, 1, 2, 0)]
    for each in ids:
        schedule.cancel(each)


def test_mistakes_are_refused_at_once(site):
    schedule = site.client.schedule
    with pytest.raises(errors.InvalidArgumentException, match="has passed"):
        schedule.send(s.edit("home", rank=1), at=after(hours=-1))
    with pytest.raises(errors.InvalidArgumentException, match="at least one"):
        tomorrow(site.client)
    with pytest.raises(errors.WorkspaceDoesNotExist):
        tomorrow(site.client, s.publish("misspelt"))
    with pytest.raises(errors.ScheduledRequestNotFound):
        schedule.cancel("unknown")
    assert not list(schedule.requests("waiting"))


def test_the_command_line_schedules_a_file_whose_publish_follows_its_own_edits(site, tmp_path):
    given = s.fork("night"), s.edit("home", ws="night", title="overnight"), s.publish("night")
    (file := tmp_path / "night.jsonl").write_bytes(
        b"\n".join(msgspec.json.encode(as_line(x)) for x in given)
    )
    done = run(site, "send", str(file), "--at", date(days=1))
    requests = [site.client.schedule.get(json.loads(x)["id"]) for x in done.stdout.splitlines()]
    assert "PublishWorkspace in night" in run(site, "schedule", "list").stdout
    assert run_now(site, *requests) == [None] * 3
    assert title_of(site, "home") == "overnight"

    assert run(site, "workspace", "publish", "night", "--at", date(days=1)).exit_code == 0
    (listed,) = json.loads(run(site, "schedule", "list", "--json").stdout)
    assert listed["commands"][0]["command"] == "PublishWorkspace"
    assert "Canceled" in run(site, "schedule", "cancel", listed["id"]).stdout


@pytest.fixture
def in_berlin(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


def test_a_time_without_an_offset_is_local_unless_that_is_ambiguous(in_berlin):
    expected = datetime(2031, 5, 4, 7, 30, tzinfo=UTC)
    for text in ("2031-05-04 09:30", " 2031-05-04t07:30z", "2031-05-04T08:30:00+01:00"):
        assert time_to_run(text, dry_run=False) == expected
    for text in ("2031-10-26T02:30", "2031-03-30T02:30", "12", "tomorrow", ""):
        with pytest.raises(errors.InvalidArgumentException, match="--at"):
            time_to_run(text, dry_run=False)


@pytest.mark.slow
def test_after_an_outage_they_run_late_once_and_in_order_but_not_on_a_safe_copy(start):
    site = start(**HOOKED)
    site.send(s.folder("home"))
    GATES.append(gate := Gate())
    requests = [tomorrow(site.client, s.edit("home", title=x)) for x in ("one", "wait", "three")]
    productions = tomorrow(site.client, s.edit("home", title="production's"))
    site.command_service.stop()
    bring_forward(site, *requests)
    site.command_service = site.start_command_service(site.command_service.address)
    gate.wait_until_reached()
    GATES.append(second_try := Gate())
    cut_all_connections(site.database_url)
    gate.open()
    second_try.open()
    ended(site, requests[-1])
    titles = [x.property_values["title"].value for x, _ in list(site.client.history("home"))[1:]]
    assert titles == ["one", "wait", "three"]

    site.close()
    bring_forward(site, productions)
    with closing(Database(site.database_url)) as database:
        eventually(lambda: _marks(database))
    site.start()
    assert ended(site, productions).status == "canceled"
    assert run_now(site, tomorrow(site.client, s.edit("home", title="staging's"))) == [None]
    assert site.sql(f"SELECT count(*) FROM {LOG}.events WHERE payload::text ~ 'production'") == [
        (0,)
    ]


def _marks(database):
    """The sessions of stopped services take a moment to end."""
    try:
        set_mark(database, is_copy=True)
    except errors.ConfigurationError:
        return False
    return True


@pytest.mark.slow
def test_a_request_has_the_rights_that_its_token_has_at_its_time(treering, tmp_path):
    editor = token(grant("write", "publish"), roles=["clerk"])
    tokens = dict.fromkeys(["stays", "leaves", "demoted"], editor)
    tokens["writer"] = token(grant("write", workspaces=["draft"]), grant("read"))
    timeable = {"Site:Document": {"superTypes": {"Neos.TimeableNodeVisibility:Timeable": True}}}
    node_types = deep_merge(reports.NODE_TYPES, timeable)
    site = treering(**reports.settings(tmp_path) | {"node_types": node_types}, tokens=tokens)
    site.send(s.ROOT, s.folder("home"), reports.report("plan", permissions={}), s.fork("draft"))
    stays, leaves, demoted, writer = map(site.connect_as, tokens)
    requests = [
        tomorrow(stays, s.edit("home", title="Home")),
        tomorrow(stays, s.edit("plan", title="Plan")),
        tomorrow(leaves, s.edit("home", title="Gone")),
        tomorrow(demoted, s.publish("draft")),
    ]
    site.send(reports.restrict("plan"))
    for client, command in [
        (writer, s.edit("home", title="Live")),
        (writer, s.publish("draft")),
        (stays, s.edit("plan", title="Plan")),
    ]:
        with pytest.raises(errors.PermissionDenied):
            tomorrow(client, command)
    with pytest.raises(errors.PermissionDenied, match="Below 'home'"):
        stays.send(s.edit("home", disableAfterDateTime=date(days=1)))
    assert list(stays.schedule.requests()) == requests[:2]
    for attempt in (stays.schedule.get, stays.schedule.cancel, stays.schedule.dismiss):
        with pytest.raises(errors.ScheduledRequestNotFound):
            attempt(requests[2].id)

    site.set_tokens({"stays": editor, "demoted": tokens["writer"]})
    eventually(lambda: not site.command_service.service.tokens.named("leaves"))

    assert run_now(site, *requests) == [
        None,
        "PermissionDenied",
        "Unauthenticated",
        "PermissionDenied",
    ]
    assert title_of(site, "home") == "Home"
    assert stays.schedule.dismiss(everything=True) == 1
