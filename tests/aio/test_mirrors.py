"""`AsyncClient` has all that `Client` has, and its types say so."""

import ast
import inspect
import re

import pytest

from tests.manual import ROOT
from treering import Client
from treering.aio import AsyncClient
from treering.aio.mirror import MIRRORS, blocking


def public(thing):
    return {name for name in dir(thing) if name[0] != "_"}


def stubbed(mirror):
    stub = ROOT / f"{mirror.__module__.replace('.', '/')}.pyi"
    (found,) = [
        x for x in ast.parse(stub.read_text()).body if getattr(x, "name", "") == mirror.__name__
    ]
    return {each.name: each for each in found.body if hasattr(each, "name")}


@pytest.mark.parametrize("mirror", MIRRORS.values(), ids=lambda each: each.__name__)
def test_each_method_is_there_with_its_arguments_and_types(mirror):
    stub = stubbed(mirror)
    assert public(mirror._of) <= public(mirror) == {name for name in stub if name[0] != "_"}
    for name, method in inspect.getmembers(mirror._of, inspect.isfunction):
        if name[0] != "_":
            own = getattr(mirror, name)
            names = {each.arg for each in ast.walk(stub[name].args) if isinstance(each, ast.arg)}
            assert names == {*inspect.signature(method).parameters}, f"{name}: run `make stubs`"
            assert inspect.iscoroutinefunction(own) == isinstance(stub[name], ast.AsyncFunctionDef)


def test_each_part_of_the_client_has_its_mirror():
    client = AsyncClient("127.0.0.1:1", "127.0.0.1:1")
    assert isinstance(blocking(client), Client)
    assert public(client) == public(blocking(client))
    for name in public(client):
        assert not type(getattr(client, name)).__module__.startswith("treering.client"), name


def test_the_clients_logic_waits_only_through_its_seam():
    blocks = re.compile(
        r"time\.sleep|threading\.(Thread|Timer|Condition|local)\b|Queue\(\)|\.result\(\)|\.future\("
    )
    files = (ROOT / "treering/client").glob("*.py")
    assert [each.name for each in files if blocks.search(each.read_text())] == ["waiting.py"]
