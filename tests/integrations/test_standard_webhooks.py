import base64

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from tests.queue.receiver import SECRET, Receiver
from tests.site import folder
from treering.testing import eventually

NEXT_SECRET, WRONG_SECRET = (f"whsec_{base64.b64encode(x * 32).decode()}" for x in (b"n", b"w"))


def test_the_reference_library_verifies_events_and_purges(start):
    with Receiver() as receiver:
        webhook = {"url": receiver.url, "secret": [SECRET, NEXT_SECRET]}
        site = start(
            subscribers={"erp": {"webhook": webhook, "events": {"content": "after_add"}}},
            purgers={"cdn": {"webhook": webhook}},
        )
        site.send(folder("a", title="Fähren ⛴"))

        def first(kind, text):
            found = (x for x in receiver.requests if x.json["type"] == kind)
            return next((x for x in found if text.encode() in x.body), None)

        added = eventually(lambda: first("content.after_add", "Fähren"))
        purge = eventually(lambda: first("cache.purge", "tags"))

    event = Webhook(SECRET).verify(added.body, added.headers)
    assert event["data"]["after"]["properties"]["title"] == "Fähren ⛴"
    for request in (added, purge):
        assert Webhook(NEXT_SECRET).verify(request.body, request.headers) == request.json
        with pytest.raises(WebhookVerificationError):
            Webhook(WRONG_SECRET).verify(request.body, request.headers)
        with pytest.raises(WebhookVerificationError):
            Webhook(SECRET).verify(request.body + b" ", request.headers)
