"""Varnish in front of the worker's HTTP port, with the manual's VCL and the built-in purger."""

import json
import os
import random
from collections import Counter
from contextlib import ExitStack, suppress

import httpx
import pytest
from google.protobuf import descriptor_pool, json_format, message_factory

from tests import site as s
from tests.caches.never_stale import LinkingEditor, new_reads
from tests.http.calling import FIND, VISITORS, Port, node, reason
from tests.integrations.varnish import varnish
from tests.queue.receiver import Receiver
from tests.random_commands import DRAFTS
from tests.staging import Gate
from tests.urls import site as u
from treering import Client, errors
from treering.client import Credentials
from treering.client.waiting import Waiting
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


class Edge(Waiting):
    """Stands in for a client's channel, and makes each call a visitor's GET."""

    def __init__(self, url):
        self._port = Port(url)
        self.was_hit = None

    def open_channel(self, *_):
        return self

    def unary_unary(self, path, **_):
        def call(request, timeout):
            rpc = path.removeprefix("/treering.v1.")
            # Equal requests must have equal URLs.
            message = json.loads(json_format.MessageToJson(request, sort_keys=True))
            response = self._port.get(rpc, message)
            self.was_hit = is_hit(response)
            if not response.is_success:
                raise errors.TreeringError(reason(response)[2])
            method = descriptor_pool.Default().FindMethodByName(path[1:].replace("/", "."))
            answer = message_factory.GetMessageClass(method.output_type)()
            return json_format.Parse(response.text, answer)

        return call

    unary_stream = stream_unary = stream_stream = unary_unary


def outcome(read, client):
    with suppress(errors.TreeringError):
        return read(client.graph)
    return errors.TreeringError


@pytest.mark.parametrize("seed", range(1, 1 + int(os.environ.get("VARNISH_SEEDS", 1))))
def test_promise_6_varnish_never_answers_with_what_is_stale(behind_varnish, seed):
    everywhere = {"grants": [{"rights": ["read"], "workspaces": ["live", *DRAFTS]}]}
    # No second purge, which could cover up for a tag that the first one lacked.
    site = behind_varnish("1h", anonymous=everywhere, **u.settings())
    edge = Edge(site.edge)
    # Without time to spare, the client keeps no stream open for its queries.
    through_varnish = type("Visitor", (Client,), {"_waiting": edge})(timeout=0)
    directly = site.connect(credentials=Credentials())
    chance, editor = random.Random(seed), LinkingEditor(site.client, seed, True)
    answers, counts, kinds = {}, Counter(), set()

    def edit(steps):
        for _ in range(steps):
            editor.step()
        site.client.wait_for(site.client.head())
        eventually(lambda: purger(site).waiting == 0)

    edit(60)
    for _ in range(12):
        for read in new_reads(site.client, chance, page_reads=12):
            # Others need a token.
            if (answer := outcome(read, through_varnish)) is not errors.TreeringError:
                answers[read] = answer
        edit(chance.choice((2, 4, 8)))
        for read, former in answers.items():
            answers[read] = outcome(read, through_varnish)
            assert answers[read] == outcome(read, directly), read.description
            counts.update(hits=edge.was_hit, altered=answers[read] != former)
            kinds.add(read.description[0])
        answers = dict(chance.sample(list(answers.items()), min(len(answers), 20)))

    print(counts)
    assert counts["hits"] > 100 and counts["altered"] > 5
    assert {"read", "find_subtree", "find_child_nodes", "find_back_references"} <= kinds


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
