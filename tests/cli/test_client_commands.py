"""The client commands, as separate processes against `treering dev`."""

import json
from importlib import metadata
from pathlib import Path

import pytest

from treering.testing import DevProcess
from treering.testing.process import free_port_pair

DEMO = Path(__file__).parents[2] / "examples/demo"
EN = {"language": "en"}


def edit(id_, ws="live", **values):
    fields = {
        "workspaceName": ws,
        "nodeAggregateId": id_,
        "originDimensionSpacePoint": EN,
        "propertyValues": values,
    }
    return json.dumps({"command": "SetNodeProperties", "fields": fields})


def json_lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.fixture(scope="module")
def dev(shared):
    with DevProcess(DEMO / "treering.yaml", database_url=shared.empty_database()) as dev:
        as_saved_on_windows = "\ufeff" + (DEMO / "site.jsonl").read_text().replace("\n", "\r\n\r\n")
        answers = json_lines(dev.run("send", "-", input=as_saved_on_windows))
        assert answers[-1] == {"ok": True, "position": 10, "events": 1}
        yield dev


@pytest.mark.slow
def test_send_names_the_line_of_each_refusal(dev):
    unknown_type = (
        (DEMO / "site.jsonl").read_text().splitlines()[1].replace("Harbour:Page", "Harbour:Pge")
    )
    lines = "\n".join(
        [
            unknown_type,
            "",
            '{"command": "SetNodeProp',
            edit("market").replace("nodeAgg", "nodeagg"),
            edit("market"),
        ]
    )
    done = dev.run("send", "--keep-going", "-", input=lines)
    *refusals, last = json_lines(done)
    assert (done.returncode, done.stderr, last["ok"]) == (1, "", True)
    assert [each["error"] for each in refusals] == [
        "NodeTypeNotFound",
        *["InvalidArgumentException"] * 2,
    ]
    for refusal, words in zip(
        refusals,
        [
            "line 1: The node type 'Harbour:Pge'",
            "line 3: Expected one JSON",
            "line 4: SetNodeProperties",
        ],
        strict=True,
    ):
        assert f"standard input, {words}" in refusal["message"]
    assert len(json_lines(dev.run("send", "-", input=lines))) == 1


@pytest.mark.slow
def test_tree_flushes_history_and_query_show_an_edit(dev):
    (before,) = json_lines(dev.run("tree", "--json", "--root", "ferries"))
    assert before["nodes"][0] == {
        "id": "ferries",
        "parent": "home",
        "name": "ferries",
        "type": "Harbour:Page",
        "classification": "regular",
        "origin": EN,
        "properties": {"title": "Ferries"},
        "tags": [],
        "inheritedTags": [],
        "references": {},
    }
    dev.run(
        "send",
        "-",
        "--author",
        "editor",
        input=edit("timetable", text="\x1b[2J\x9b[bold]Half-hourly"),
    )

    (flush,) = json_lines(dev.run("flushes", "--json", "--after", str(before["position"])))
    assert set(flush["tags"]) & set(before["cacheTags"])
    assert json_lines(
        dev.run("tree", "--json", "--root", "ferries", "--at", str(before["position"]))
    ) == [before | {"cacheTags": sorted([*before["cacheTags"], "Past_default"])}]
    for command in (["tree"], ["history", "timetable"]):
        assert r'"\u001b[2J\u009b[bold]Half-hourly"' in dev.run(*command).stdout
    assert [each["author"] for each in json_lines(dev.run("history", "timetable", "--json"))] == [
        "system",
        "editor",
    ]
    (found,) = json_lines(
        dev.run("query", "FindDescendantNodes", "home", "--where", "text $= 'hourly'")
    )
    assert [node["id"] for node in found["result"]] == ["timetable"]
    assert json_lines(dev.run("tree", "--json", "--root", "unknown"))[0]["nodes"] == []


@pytest.mark.slow
def test_a_query_orders_by_a_timestamp_and_prints_its_result_first(dev):
    def first(order):
        pages = ("FindChildNodes", "home", "--node-types", "Harbour:Page")
        (answer,) = json_lines(dev.run("query", *pages, "--order-by", order, "--limit", "1"))
        assert list(answer) == ["result", "position", "cacheTags"]
        return answer["result"][0]["id"]

    for page, title in (("market", "Fish market"), ("ferries", "Ferries")):
        dev.run("send", "-", input=edit(page, title=title)).check_returncode()
    assert (first("@lastModified"), first("-@lastModified")) == ("market", "ferries")


@pytest.mark.slow
def test_workspace_commands(dev):
    assert dev.run("workspace", "create", "draft").returncode == 0
    dev.run(
        "send",
        "-",
        "--author",
        "editor",
        input="\n".join(
            [edit("opening", "draft", text="Daily."), edit("welcome", "draft", text="Hello.")]
        ),
    )
    assert 'text: "Open on Saturdays." → "Daily."' in dev.run("workspace", "diff", "draft").stdout
    assert "--force" in dev.run("workspace", "delete", "draft").stderr
    idle = dev.run("workspace", "publish", "draft", "--node", "typo")
    assert idle.stdout == "Nothing was selected from draft, so nothing was published.\n"
    assert (idle.returncode, "no unpublished change of 'typo'" in idle.stderr) == (0, True)
    published = dev.run("workspace", "publish", "draft", "--page", "market")
    assert published.stdout.startswith("Published the selection from draft, at position ")

    fields = {
        "nodeAggregateId": "welcome",
        "coveredDimensionSpacePoint": EN,
        "nodeVariantSelectionStrategy": "allVariants",
    }
    dev.run("send", "-", input=json.dumps({"command": "RemoveNodeAggregate", "fields": fields}))
    assert dev.run("workspace", "list").stdout.splitlines()[1].split() == [
        "draft",
        "live",
        "OUTDATED",
        "yes",
    ]
    refused = dev.run("workspace", "rebase", "draft", "--dry-run")
    assert (refused.returncode, "SetNodeProperties on welcome by editor" in refused.stderr) == (
        1,
        True,
    )
    discarded = dev.run("workspace", "discard", "draft", "--node", "welcome")
    assert discarded.stdout.startswith("Discarded the selection from draft, at position ")
    assert dev.run("workspace", "delete", "draft").returncode == 0


@pytest.mark.slow
def test_export_import_replay_check_and_status(dev, tmp_path):
    exported = dev.run("export").stdout
    assert dev.run("export", "--output", tmp_path / "whole.jsonl").stdout == ""
    assert (tmp_path / "whole.jsonl").read_text() == exported
    dev.run("workspace", "create", "copy", "--root")
    (tmp_path / "cut.jsonl").write_text(exported[:-30])
    refused = dev.run("import", tmp_path / "cut.jsonl", "-w", "copy")
    assert refused.returncode == 1
    assert f"cut.jsonl: line {exported.count(chr(10))}: " in refused.stderr
    assert "cut off, or goes on in the next line. Nothing was imported." in refused.stderr
    assert dev.run("import", "-", "-w", "copy", input=exported).returncode == 0
    assert dev.run("replay", "contentGraph").returncode == 0
    assert dev.run("tree", "-w", "copy").stdout == dev.run("tree").stdout
    assert "Violations: 0" in dev.run("check").stdout
    status = dev.run("status")
    assert (status.returncode, status.stdout.splitlines()[2].split()[:2]) == (
        0,
        ["contentGraph", "ACTIVE"],
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["send", "missing.jsonl"], "missing.jsonl: No such file"),
        (["tree", "--point", "{en}"], "--point: '{en}' is not valid JSON"),
        (["tree", "--workspace", "nobody"], "'nobody' does not exist"),
        (["tree", "--at", "99999"], "--at: The log ends at position"),
        (["tree", "--at", "9" * 5000], "neither a position nor a time"),
        (["query", "FindChildNode", "home"], "Did you mean 'FindChildNodes'"),
        (["query", "FindChildNodes", "home", "--where", "a ="], "character 4"),
        (["query", "FindChildNodes", "home", "--order-by", "-titel"], "Did you mean 'title'"),
        (["query", "FindChildNodes", "home", "--order-by", "-@lastmodified"], "'@lastModified'?"),
        (["tree", "--point", "de"], 'A point looks like {"language": "en"}'),
        (["replay", "contentgraph"], "there are: contentGraph"),
    ],
)
def test_a_mistake_gets_one_line_without_a_traceback(dev, arguments, words):
    done = dev.run(*arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert words in done.stderr


def test_it_tells_its_version(dev):
    assert dev.run("--version").stdout == f"{metadata.version('treering')}\n"


@pytest.mark.parametrize("arguments", [["send", "-"], ["tree"], ["import", "-"], ["status"]])
def test_a_service_that_is_not_running_is_named(dev, monkeypatch, arguments):
    address = f"127.0.0.1:{free_port_pair()}"
    for name in ("TREERING_COMMAND_ADDRESS", "TREERING_WORKER_ADDRESS"):
        monkeypatch.setitem(dev.environment, name, address)
    done = dev.run(*arguments, input=edit("home"))
    assert done.returncode == 1
    assert done.stderr.endswith(f"at {address} cannot be reached. Is it running?\n")


def test_an_option_on_a_line_is_obeyed_or_refused_but_never_overlooked(dev):
    head, line = dev.client.head(), json.loads(edit("home", title="Not for real"))
    lines = (json.dumps(line | each) for each in ({"dryRun": True, "note": 1}, {"dryrun": True}))
    tried, refused = json_lines(dev.run("send", "-", input="\n".join(lines)))
    assert (tried["ok"], "Did you mean 'dryRun'" in refused["message"]) == (True, True)
    assert dev.client.head() == head
