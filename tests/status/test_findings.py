"""What is stored and needs a person shows, and following the remedy ends it."""

from datetime import UTC, datetime, timedelta

import pytest

from tests import site as s
from tests.queue.callbacks import Journal
from tests.queue.helpers import ORDERS
from tests.queue.receiver import SECRET, Receiver
from tests.status.helpers import alarms, await_alarms, findings, follow, run
from treering import CatchUpHook, Purger, errors
from treering.cli import findings as rules
from treering.model.processes import Process
from treering.model.queue import PurgerSummary, SubscriberKind, SubscriberSummary
from treering.model.subscriptions import Failure, Subscription, SubscriptionStatus
from treering.testing import eventually

NOW = datetime(2031, 5, 4, tzinfo=UTC)
EXAMINE = rules.Examiner("default", NOW)


class Fussy(CatchUpHook):
    def on_after_event(self, event, envelope):
        if event.node_aggregate_id != "root":
            raise ValueError(f"not {event.node_aggregate_id}\x1b[2J")


def write(site, *ids):
    for each in ids:
        with pytest.raises(errors.TreeringError, match=f"not {each}"):
            site.send(s.folder(each))


@pytest.mark.slow
def test_hook_errors_show_until_they_are_cleared_and_later_ones_stay(scrape, start):
    site = start(catch_up_hooks={"audit": Fussy, "mail": Fussy})
    audit, mail = ("hookErrors", "contentGraph.audit"), ("hookErrors", "contentGraph.mail")
    write(site, "a", "b")
    seen = alarms(site)
    assert list(seen) == [audit, mail] and "has 2 errors" in seen[audit]["message"]
    assert "\x1b" not in run(site, "status", "--traces").stdout

    write(site, "c")
    told = follow(site, seen[audit], "clear-errors")
    assert "not b" in told and told.endswith("Errors cleared: 2. Left in contentGraph: 4.\n")
    assert "1 error. The newest: ValueError: not c" in alarms(site)[audit]["message"]
    assert [scrape()("hook_uncleared_errors", hook=x) for x in ("audit", "mail")] == [1, 3]

    # Also those of a hook that has been taken out.
    assert scrape()("hook_errors_total", hook="audit") == 3
    site.configure(**s.MODEL, catch_up_hooks={"audit": Fussy}, projections={"urls": None})
    site.restart_worker()
    for hook, subscription in (("audits", "contentGraph"), ("", "graph")):
        with pytest.raises(errors.TreeringError, match=r"audit'|contentGraph"):
            site.client.clear_hook_errors(subscription, hook)
    with pytest.raises(errors.InvalidArgumentException):
        site.client.clear_hook_errors("contentGraph", through=0)
    assert [x.count for x in site.client.clear_hook_errors("contentGraph", "mail")] == [3]
    assert "Cleared 1 of audit" in run(site, "clear-errors", "contentGraph").stdout
    assert alarms(site) == {}
    assert site.client.subscriptions()[0].hook_error_count == 6


class Fragile(CatchUpHook):
    tables = "CREATE TABLE seen (id text)"

    def on_after_event(self, event, envelope):
        assert self.context.services["gate"].is_set(), "closed"


@pytest.mark.slow
def test_a_rebuild_that_fails_or_stands_still_needs_attention(
    impatient, scrape, start, gate, monkeypatch
):
    gate.set()
    hooks = {"fragile": {"class": Fragile, "onError": "halt"}}
    site = start(catch_up_hooks=hooks, services={"gate": gate})
    gate.clear()
    with pytest.raises(errors.SubscriptionIsParked):
        site.client.replay("contentGraph")
    (parked,) = await_alarms(site, ("rebuildError", "contentGraph")).values()
    assert scrape()("rebuild_parked") == 1
    gate.set()
    follow(site, parked, "reactivate")
    eventually(lambda: findings(site) == {})

    # Begun by code that no longer runs.
    site.sql(
        """INSERT INTO treering_worker.copies (repository, subscription, is_serving, versions)
        VALUES ('default', 'contentGraph', false, '{"": 99}')"""
    )
    assert not findings(site)["rebuild", "contentGraph"]["needsAttention"]
    monkeypatch.setattr(rules, "STALL", timedelta(seconds=0.1))
    (stalled,) = await_alarms(site, ("stalled", "contentGraph")).values()
    assert scrape()("subscription_stalled_seconds") > 0
    follow(site, stalled, "replay")
    eventually(lambda: findings(site) == {})


class Cdn(Purger):
    def purge(self, tags):
        assert self.context.services["gate"].is_set(), "closed"


@pytest.mark.slow
def test_the_queue_and_purgers_show_and_their_remedies_work(scrape, start, gate, tmp_path, request):
    request.addfinalizer((receiver := Receiver().__enter__()).__exit__)
    receiver.answers += [(410, {})] * 2
    journal, webhook = Journal(tmp_path), {"url": receiver.url, "secret": SECRET}
    search = {"callback": "tests.queue.callbacks:refuse_first_title", "attempts": 1}
    search = journal.subscriber(events={"content": ["after_edit"]}, **search)
    site = start(
        subscribers={"search": search, "erp": {"webhook": webhook, "events": ORDERS}},
        purgers={"cdn": {"class": Cdn}, "edge": {"webhook": webhook}},
        services={"gate": gate},
    )
    site.client.queue.trigger("shop", "ordered", 1)
    site.send(s.folder("a"))
    site.send(s.edit("a", title="1"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rules, "PURGER_RETRIES", timedelta(0))
        found = await_alarms(
            site,
            failed := ("failedItems", "search"),
            held := ("heldKeys", "search"),
            erp := ("stoppedSubscriber", "erp"),
            edge := ("stoppedPurger", "edge"),
            cdn := ("failingPurger", "cdn"),
        )
    assert "events of a," in found[held]["message"] and "closed" in found[cdn]["message"]
    now = scrape()
    assert now("queue_held_keys", subscriber="search") == 1
    assert now("subscriber_stopped", subscriber="erp") == now("purger_stopped", purger="edge") == 1
    assert now("purger_failing_seconds", purger="cdn") > 0

    gate.set()
    journal.allow()
    assert "after_edit" in follow(site, found[failed], "list")
    for key, word in ((failed, "retry"), (erp, "resume"), (edge, "resume")):
        follow(site, found[key], word)
    eventually(lambda: findings(site) == {})


def verdicts(found):
    return [(each.kind, each.needs_attention) for each in found]


def subscription(**fields):
    usual = {"name": "urls", "position": 9, "lag": 0, "hook_error_count": 0, "hook_errors": ()}
    failure = Failure(subscription="urls", method="apply", message="no", at=NOW)
    usual |= {"status": SubscriptionStatus.ERROR, "error": failure}
    return verdicts(EXAMINE.subscription(Subscription(**usual | fields)))


def test_a_subscription_needs_attention_only_when_it_does_not_mend_itself():
    assert subscription() == [("subscriptionError", False)]
    assert subscription(is_parked=True, stalled_seconds=999) == [("subscriptionError", True)]
    assert subscription(fork_position=0, rebuild_position=0) == [("rebuild", False)]
    assert subscription(fork_position=3, stalled_seconds=300)[1:] == [("stalled", True)]
    assert subscription(status=SubscriptionStatus.DETACHED, is_parked=True) == []


@pytest.mark.parametrize("is_long", [False, True])
def test_a_rollout_a_purgers_retries_and_a_backlog_need_attention_if_they_last(is_long):
    since = NOW - timedelta(minutes=15 * is_long, seconds=1)
    usual = {"host": "h", "pid": 1, "address": "", "version": ""}
    replicas = [
        Process(id=digest, started_at=at, configuration={"flows": digest}, **usual)
        for digest, at in (("old", NOW - timedelta(days=9)), ("new", since), ("new", NOW))
    ]
    assert verdicts(EXAMINE.configurations(replicas)) == [("configurationsDiffer", is_long)]
    purger = PurgerSummary(name="cdn", waiting=1, unrepeated=1, error="no", failing_since=since)
    assert verdicts(EXAMINE.purger(purger)) == [("failingPurger", is_long)]
    mail = SubscriberSummary(name="mail", kind=SubscriberKind.WEBHOOK, queued=1, oldest_at=since)
    assert verdicts(EXAMINE.subscriber(mail)) == [("oldItems", True)] * is_long


def test_a_remedy_names_the_repository_and_quotes_what_a_client_has_named():
    mail = SubscriberSummary(name="a; rm b", kind=SubscriberKind.PULL, error=1)
    (finding,) = rules.Examiner("shop", NOW).subscriber(mail)
    assert "`treering queue retry --subscriber 'a; rm b' --repository shop`" in finding.remedy
