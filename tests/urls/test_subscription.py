"""Configuration, failures and the command line."""

import json

import grpc
import pytest
from typer.testing import CliRunner

from tests import site as s
from tests.staging import Gate, subscription
from tests.urls import site as u
from tests.urls.site import answer, listed
from treering import CatchUpHook, errors
from treering.cli.main import app
from treering.hooks import SubscriptionStatus
from treering.testing import Sandbox, eventually
from treering.v1 import url_service_pb2 as pb


@pytest.fixture
def configure(tmp_path):
    def configure(**settings):
        sandbox = Sandbox("", tmp_path)
        sandbox.configure(**settings)
        return sandbox.configuration.repositories["default"]

    return configure


def test_the_projection_runs_where_the_document_type_is_declared(configure):
    assert "urls" in configure(**s.MODEL).projections
    assert "urls" not in configure(node_types=s.NODE_TYPES).projections
    assert "urls" not in configure(**s.MODEL, projections={"urls": None}).projections
    with pytest.raises(errors.ConfigurationError, match=r"Neos\.Neos:Document is not declared"):
        configure(node_types=s.NODE_TYPES, projections={"urls": {"options": {"suffix": ""}}})


def test_a_wrong_option_is_named_with_its_place(configure):
    with pytest.raises(
        errors.ConfigurationError, match=r"urls\.options\.sites\.shop\.suffix: Give"
    ):
        configure(**u.settings(sites={"shop": {"suffix": "?a"}}))


@pytest.mark.slow
def test_changed_routing_flushes_everything_once_and_needs_no_rebuild(start):
    site = start(**u.settings())
    site.send(u.HOME, u.SHOP, u.page("a", "shop-home"), u.page("b", "shop-home"))
    site.send(u.set_segment("b", "new"))

    def full_flushes():
        return sum(x.everything for x in site.client.flushes(after_sequence=0, follow=False))

    before = full_flushes()
    site.configure(**u.settings(suffix="/", defaultSite="shop"))
    site.restart_worker()
    site.restart_worker()
    assert listed(site.client.urls) == ["/en", "/en/A/", "/en/new/"]
    assert answer(site.client.urls, "/en/B/") == ("moved", "/en/new/")
    assert full_flushes() == before + 1


def test_switched_on_later_it_finds_old_pages_even_below_undeclared_types(start):
    site = start(**u.settings() | {"projections": {"urls": None}})
    site.send(u.HOME, s.create("old", "home", "Site:Article"), u.page("a", "old"))
    with pytest.raises(errors.SubscriptionNotFound, match="has no URLs"):
        site.client.urls.resolve_url("/")
    node_types = {name: x for name, x in u.NODE_TYPES.items() if name != "Site:Article"}
    site.configure(**u.settings() | {"node_types": node_types})
    site.restart_worker()
    assert listed(site.connect().urls) == ["/en", "/en/old/A.html"]
    assert answer(site.client.urls, "/en/old.html") is None


@pytest.mark.slow
def test_nothing_is_flushed_before_it_is_readable_and_content_does_not_wait(start):
    gate, seen = Gate(), []

    class Slow(CatchUpHook):
        def on_after_request(self, request):
            if any(each.old_url for each in request.url_changes()):
                seen.append(self.context.state.find_url("a", s.EN))
                gate.pass_through()

    site = start(**u.settings({"slow": Slow}))
    site.send(u.HOME, u.page("a"))
    visitor = site.connect()
    cache = u.Cache(visitor)
    cache.fill("resolve_url", "/en/A.html")
    sent = site.client.send(u.set_segment("a", "new"))
    gate.wait_until_reached()
    try:
        assert site.client.subgraph(s.EN).find_node_by_id("a").properties["uriPathSegment"] == "new"
        assert (answer(visitor.urls, "/en/A.html"), cache.purge()) == ("a", set())
        waiting = pb.ResolveUrlRequest(url="/", scope=pb.UrlScope(min_position=sent.position))
        with pytest.raises(grpc.RpcError) as failure:
            visitor.urls._stub.ResolveUrl(waiting, timeout=0.4)
        assert failure.value.code() is grpc.StatusCode.DEADLINE_EXCEEDED
    finally:
        gate.open()
    assert answer(site.client.urls, "/en/new.html") == "a"
    assert (cache.purge(), seen) == ({"/en/A.html"}, ["/en/new.html"])


@pytest.mark.slow
def test_compaction_drops_old_versions_and_keeps_redirects(start):
    site = start(**u.settings())
    first = site.send(u.HOME, u.page("a")).position
    site.send(u.set_segment("a", "new"))
    site.sql("UPDATE moments SET recorded_at = recorded_at - interval '1 year'", None, "urls")
    site.worker.service._tidy()
    assert site.sql("SELECT count(*) FROM nodes WHERE aggregate = 'a'", None, "urls") == [(1,)]
    assert answer(site.client.urls, "/en/A.html") == ("moved", "/en/new.html")
    with pytest.raises(errors.PositionNoLongerKept):
        site.client.urls.reads(at=first).list_urls()


def command_line(site):
    environment = {
        "TREERING_COMMAND_ADDRESS": site.command_service.address,
        "TREERING_WORKER_ADDRESS": site.worker.address,
    }
    return lambda *arguments: CliRunner().invoke(app, arguments, env=environment)


@pytest.mark.slow
def test_a_parked_subscription_harms_neither_content_nor_the_check(start):
    class Broken(CatchUpHook):
        def on_after_request(self, request):
            if any(request.url_changes()):
                raise RuntimeError("out of order")

    site = start(**u.settings({"broken": {"class": Broken, "onError": "halt"}}))
    site.client.send(u.HOME)
    with pytest.raises(errors.SubscriptionIsParked, match="out of order"):
        site.client.urls.resolve_url("/en")
    assert site.client.subgraph(s.EN).find_node_by_id("home")
    eventually(lambda: subscription(site.client, "urls").error)
    checked = command_line(site)("check")
    assert (checked.exit_code, "URLs were not checked" in checked.stderr) == (0, True)


@pytest.mark.slow
def test_the_command_line_lists_resolves_and_reports_duplicates(start):
    site = start(**u.settings())
    site.send(u.HOME, u.page("a"), u.page("twin", segment="A"), u.shortcut("link"))
    run = command_line(site)
    assert run("urls", "--point", '{"language": "de"}').stdout.splitlines() == [
        "url            node  type           notes",
        "/de            home  Site:Folder",
        "/de/A.html     a     Site:Folder",
        "/de/link.html  link  Site:Shortcut  shortcut to firstChildNode",
    ]
    translations = json.loads(run("urls", "--node", "a", "--json").stdout)
    assert [each["url"] for each in translations["pages"]] == ["/en/A.html", "/de/A.html"]
    assert translations["position"] == site.client.head()
    assert run("urls", "/en/A.html").stdout == 'page: a at {"language":"en"}\n'
    assert run("urls", "/").stdout == "shortcut: /en\n"
    missing = run("urls", "/en/nothing.html")
    assert (missing.exit_code, missing.stdout) == (1, "not found\n")
    assert 'twin at {"language":"en"}: It and the pages below' in run("check").stdout


def test_a_hook_reads_urls_right_after_a_rebuilt_copy_has_taken_over(start):
    seen = []

    class Lister(CatchUpHook):
        tables = "CREATE TABLE unused (id text)"

        def on_before_catch_up(self, status):
            self.status = status

        def on_after_catch_up(self):
            if self.status is SubscriptionStatus.BOOTING:
                try:
                    seen.append(listed(self.context.state))
                except Exception as error:
                    seen.append(error)

    site = start(**u.settings({"lister": Lister}))
    site.send(u.HOME, u.page("a"))
    seen.clear()

    site.client.replay("urls")

    assert eventually(lambda: seen) == [listed(site.client.urls)]
