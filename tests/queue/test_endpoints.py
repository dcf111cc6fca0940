"""What the calls of webhooks and purgers have in common."""

import os
import socket
import ssl
import threading
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from email.utils import formatdate
from pathlib import Path

import httpx
import pytest

from projection_worker.outbound.failures import delay_of
from projection_worker.outbound.http import Endpoint
from projection_worker.outbound.proxies import proxy_for
from tests.access.certificates import Authority
from tests.queue.receiver import Receiver
from treering import DeliveryFailed
from treering._server.config.endpoints import EndpointSettings
from treering._server.config.reading import Place
from treering.errors import ConfigurationError
from treering.testing.process import free_port_pair


@pytest.fixture(autouse=True)
def without_proxies(monkeypatch):
    for name in [each for each in os.environ if each.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


def endpoint(url, timeout=30, **headers):
    return Endpoint.of(EndpointSettings(url=url, headers=headers), Place(Path()), timeout, ())


@contextmanager
def scripted(*conversations):
    """A server with a function for each connection in turn. Gives its URL."""

    def serve():
        with suppress(OSError):
            for converse in conversations:
                with listener.accept()[0] as connection:
                    converse(connection)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"


def dripping(beginning):
    """It is never silent for long, and ends only if the caller has not left after 20 s."""

    def converse(connection):
        connection.recv(10_000)
        connection.sendall(beginning)
        for _ in range(1_000):
            connection.sendall(b"x")
            time.sleep(0.02)
        connection.sendall(b"\r\n\r\n")

    return converse


def test_one_connection_serves_all_calls_whatever_the_answers(receiver):
    receiver.answers += [(200, {"set-cookie": "a=b"}), (500, {}), (204, {})]
    receiver.content = b"Thanks." * 10_000
    calls = endpoint(receiver.url.replace("//", "//user:p%40ss@"))
    for _ in range(4):
        with suppress(DeliveryFailed):
            calls.send("POST", {}, b"{}")
    assert [each.port for each in receiver.requests] == [receiver.requests[0].port] * 4
    assert receiver.requests[-1].headers["authorization"] == "Basic dXNlcjpwQHNz"
    assert "cookie" not in receiver.requests[-1].headers


def test_a_certificate_must_be_trusted_and_then_one_handshake_is_enough(tmp_path, monkeypatch):
    authority, tls = Authority(tmp_path), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*authority.issue("receiver"))
    with Receiver(tls) as receiver:
        with pytest.raises(DeliveryFailed, match="CERTIFICATE_VERIFY_FAILED"):
            endpoint(receiver.url).send("POST", {})
        monkeypatch.setenv("SSL_CERT_FILE", str(authority.cert))
        calls = endpoint(receiver.url)
        for _ in range(3):
            calls.send("POST", {})
    assert [each.port for each in receiver.requests] == [receiver.requests[0].port] * 3


def test_a_connection_that_is_closed_as_it_is_reused_costs_no_attempt():
    requests = []

    def answer_once(connection):
        requests.append(connection.recv(10_000))
        connection.sendall(b"HTTP/1.1 204 No Content\r\n\r\n")
        connection.recv(10_000)

    with scripted(answer_once, answer_once, lambda connection: connection.recv(10_000)) as url:
        calls = endpoint(url)
        calls.send("PURGE", {})
        calls.send("PURGE", {})
        assert len(requests) == 2
        with pytest.raises(DeliveryFailed, match="RemoteProtocolError"):
            calls.send("PURGE", {})


def test_the_timeout_covers_an_answer_that_comes_drop_by_drop():
    with (
        scripted(dripping(b"HTTP/1.1 204 No Content\r\nslow: ")) as url,
        pytest.raises(DeliveryFailed, match=r"No answer within 0\.3 s"),
    ):
        endpoint(url, timeout=0.3).send("PURGE", {})


def test_a_body_without_end_is_left_and_the_status_counts():
    with (
        scripted(dripping(b"HTTP/1.1 503 Busy\r\ncontent-length: 99999\r\n\r\n")) as url,
        pytest.raises(DeliveryFailed, match="HTTP 503"),
    ):
        endpoint(url).send("PURGE", {})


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
        endpoint(receiver.url).send("POST", {})
    assert failure.value.retry_after == pytest.approx(seconds, rel=0.25)


def test_any_retry_after_makes_a_delay_that_can_be_stored():
    def delay(value):
        return delay_of(DeliveryFailed("Rate limit", retry_after=value))

    assert [delay(x) for x in (30, "30", b"30", timedelta(seconds=30))] == [30] * 4
    assert 0 < delay(datetime.now(UTC) + timedelta(minutes=10)) <= 600
    assert [delay(x) for x in (float("inf"), 1e300, "9" * 400, 10**400)] == [3600] * 4
    assert [delay(x) for x in (None, "", "soon", b"soon", -1, float("nan"), [1], object())] == [
        0
    ] * 8

    class Limited(DeliveryFailed):
        retry_after = "30"

        def __init__(self):
            pass

    assert delay_of(Limited()) == 30


def test_an_endpoint_that_is_down_is_reported_without_its_address():
    with pytest.raises(DeliveryFailed, match="ConnectError") as failure:
        endpoint(f"http://user:hush@127.0.0.1:{free_port_pair()}/hush").send("POST", {})
    assert "hush" not in str(failure.value)


def test_calls_go_through_the_proxy_unless_they_are_exempt(receiver, monkeypatch):
    with Receiver() as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        for path, exempt in (("/far", "192.0.2.0/24,fd00::/8"), ("/near", "[::1], 127.0.0.0/8")):
            monkeypatch.setenv("NO_PROXY", exempt)
            endpoint(receiver.url + path).send("POST", {})
    assert [each.path for each in proxy.requests] == [f"{receiver.url}/far"]
    assert [each.path for each in receiver.requests] == ["/near"]


@pytest.mark.parametrize(
    ("entry", "exempt", "proxied"),
    [
        ("erp.example", ["erp.example", "a.ERP.example.:8443"], ["superp.example", "example"]),
        (".erp.example", ["erp.example", "a.erp.example"], ["superp.example"]),
        ("*.ERP.example", ["a.erp.example"], ["superp.example"]),
        ("erp.example:443", ["erp.example"], ["erp.example:8443"]),
        ("https://erp.example http://shop.example", ["erp.example"], ["shop.example"]),
        ("xn--fhre-loa.example", ["fähre.example"], ["fahre.example"]),
        ("192.0.2.1,2.2", ["192.0.2.1"], ["192.0.2.11", "192.0.2.2"]),
        ("192.0.2.7/25", ["192.0.2.100"], ["192.0.2.200", "[::1]", "erp.example"]),
        ("::1,2001:db8::/32", ["[::1]", "[2001:db8::7]:8443"], ["[::2]"]),
        ("[::1]:8443", ["[::1]:8443"], ["[::1]"]),
        ("other.example,*", ["erp.example", "192.0.2.1"], []),
        (",.,[,1/2/3,:", [], ["erp.example", "192.0.2.1"]),
    ],
)
def test_no_proxy_takes_names_addresses_and_ranges(monkeypatch, entry, exempt, proxied):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.example:3128")
    monkeypatch.setenv("NO_PROXY", entry)
    found = {host: proxy_for(httpx.URL(f"https://{host}/")) for host in exempt + proxied}
    assert found == dict.fromkeys(exempt) | dict.fromkeys(proxied, "http://proxy.example:3128")


@pytest.mark.parametrize(
    ("variable", "value"),
    [("HTTPS_PROXY", "ftp://user:hush@127.0.0.1"), ("SSL_CERT_FILE", "missing.pem")],
)
def test_a_variable_that_would_fail_each_call_is_refused_at_the_start(monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    with pytest.raises(ConfigurationError, match=variable) as refusal:
        endpoint("https://127.0.0.1")
    assert "hush" not in str(refusal.value)
