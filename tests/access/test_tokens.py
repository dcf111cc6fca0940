"""The tokens file, and where a service may listen without one."""

import json

import pytest
from typer.testing import CliRunner

from tests.access.rpcs import grant, token
from tests.test_manual import snippets
from treering import errors
from treering._server.access.rights import Right
from treering._server.access.tokens import Tokens, digest_of
from treering._server.rpc.listening import Listening
from treering.cli.main import app

SECRET = "0123456789-abcdefghij"
READER = token(grant("read"), secret=SECRET)


@pytest.fixture
def file(tmp_path):
    return tmp_path / "tokens.yaml"


def write(file, **entries):
    file.write_text(json.dumps({"tokens": entries}))
    return file


def test_the_command_adds_a_hash_to_the_manuals_file_and_keeps_the_rest(file):
    before = "# Ours.\n" + snippets("docs/access.md", "yaml")[0]
    file.write_text(before)
    options = ["--tokens", str(file), "--right=write", "--workspace=user-*", "--role=junior"]
    secret = CliRunner().invoke(app, ["token", "create", "cms", *options]).stdout.strip()
    assert file.read_text().startswith(before) and secret not in file.read_text()

    identity = Tokens(file, ["default"]).identify(f"Bearer {secret}")
    access = identity.access("default")
    assert (identity.name, identity.roles) == ("cms", {"junior"})
    allowed = {(x, y) for x in Right for y in ("user-a", "a-user-a") if access.has(x, y)}
    assert allowed == {("read", "user-a"), ("write", "user-a")}
    again = CliRunner().invoke(app, ["token", "create", "cms", *options])
    assert "has a token 'cms' already" in str(again.exception)


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"a": token(grant("read"))}, "needs `sha256` or `secret`"),
        ({"a": READER | {"secret": "short"}}, "16 to 512"),
        ({"a": READER | {"sha256": SECRET}}, "64 hexadecimal digits"),
        ({"a": READER | {"sha256": digest_of("").hex()}}, "empty text"),
        ({"a": READER | token(grant("reed"))}, "reed"),
        ({"a": READER | token(grant("read", workspace=["live"]))}, "workspace"),
        ({"a": READER | token(grant("events", workspaces=["live"]))}, "whole repository"),
        ({"a b": READER}, "A name has"),
        ({"a": READER, "b": READER}, "same secret as 'a'"),
    ],
)
def test_a_faulty_entry_is_refused_without_quoting_its_secret(file, entries, message):
    with pytest.raises(errors.ConfigurationError, match=message) as refusal:
        Tokens(write(file, **entries), ["default"])
    assert SECRET not in str(refusal.value)


@pytest.mark.parametrize(
    "text",
    [
        f"tokens:\n  a:\n    secret: {SECRET}: x\n",
        f"tokens:\n  a:\n    secret: *{SECRET}\n",
        f"tokens:\n  a:\n    secret: {SECRET}\n    secret: {SECRET}x\n",
        f"tokens:\n  a: {SECRET}\n",
        f"{SECRET}\n",
    ],
)
def test_a_malformed_file_is_refused_without_quoting_it(file, text):
    file.write_text(text)
    with pytest.raises(errors.ConfigurationError, match=r"tokens\.yaml") as refusal:
        Tokens(file, ["default"])
    assert SECRET not in str(refusal.value)


def test_a_secret_can_be_replaced_without_a_gap_and_a_faulty_file_changes_nothing(file):
    tokens, successor = Tokens(write(file, a=READER), ["default"]), SECRET.upper()
    write(file, a=READER | {"sha256": digest_of(successor).hex()})
    tokens.refresh()
    for spoil in (lambda: file.write_text("tokens: ["), file.unlink):
        spoil()
        tokens.refresh()
        assert [tokens.identify(f"Bearer {x}").name for x in (SECRET, successor)] == ["a", "a"]
    write(file, a=READER | {"secret": successor})
    tokens.refresh()
    with pytest.raises(errors.Unauthenticated):
        tokens.identify(f"Bearer {SECRET}")


# These only check the settings, and open no socket.


@pytest.mark.parametrize("address", ["0.0.0.0:0", "[::]:0", ":0", "0:0"])
def test_beyond_loopback_a_service_needs_tokens_or_leave_to_do_without(address, file):
    with pytest.raises(errors.ConfigurationError, match="--allow-anonymous"):
        Listening(address)
    assert not Listening(address, allow_anonymous=True).summary()["tokens"]
    assert Listening(address, Tokens(write(file), [])).summary()["tokens"]


@pytest.mark.parametrize("address", ["127.0.0.1:0", "[::1]:0", "localhost:0", "unix:socket"])
def test_on_loopback_it_needs_neither(address):
    assert Listening(address).summary() == {"tokens": False, "tls": "off"}
