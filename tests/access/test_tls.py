"""Certificates, and remote hooks. The services' own ports are tested in tests/operations."""

import grpc
import pytest

from tests import site as s
from tests.access.certificates import Authority
from tests.access.rpcs import grant, token
from tests.commands.test_remote_hooks import Remote, titles
from treering import Sent, errors
from treering._wire.tls import ClientTls, ServerTls
from treering.testing import eventually


def _sent(outcomes):
    return next((each for each in outcomes if isinstance(each, Sent)), None)


def test_a_remote_hook_is_called_over_mutual_tls_and_sees_the_caller(start, tmp_path):
    authority = Authority(tmp_path)
    (cert, key), (own_cert, own_key) = authority.issue("hook"), authority.issue("service")
    pair = key.read_bytes(), cert.read_bytes()
    remote = Remote(grpc.ssl_server_credentials([pair], authority.cert.read_bytes(), True))
    mutual = {"caFile": str(authority.cert), "certFile": str(own_cert), "keyFile": str(own_key)}
    lacking = {
        "RemoveNodeAggregate": {"caFile": mutual["caFile"]},
        "DisableNodeAggregate": mutual | {"caFile": str(Authority(tmp_path, "other").cert)},
        "EnableNodeAggregate": False,
    }
    hooks = {name: remote.entry(commands=name, tls=tls) for name, tls in lacking.items()}
    try:
        site = start(
            remote_command_hooks=hooks | {"titles": remote.entry(tls=mutual)},
            tokens={"cms": token(grant("write"), roles=["editor"], namesAuthors=True)},
        )
        cms = site.connect_as("cms", author="someone")
        # On a busy machine, the first handshake may outlast the hook's time.
        site.client.wait_for(
            eventually(lambda: _sent(cms.send_all([s.folder("a", title="Hello")])))
        )
        for command in (s.remove("a"), s.disable("a"), s.enable("a")):
            with pytest.raises(errors.CommandHookFailed, match="no answer"):
                site.send(command)
    finally:
        remote.server.stop(None).wait()
    request = remote.requests[-1]
    assert (request.author, request.token_name, request.roles) == ("someone", "cms", ["editor"])
    assert titles(site) == ["Hello!"]


def test_a_faulty_file_is_named(tmp_path):
    authority = Authority(tmp_path)
    (cert, key), (_, other_key) = authority.issue("one"), authority.issue("other")
    for tls, message in (
        (ServerTls(cert, None), "both a certificate and its key"),
        (ServerTls(None, None, authority.cert), "both a certificate and its key"),
        (ServerTls(cert, other_key), "other.key must be a certificate and its own key"),
        (ServerTls(cert, key, key), "one.key: It holds no certificate"),
        (ClientTls(tmp_path / "absent.crt"), "absent.crt: No such file"),
    ):
        with pytest.raises(errors.ConfigurationError, match=message):
            tls.credentials()
