"""What callers without a token get, and what a cache in front is told."""

import pytest

from tests import site as s
from tests.access import reports as r
from tests.access.rpcs import Rpcs
from tests.http.calling import FIND, SCOPE, VISITORS, Port, edit, node, reason
from tests.urls import site as u
from treering import errors
from treering._server.access.tokens import Tokens
from treering._server.rpc.http.caching import PRIVATE, SHARED, is_read
from treering._server.rpc.http.messages import Gzip
from treering.client import Credentials
from treering.testing import eventually, scratch_folder

NEEDS_TOKEN = (401, "unauthenticated", "UNAUTHENTICATED")
READ = "ReadService/Read"
# Each is in a title and a URL that no visitor may learn.
SECRETS = ("disabled", "below", "trashed", "restricted", "drafted")


def secret(id_, parent="home", **options):
    return u.page(id_, parent, f"secret-{id_}", title=f"secret {id_}", **options)


@pytest.fixture(scope="module")
def site(shared):
    with scratch_folder() as folder:
        site = shared(
            **r.settings(folder), http=True, anonymous=VISITORS, tokens={"reader": VISITORS}
        )
        site.send(s.ROOT, u.HOME, u.page("news"), s.fork("draft"))
        site.send(u.page("ferries", title="secret of the past"), u.page("market"))
        site.past = site.client.head()
        site.send(
            s.edit("ferries", title="Ferries"),
            *(secret("disabled"), secret("below", "disabled"), secret("trashed")),
            r.report("restricted", title="secret restricted", uriPathSegment="secret-restricted"),
            s.refer("ferries", "disabled", "below", "trashed", "restricted", "market"),
            s.refer("disabled", "ferries"),
            u.shortcut(
                "short", uriPathSegment="short", targetMode="selectedTarget", target="node://below"
            ),
            *(s.disable("disabled"), s.tag("trashed", tag="removed")),
            secret("drafted", ws="draft"),
        )
        yield site


@pytest.fixture(scope="module")
def visitor(site):
    return Port(site.worker.url)


@pytest.fixture(scope="module")
def editor(site):
    return Port(site.worker.url, site.credentials.token)


def test_a_visitor_reads_the_named_workspace_over_http_and_grpc(site, visitor):
    assert visitor.get(FIND, node("ferries")).json()["node"]["properties"]["title"] == "Ferries"
    client = site.connect(credentials=Credentials())
    assert client.urls.resolve_url("/en/FERRIES.html").page.node_aggregate_id == "ferries"
    with pytest.raises(errors.Unauthenticated):
        client.send(s.edit("ferries", title="By a visitor"))
    assert (
        reason(Port(site.worker.url, "a-mistyped-secret").get(FIND, node("ferries"))) == NEEDS_TOKEN
    )


def test_other_workspaces_visibilities_and_times_need_a_token(site, visitor, editor):
    scopes = [
        {"workspaceName": "draft"},
        {"visibility": {}},
        {"visibility": {"excludedTags": ["removed"]}},
        {"visibility": {"excludedTags": ["disabled"]}},
        {"atPosition": site.past},
        {"atTime": "2999-01-01T00:00:00Z"},
    ]
    url_scopes = [{"workspaceName": "draft"}, {"includeHidden": True}, {"atPosition": site.past}]
    calls = [(FIND, node("ferries", **each)) for each in scopes]
    calls += [(READ, {"scope": each, "url": "/"}) for each in scopes]
    calls += [("UrlService/ListUrls", {"scope": each}) for each in url_scopes]
    inner = {"findNodeAggregateById": {"nodeAggregateId": "disabled"}}, {"findWorkspaces": {}}
    calls += [(READ, {"scope": SCOPE, "queries": {"it": each}}) for each in inner]
    for call in calls:
        assert editor.get(*call).is_success, call
        assert reason(visitor.get(*call)) == reason(visitor.post(*call)) == NEEDS_TOKEN
    for scope in ({"workspaceName": "nowhere"}, {"repository": "nowhere"}):
        assert reason(visitor.get(FIND, node("ferries", **scope))) == NEEDS_TOKEN
    nested = {"findNodeById": node("drafted", workspaceName="draft")}
    assert "secret" not in visitor.get(READ, {"scope": SCOPE, "queries": {"it": nested}}).text
    narrower = {"excludedTags": ["disabled", "removed", "members"]}
    assert visitor.get(FIND, node("ferries", visibility=narrower)).is_success


@pytest.mark.slow
def test_no_rpc_tells_a_visitor_a_secret_or_an_author(site):
    variants = [
        {"node_aggregate_id": each, "node_aggregate_ids": [each], "url": f"/en/secret-{each}.html"}
        | {"point": SCOPE["point"], "path": each, "tag": "disabled", "after_sequence": 0}
        for each in (*SECRETS, "home", "ferries", "short")
    ] + [{"url": each} for each in ("/en/short.html", "/en/secret-disabled/secret-below.html")]
    with Rpcs(site) as rpcs:
        answers = rpcs.sweep(None, {each.service for each in rpcs.all}, variants)
        allowed = {key.split()[0] for key, x in answers.items() if x.code.name != "UNAUTHENTICATED"}
        assert all(is_read(each.method) for each in rpcs.all if each.name in allowed)
        told = rpcs.sweep(site.credentials.token, {"FindNodeAggregateById"}, variants)
    assert any("secret" in str(each.response) for each in told.values())
    assert {"FindSubtree", "ResolveUrl", "ListUrls", "Read"} <= allowed
    assert allowed.isdisjoint({"StreamFlushes", "ListTrash", "CountNodes", "FindWorkspaces"})
    for key, answer in answers.items():
        if hasattr(answer.response, "read"):
            # They repeat what was asked for.
            answer.response.read.ClearField("cache_tags")
        said = f"{answer.response} {answer.message}"
        assert "secret" not in said and "system" not in said, key


def test_a_read_resolves_no_reference_or_link_to_what_is_hidden(visitor):
    query = {"findSubtree": {}, "withReferences": True, "withUrls": True, "withLinks": True}
    answer = visitor.get(READ, {"url": "/en", "queries": {"all": query}})
    assert "/MARKET" in answer.text, answer.json()["results"]
    assert "secret" not in answer.text


def test_a_disabled_pages_url_is_only_for_tokens_even_with_the_same_grants(site, visitor):
    reader = Port(site.worker.url, site.credentials_of("reader").token)
    asked = {"nodeAggregateId": "below", "point": SCOPE["point"]}
    for call in (("UrlService/FindUrl", asked), (READ, {"queries": {"it": {"findUrl": asked}}})):
        assert "secret-below" in reader.get(*call).text
        assert "secret" not in visitor.get(*call).raise_for_status().text


@pytest.mark.slow
def test_a_page_token_is_no_way_into_the_past(site, visitor, editor):
    site.send(u.page("list"), *(u.page(x, "list", title=f"Once {x}") for x in "abc"))
    first = node("list") | {"pageSize": 1}
    rpc = "QueryService/FindChildNodes"
    second = first | {"pageToken": visitor.get(rpc, first).json()["nextPageToken"]}
    site.send(s.disable("b"), s.edit("c", title="Now c"))
    assert "Once b" in editor.get(rpc, second).text
    assert [x["properties"]["title"] for x in visitor.get(rpc, second).json()["nodes"]] == ["Now c"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rpc", "asked"),
    [
        ("QueryService/FindChildNodes", node("home")),
        ("QueryService/FindDescendantNodes", node("home")),
        ("QueryService/FindSubtree", node("home")),
        ("UrlService/ListUrls", SCOPE),
    ],
    ids=["children", "descendants", "subtree", "urls"],
)
def test_a_list_is_not_cut_short_when_its_last_shown_node_goes(site, visitor, rpc, asked):
    site.send(u.page("one", before="news"), u.page("two", before="news"))
    first = visitor.get(rpc, asked | {"pageSize": 2}).json()
    site.send(s.remove("one"), s.remove("two"))
    rest = visitor.get(rpc, asked | {"pageToken": first["nextPageToken"]})
    assert rest.status_code == 400 or '"market"' in rest.text


def test_only_a_visitors_reads_with_tags_may_be_shared(site, visitor, editor):
    shared, private = (each.get(FIND, node("ferries")) for each in (visitor, editor))
    for response in (shared, private):
        assert response.headers["surrogate-key"].split() == response.json()["read"]["cacheTags"]
        assert response.headers["vary"] == "Accept-Encoding, Authorization, Origin"
    commands = Port(site.command_service.url)
    for response, control in (
        (shared, SHARED),
        (visitor.get(FIND, node("nowhere")), SHARED),
        (visitor.get(READ, {"url": "/en/FERRIES.html"}), SHARED),
        (private, PRIVATE),
        (commands.get("EventService/GetHead"), PRIVATE),
        (visitor.post(FIND, node("ferries")), "no-store"),
        (visitor.get(FIND, node("ferries", workspaceName="draft")), "no-store"),
        (visitor.get("QueryService/RetrieveNodePath", node("nowhere")), "no-store"),
        (visitor.get(FIND, node("ferries"), origin="https://stranger.example"), "no-store"),
        (commands.post("CommandService/Send", edit("ferries")), "no-store"),
    ):
        assert response.headers["cache-control"] == control, response.url


def test_a_failure_after_the_read_is_not_shared(visitor, monkeypatch):
    def fail(*_):
        raise MemoryError

    monkeypatch.setattr(Gzip, "compress", fail)
    response = visitor.get(FIND, node("ferries"), connection="close")
    assert (response.status_code, response.headers["cache-control"]) == (500, "no-store")


def test_an_etag_holds_until_the_answer_changes(site, visitor):
    first = visitor.get(FIND, node("market"))
    etag = first.headers["etag"]
    site.send(s.edit("news", title="Elsewhere"))
    for known in (etag, f'"other", {etag.removeprefix("W/")}'):
        again = visitor.get(FIND, node("market"), if_none_match=known)
        assert (again.status_code, again.content) == (304, b"")
        for name in ("etag", "surrogate-key", "cache-control", "vary"):
            assert again.headers[name] == first.headers[name]
    head = visitor.http.head(first.url)
    assert (head.status_code, head.headers["etag"], head.content) == (200, etag, b"")

    site.send(s.edit("market", title="Market"))
    changed = visitor.get(FIND, node("market"), if_none_match=etag)
    assert changed.json()["node"]["properties"]["title"] == "Market"


@pytest.mark.slow
def test_a_service_without_tokens_marks_nothing_as_shareable(start):
    assert (
        Port(start(http=True).worker.url).get(FIND, node("root")).headers["cache-control"]
        == PRIVATE
    )


@pytest.mark.slow
def test_taking_the_grant_away_flushes_what_was_shared(start):
    site = start(http=True, anonymous=VISITORS)
    visitor = Port(site.worker.url)
    tags = set(visitor.get(FIND, node("root")).headers["surrogate-key"].split())
    flushes = site.client.flushes()
    site.set_tokens({})
    assert tags.intersection(next(flushes).tags)
    eventually(lambda: visitor.get(FIND, node("root")).status_code == 401)


@pytest.mark.parametrize(
    ("grant", "message"),
    [
        ("{rights: [write], workspaces: [live]}", "write"),
        ("{rights: [read]}", "workspaces"),
        ("{rights: [read], workspaces: ['user-*']}", "Name each workspace"),
    ],
)
def test_only_read_on_named_workspaces_can_be_granted(tmp_path, grant, message):
    (tmp_path / "tokens.yaml").write_text(f"anonymous: {{grants: [{grant}]}}")
    with pytest.raises(errors.ConfigurationError, match=f"tokens.yaml, `anonymous`: .*{message}"):
        Tokens(tmp_path / "tokens.yaml", ["default"])
