"""Neos's export folder, in and out, and exports that are not whole."""

import io
import itertools
import json
import os
import re

import pytest

from command_service.exchange import exporting
from command_service.exchange.importing import Import
from tests import site as s
from tests.log.export_folder import (
    EN,
    FILES,
    MEDIA,
    MODEL,
    SITE,
    VARIANT,
    described,
    domain,
    write_folder,
)
from treering import commands, errors
from treering.client import export_files
from treering.model.assets import AssetVariant
from treering.v1.event_service_pb2 import ExportEventsRequest

ADDED = [{"__identifier": "spare"}, {"__identifier": "../Map"}]
_numbers = itertools.count()


@pytest.fixture(scope="module")
def client(shared, tmp_path_factory):
    """Of an imported site that has been edited since, partly through a draft."""
    client = shared(**MODEL).client
    litter = {"Assets/._quay.json": b"\0", "Assets/Thumbs.db": b"\0", "Resources/00": b"\xff"}
    client.import_folder(write_folder(tmp_path_factory.mktemp("neos"), litter))
    client.send(s.fork("draft"), s.edit("ferries", uriPathSegment="boats", ws="draft"))
    client.send(s.edit("harbour", files=ADDED, ws="draft"))
    client.send(s.publish("draft"))
    client.send(s.edit("ferries", uriPathSegment="ships"))
    return client


@pytest.fixture(scope="module")
def exported(client):
    return b"".join(client.export_events())


def new_root(client):
    client.send(commands.CreateRootWorkspace(workspace_name=(name := f"root-{next(_numbers)}")))
    return name


@pytest.mark.slow
def test_what_was_imported_is_exported_again_through_one_file(
    client, treering, tmp_path, monkeypatch
):
    monkeypatch.setattr(exporting, "_ASSETS_ON_A_LINE", 1)
    other = treering(**MODEL).client
    client.export_file(tmp_path / "all.jsonl")
    with (tmp_path / "all.jsonl").open("rb") as file:
        other.import_events(file)
    other.export_folder(tmp_path / "out")

    assert described(tmp_path / "out") == FILES
    assert (tmp_path / "out/events.jsonl").read_bytes().count(b"\n") == 6
    assert other.assets.find_usages() == client.assets.find_usages(workspace_name="live")
    assert other.assets.is_used("quay")
    assert other.subgraph(EN).find_node_by_id("harbour").properties["files"] == ADDED
    with pytest.raises(errors.InvalidArgumentException, match="exists already"):
        other.export_folder(tmp_path / "out")

    other.register_variants(AssetVariant(identifier="../Map", original_asset_identifier="spare"))
    other.export_folder(tmp_path / "more")
    ((name, added),) = [x for x in described(tmp_path / "more").items() if x[0] not in FILES]
    assert (name.split("/")[0], added.keys()) == ("ImageVariants", VARIANT.keys())
    assert b'ImageVariant"}]' in (tmp_path / "more/events.jsonl").read_bytes()


def test_neos_can_read_the_lines(exported):
    lines = list(map(json.loads, exported.splitlines()))
    assert {tuple(x) for x in lines} == {("identifier", "type", "payload", "metadata")}
    assert [x["type"] for x in lines[3:]] == ["NodePropertiesWereSet"] * 3
    for each in lines[3:]:
        assert re.fullmatch(
            r"[\d-]{10}T[\d:]{8}[+-]\d\d:\d\d", each["metadata"]["initiatingTimestamp"]
        )
    files = lines[4]["payload"]["propertyValues"]["files"]
    assert files["type"] == f"array<{MEDIA}Asset>"
    assert [x["__flow_object_type"] for x in files["value"]] == [
        MEDIA + "Image",
        MEDIA + "Document",
    ]
    assert [n for n, x in enumerate(lines) if "beginsRequest" in x["metadata"]] == [3, 5]


def test_an_export_that_is_cut_anywhere_is_refused(client, exported):
    # Around each line's end and within each character, and a sample of the rest.
    delicate = {
        x.start() + step for x in re.finditer(b"[\n\x80-\xff]", exported) for step in (0, 1)
    }
    for length in (x for x in range(len(exported) - 1) if x in delicate or x % 11 == 0):
        with pytest.raises(errors.InvalidArgumentException, match=r"cut (off|short)|no events"):
            Import(io.BytesIO(exported[:length]), {}, "live", keeps_ids=True).check_files()
    name, head = new_root(client), client.head()
    with pytest.raises(errors.InvalidArgumentException, match="5 of its 6 events"):
        client.import_events(io.BytesIO(b"".join(exported.splitlines(True)[:-1])), name)
    assert client.head() == head
    # The sites are new to this workspace; the assets are known.
    assert client.import_events(io.BytesIO(exported[:-1]), name).event_count == 7


def test_an_export_can_be_asked_for_again_after_the_log_has_grown(client, tmp_path):
    name = new_root(client)
    client.import_folder(write_folder(tmp_path, {"sites.json": None}), name)
    (first,) = client._events.ExportEvents(ExportEventsRequest(workspace_name=name))
    client.send(s.edit("ferries", uriPathSegment="later", ws=name))
    again = ExportEventsRequest(workspace_name=name, position=first.position)
    assert list(client._events.ExportEvents(again)) == [first]
    assert b"harbour.example" not in first.data


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("events.jsonl", None, "has no events.jsonl"),
        ("events.jsonl", b"{}", "events.jsonl, line 1"),
        ("sites.json", b"[{", "sites.json: This is not JSON"),
        ("sites.json", "[]".encode("utf-16"), "sites.json: This is not UTF-8"),
        ("sites.json", [SITE, SITE], "Two sites"),
        ("sites.json", [SITE, SITE | {"nodeName": "b"}], "active for both"),
        ("sites.json", [SITE | {"domains": [domain("a/b")]}], "hostname"),
        ("Assets/big.json", b" " * (2**20 + 1), "1 MiB"),
        ("ImageVariants/x.json", {"identifier": "x"}, "x.json: .*originalAssetIdentifier"),
        ("ImageVariants/x.json", VARIANT | {"width": 1}, "describes 'quay-wide' differently"),
        ("ImageVariants/x.json", VARIANT | {"identifier": "quay"}, "x.json: .*own original"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_damaged_folder_names_the_file_and_imports_nothing(
    client, tmp_path, name, content, words
):
    workspace, head = new_root(client), client.head()
    with pytest.raises(errors.TreeringError, match=words):
        client.import_folder(write_folder(tmp_path, {name: content}), workspace)
    assert client.head() == head


def test_an_event_that_does_not_fit_takes_the_folders_variants_back(client, tmp_path):
    write_folder(tmp_path, {"ImageVariants/x.json": VARIANT | {"identifier": "x"}})
    (tmp_path / "events.jsonl").write_text((tmp_path / "events.jsonl").read_text() * 2)
    workspace, head = new_root(client), client.head()
    with pytest.raises(errors.EventCannotBeApplied, match="line 4"):
        client.import_folder(tmp_path, workspace)
    assert client.head() == head


@pytest.mark.parametrize(
    ("write", "name"),
    [
        (export_files.write_file, "old"),
        (export_files.write_file, "new"),
        (export_files.write_folder, "new"),
    ],
)
def test_an_export_that_breaks_off_leaves_all_as_it_was(tmp_path, write, name):
    def pieces():
        yield b"half"
        # As a killed process would leave it.
        assert [x.name for x in tmp_path.iterdir()] == ["old"]
        raise errors.ServiceUnavailable("Gone.")

    (tmp_path / "old").write_text("whole")
    with pytest.raises(errors.ServiceUnavailable):
        write(pieces(), tmp_path / name)
    assert {x.name: x.read_text() for x in tmp_path.iterdir()} == {"old": "whole"}


def test_an_export_keeps_its_files_mode_and_replaces_no_link_or_pipe(tmp_path, background):
    file, link, pipe = (tmp_path / each for each in ("file", "link", "pipe"))
    file.touch(0o600)
    link.symlink_to(file)
    export_files.write_file([b"a", b"b"], link)
    assert (file.read_text(), file.stat().st_mode & 0o777, link.is_symlink()) == ("ab", 0o600, True)
    os.mkfifo(pipe)
    read = background(pipe.read_text)
    export_files.write_file([b"c"], pipe)
    assert (read.result(), pipe.is_fifo()) == ("c", True)


def test_imported_domains_and_redirects_hold_in_a_copy_too(client, exported, treering):
    copy = treering(**MODEL).client
    copy.import_events(io.BytesIO(exported))
    for urls in (client.urls, copy.urls):
        url = "https://www.harbour.example/en/ships.html"
        assert urls.find_url("ferries", EN) == url
        for former in ("ferries", "boats"):
            assert urls.resolve_url(f"https://harbour.example/en/{former}.html").location == url
