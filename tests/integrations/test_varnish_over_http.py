"""Varnish in front of the worker's HTTP port, with the manual's VCL and the built-in purger."""

from contextlib import ExitStack

import httpx
import pytest

from tests import site as s
from tests.http.calling import FIND, VISITORS, Port, node
from tests.integrations.varnish import varnish
from tests.queue.receiver import Receiver
from tests.staging import Gate
from treering.testing import eventually
from treering.testing.process import free_port_pair


@pytest.fixture
def behind_varnish(start):
    """Starts a site, whose `edge` is Varnish. A relay can stand between that and the worker."""

    def start_both(repeat_after, relay=None, **settings):
        port = free_port_pair()
        purger = {"varnish": {"url": f"http://127.0.0.1:{port}"}, "repeatAfter": repeat_after}
        settings = {"anonymous": VISITORS} | settings
        site = start(http=True, purgers={"edge": purger}, **settings)
        backend_port = relay.port if relay else httpx.URL(site.worker.url).port
        site.edge = running.enter_context(varnish("docs/http.md", backend_port, port))
        return site

    with ExitStack() as running:
        yield start_both


def purger(site):
    return site.client.queue.summary().purgers[0]


def is_hit(response):
    """Varnish then names two transactions: this one, and the one that fetched the answer."""
    return len(response.headers["x-varnish"].split()) == 2


def title(response):
    return response.json()["node"]["properties"]["title"]


def test_only_visitors_share_answers_and_only_within_one_origin(behind_varnish):
    site = behind_varnish("1h")
    site.send(s.page("a", title="Live"), s.fork("draft"), s.edit("a", title="Draft", ws="draft"))
    eventually(lambda: purger(site).waiting == 0)
    visitor, editor = Port(site.edge), Port(site.edge, site.credentials.token)
    live, draft = node("a"), node("a", workspaceName="draft")

    assert [is_hit(visitor.get(FIND, live, cookie="a=b")) for _ in range(2)] == [False, True]
    etag = visitor.get(FIND, live).headers["etag"]
    assert visitor.get(FIND, live, if_none_match=etag).status_code == 304
    assert visitor.get(FIND, live, origin="https://stranger.example").status_code == 403
    assert visitor.get(FIND, live, host="stranger.example").status_code == 403
    for _ in range(2):
        assert title(editor.get(FIND, draft)) == "Draft"
        refused = visitor.get(FIND, draft)
        assert (refused.status_code, is_hit(refused)) == (401, False)

    site.set_tokens({})
    eventually(lambda: visitor.get(FIND, live).status_code == 401)


class Relay(Receiver):
    """Holds the first answer back on its way to Varnish."""

    def __init__(self):
        super().__init__()
        self.gate = Gate()

    def respond(self, request):
        answer = httpx.get(self.target + request.path, trust_env=False)
        self.gate.pass_through()
        kept = ("cache-control", "surrogate-key", "content-type")
        return answer.status_code, {name: answer.headers[name] for name in kept}, answer.content


def test_an_answer_that_a_purge_has_overtaken_does_not_stay(behind_varnish, background):
    with Relay() as relay:
        site = behind_varnish("3s", relay)
        relay.target, visitor = site.worker.url, Port(site.edge)
        site.send(s.page("a", title="Old"))
        eventually(lambda: purger(site).unrepeated == 0)

        overtaken = background(visitor.get, FIND, node("a"))
        relay.gate.wait_until_reached()
        site.send(s.edit("a", title="New"))
        eventually(lambda: purger(site).waiting == 0)
        relay.gate.open()
        assert title(overtaken.result()) == "Old"
        assert "public" in overtaken.result().headers["cache-control"]
        eventually(lambda: purger(site).unrepeated == 0)
        assert title(visitor.get(FIND, node("a"))) == "New"

        # This read waits for longer than it takes to purge twice.
        slow = background(
            Port(site.worker.url).get, FIND, node("a", minPosition=site.client.head() + 1)
        )
        site.client.flush(tags=["Other"])
        eventually(lambda: purger(site).unrepeated == 0)
        site.send(s.edit("a", title="Newer"))
        assert slow.result().headers["cache-control"].startswith("private")
