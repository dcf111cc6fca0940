import base64
import hashlib
import hmac
import time
from datetime import UTC, datetime, timedelta
from email.utils import formatdate

import pytest

from projection_worker.queue.http import Endpoint
from tests.queue.helpers import ORDERS, wait_for_counts
from tests.queue.receiver import KEY, SECRET
from treering import DeliveryFailed
from treering.testing import eventually
from treering.testing.process import free_port_pair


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


@pytest.mark.parametrize(
    ("status", "header", "seconds"),
    [
        (429, "120", 120),
        (503, timedelta(seconds=120), 120),
        (503, timedelta(seconds=-120), 0),
        (429, "soon", 1),
        (500, "", 0),
    ],
)
def test_retry_after_is_read_as_seconds_or_a_date(receiver, status, header, seconds):
    if isinstance(header, timedelta):
        header = formatdate(time.time() + header.total_seconds(), usegmt=True)
    receiver.answers.append((status, {"retry-after": header}))
    with pytest.raises(DeliveryFailed) as failure:
        Endpoint(receiver.url, {}, 30).send("POST", {})
    assert failure.value.retry_after == pytest.approx(seconds, rel=0.25)


def test_an_endpoint_that_is_down_is_reported_without_its_address():
    with pytest.raises(DeliveryFailed, match="ConnectError") as failure:
        Endpoint(f"http://user:hush@127.0.0.1:{free_port_pair()}/hush", {}, 30).send("POST", {})
    assert "hush" not in str(failure.value)
