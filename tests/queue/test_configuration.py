from pathlib import Path

import pytest

from projection_worker.service import load_code
from tests.queue.receiver import SECRET
from treering._server.config.configuration import build_configuration
from treering.errors import ConfigurationError

URL = "http://127.0.0.1/hush"


def configure(**repository):
    return build_configuration({"repositories": {"default": repository}}, Path("treering.yaml"))


def webhook(**settings):
    return {"webhook": {"url": URL, "secret": SECRET} | settings}


@pytest.mark.parametrize(
    ("subscriber", "message"),
    [
        ({"callback": "tests.queue.helpers:ORDERS"}, "mail.callback: .* is not a function"),
        ({"callback": "tests.queue.missing:send"}, "Cannot import"),
        ({"callback": "send"}, "module:name"),
        ({"callback": lambda message: None}, "at the top of a module"),
        ({"callback": "tests.queue.callbacks:without_arguments"}, r"function of \(message\)"),
        ({"callback": "a:b", **webhook()}, "not both"),
        ({"calback": "a:b"}, "Did you mean 'callback'"),
        ({"events": {"content": ["after_remove"]}}, "no content event"),
        ({"events": {"content": "after_edit"}, "sendExisting": True}, "needs `after_add`"),
        ({"events": {"shop": "paid"}, "watch": {"descendants": True}}, "filters content events"),
        ({"timeout": 5}, "mail.timeout: Expected a duration with its unit, .* but found 5"),
        ({"retryDelay": 0.5}, "mail.retryDelay: Expected a duration with its unit"),
        ({"timeout": "0s"}, "longer than zero"),
        (webhook(url="ftp://127.0.0.1/hush"), "webhook.url: Expected a URL"),
        (webhook(secret="hush"), "webhook.secret: Expected whsec_"),
        (webhook(secret=[SECRET, "hush, not base64 but long enough to be a key"]), "whsec_"),
        (webhook(secret=[]), "whsec_"),
        (webhook(secret={"env": "TREERING_UNSET"}), "TREERING_UNSET is not set"),
        (webhook(headers={"Token": "hush\r\nOther: 1"}), "headers.Token: .* one line"),
        (webhook(headers={"Content-Length": "1"}), "headers.Content-Length: Treering decides"),
        (webhook(headers={"Webhook-Id": "hush"}), "headers.Webhook-Id: Treering decides"),
        (webhook(headers={"Shop": "a", "shop": "b"}), "headers.shop: .* twice"),
        (webhook(url="http://a:hush@127.0.0.1", headers={"authorization": "b"}), "Authorization"),
    ],
)
def test_a_subscriber_that_cannot_work_is_refused_at_the_start(subscriber, message):
    with pytest.raises(ConfigurationError, match=message) as refusal:
        load_code(configure(subscribers={"mail": subscriber}))
    assert "hush" not in str(refusal.value)


@pytest.mark.parametrize(
    ("purger", "message"),
    [
        ({}, "Give one of"),
        ({"varnish": {"url": URL}, **webhook()}, "Give one of"),
        ({"varnish": {"url": "127.0.0.1:6081"}}, "varnish.url: Expected a URL"),
        ({"varnish": {"url": URL, "headers": {"XKey-Purge": "a"}}}, "XKey-Purge: Treering decides"),
        ("tests.queue.callbacks:Journal", "not a subclass of Purger"),
    ],
)
def test_a_purger_that_cannot_work_is_refused_at_the_start(purger, message):
    with pytest.raises(ConfigurationError, match=message):
        load_code(configure(purgers={"cdn": purger}))


def test_only_the_worker_needs_the_variables_of_secrets():
    configuration = configure(subscribers={"erp": webhook(secret={"env": "TREERING_UNSET"})})
    assert configuration.repositories["default"].subscribers["erp"].kind == "webhook"
