import base64
import hashlib
import hmac
from datetime import UTC, datetime, timedelta

import psycopg
import pytest

from projection_worker.outbound.failures import Failed
from projection_worker.queue.leases import Leases
from tests.queue.helpers import ORDERS, run_command, summary, wait_for_counts
from tests.queue.receiver import KEY, SECRET
from treering import errors
from treering._server.config.queue import unconfigured
from treering.testing import eventually


@pytest.mark.slow
def test_a_webhook_gets_signed_cloud_events_and_no_secret_is_told(
    start, receiver, monkeypatch, capfd
):
    monkeypatch.setenv("SHOP_SECRET", f"{SECRET}\n")
    monkeypatch.setenv("SHOP_TOKEN", "Bearer hush-1")
    webhook = {
        "url": f"{receiver.url}/hook?token=hush-2",
        "secret": {"env": "SHOP_SECRET"},
        "headers": {"Authorization": {"env": "SHOP_TOKEN"}},
    }
    site = start(subscribers={"erp": {"webhook": webhook, "events": ORDERS, "retryDelay": "1ms"}})
    queue = site.connect(author="customer-7").queue
    receiver.answers += [(500, {}), (307, {"location": f"{receiver.url}/elsewhere"})]
    queue.trigger("shop", "ordered", {"total": 12}, key="order-1")
    wait_for_counts(queue, "erp", done=1)

    assert [each.path for each in receiver.requests] == ["/hook?token=hush-2"] * 3
    (id_,) = {each.headers["webhook-id"] for each in receiver.requests}
    last, item = receiver.requests[-1], queue.item(id_)
    signed = f"{id_}.{last.headers['webhook-timestamp']}.".encode() + last.body
    signature = base64.b64encode(hmac.new(KEY, signed, hashlib.sha256).digest()).decode()
    assert last.headers["webhook-signature"] == f"v1,{signature}"
    assert last.headers["authorization"] == "Bearer hush-1"
    assert last.headers["content-type"].startswith("application/cloudevents+json")
    event = last.json
    assert datetime.fromisoformat(event.pop("time")) == item.message.created_at
    assert event == {
        "specversion": "1.0",
        "id": id_,
        "source": "/treering/default/shop",
        "type": "shop.ordered",
        "subject": "order-1",
        "publisher": "customer-7",
        "depth": 0,
        "datacontenttype": "application/json",
        "data": {"total": 12},
    }
    assert item.reason == "The answer was HTTP 307. Redirects are not followed."

    receiver.answers.append((429, {"retry-after": "1"}))
    queue.trigger("shop", "ordered", "too soon")
    queue.trigger("shop", "ordered", "held back with it")
    wait_for_counts(queue, "erp", done=3)
    assert receiver.requests[4].at - receiver.requests[3].at >= 1

    receiver.answers.append((429, {"retry-after": "600"}))
    queue.trigger("shop", "ordered", "refused")
    (refused,) = eventually(lambda: [x for x in queue.items() if x.reason])
    assert refused.due_at > datetime.now(UTC) + timedelta(minutes=9)

    told = "".join(capfd.readouterr()) + repr(site.configuration)
    assert "item failed" in told
    assert "hush" not in told
    assert SECRET not in told


@pytest.mark.slow
def test_410_stops_a_webhook_on_all_replicas_until_it_is_resumed(start, receiver):
    headers = {"Content-Type": "application/json", "Host": "erp.example", "User-Agent": "Shop"}
    webhook = {"url": receiver.url, "secret": SECRET, "headers": headers}
    site = start(subscribers={"erp": {"webhook": webhook, "events": ORDERS, "attempts": 1}})
    queue = site.client.queue
    receiver.answers.append((410, {}))
    queue.trigger("shop", "ordered", 1)
    eventually(lambda: summary(queue, "erp").stopped_at)
    queue.trigger("shop", "ordered", 2)
    site.restart_worker()

    settings = site.configuration.repositories["default"].subscribers["erp"]
    with psycopg.connect(site.database_url, autocommit=True) as replica:
        assert Leases(replica, "default", settings).claim(10, timedelta(minutes=1)) == []
    assert [(x.status, x.message.attempt) for x in queue.items()] == [("queued", 0)] * 2
    assert "treering queue resume --subscriber erp" in run_command(site)

    assert run_command(site, "resume", "erp") == "erp is resumed.\n"
    wait_for_counts(queue, "erp", done=2, stopped_at=None)
    assert [each.json["data"] for each in receiver.requests] == [1, 1, 2]
    assert {name: receiver.requests[-1].headers[name.lower()] for name in headers} == headers
    assert not queue.resume("erp")
    for unknown in ({"subscriber": "crm"}, {"purger": "erp"}):
        with pytest.raises(errors.SubscriberNotFound):
            queue.resume(**unknown)


def test_the_default_attempts_outlast_a_weekend(site, queue):
    queue.trigger("shop", "ordered")
    waited = timedelta()
    with psycopg.connect(site.database_url, autocommit=True) as connection:
        leases = Leases(connection, "default", unconfigured("mail"))
        while messages := leases.claim(1, timedelta(minutes=1)):
            leases.fail([messages[0].receipt], Failed("Closed until Monday."))
            if (seconds := leases.seconds_until_due()) < float("inf"):
                waited += timedelta(seconds=seconds)
                connection.execute("UPDATE treering_worker.queue_items SET due_at = now()")
    assert timedelta(days=3) < waited < timedelta(days=4)
