"""A web page in the operator's browser gets nothing, unless its origin is allowed."""

import pytest

from tests import site as s
from tests.http.calling import FIND, Port, edit, node, reason
from treering import errors
from treering._server.rpc.http.browsers import Browsers
from treering._server.rpc.listening import HttpListening, Listening

FRIEND, STRANGER = "https://www.example.com", "https://stranger.example"
DENIED = (403, "permission_denied", "PERMISSION_DENIED")
LISTENING = HttpListening.of(
    "own.internal:7420",
    ["content.example.com,*.cdn.example"],
    ["HTTPS://www.example.com:443/", "http://localhost:*"],
)


def is_admitted(**headers):
    headers = {"host": "127.0.0.1:7420"} | {x.replace("_", "-"): y for x, y in headers.items()}
    try:
        Browsers(LISTENING).admit(headers)
    except errors.PermissionDenied:
        return False
    return True


def test_only_addresses_and_named_hosts_are_answered():
    own = ["localhost", "LocalHost.:80", "[::1]:7420", "10.1.2.3", "own.internal:1"]
    named = ["content.example.com:443", "a.cdn.example"]
    others = ["", "stranger.example:7420", "localhost.stranger.example", "127.0.0.1.example"]
    others += ["cdn.example", "localhost@stranger.example", "stranger.example/.cdn.example"]
    assert [x for x in own + named + others if is_admitted(host=x)] == own + named


def test_only_its_own_and_named_origins_are_answered():
    allowed = [FRIEND, "http://localhost:5173", "http://127.0.0.1:7420"]
    others = [STRANGER, "null", "", "http://www.example.com", f"{FRIEND}.stranger.example"]
    others += ["http://127.0.0.1:8000", f"{FRIEND}:8443", f"{FRIEND}, {STRANGER}"]
    assert [x for x in allowed + others if is_admitted(origin=x)] == allowed


def test_a_request_without_an_origin_is_judged_by_where_the_browser_says_it_is_from():
    sites = ["none", "same-origin", "same-site", "cross-site"]
    assert [x for x in sites if is_admitted(sec_fetch_site=x)] == sites[:2]
    assert is_admitted(sec_fetch_site="cross-site", origin=FRIEND)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["0.0.0.0:7420"], "anyone who reaches 0.0.0.0:7420"),
        (["127.0.0.1:7420", ["*"]], "any web page"),
        (["127.0.0.1:7420", [], ["*"]], "any web page"),
        (["127.0.0.1:7420", ["https://example.com"]], "without scheme and port"),
        (["127.0.0.1:7420", [], ["example.com"]], "a scheme and a host"),
        (["127.0.0.1:7420", [], ["https://example.com/shop"]], "a scheme and a host"),
        (["127.0.0.1:7420", [], ["null"]], "a scheme and a host"),
        (["unix:/run/treering"], "HOST:PORT"),
    ],
)
def test_a_mistaken_or_open_setting_is_refused(arguments, message):
    with pytest.raises(errors.ConfigurationError, match=message):
        Listening("127.0.0.1:7410", http=HttpListening.of(*arguments))


@pytest.mark.slow
def test_a_stranger_neither_reads_nor_writes_and_a_friend_does_both(start):
    site = start(http={"origins": [FRIEND]})
    site.send(s.page("ferries", title="Ferries"))
    commands, worker, head = (
        Port(site.command_service.url),
        Port(site.worker.url),
        site.client.head(),
    )

    def preflight(origin):
        asked = {"access-control-request-headers": "authorization,content-type", "origin": origin}
        return commands.http.options("treering.v1.CommandService/Send", headers=asked)

    def write(**headers):
        return commands.post("CommandService/Send", edit("ferries", title="New"), **headers)

    rebound = {"host": "stranger.example", "sec_fetch_site": "same-origin"}
    for response in (
        preflight(STRANGER),
        write(origin=STRANGER),
        write(origin=STRANGER, content_type="text/plain"),
        write(origin="http://stranger.example", **rebound),
        worker.get(FIND, node("ferries"), origin=STRANGER),
        worker.get(FIND, node("ferries"), sec_fetch_site="cross-site"),
        worker.get(FIND, node("ferries"), **rebound),
    ):
        assert reason(response) == DENIED
        assert "access-control-allow-origin" not in response.headers
    # What a form can send is of no use, even if the browser says nothing about the page.
    for kind in ("text/plain", "application/x-www-form-urlencoded", "multipart/form-data", ""):
        assert write(content_type=kind).status_code == 415
    assert site.client.head() == head
    embedded = worker.get(FIND, node("ferries")).headers
    assert embedded["cross-origin-resource-policy"] == "same-origin"
    assert embedded["x-content-type-options"] == "nosniff"

    answers = preflight(FRIEND), write(origin=FRIEND), worker.get(FIND, {"a": 1}, origin=FRIEND)
    assert [each.status_code for each in answers] == [204, 200, 400]
    assert {each.headers["access-control-allow-origin"] for each in answers} == {FRIEND}
    assert answers[0].headers["access-control-allow-headers"] == "authorization,content-type"
    assert "Surrogate-Key" in answers[1].headers["access-control-expose-headers"]
