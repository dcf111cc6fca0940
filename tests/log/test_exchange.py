"""Import and export."""

import io
import json

import pytest

from tests import site as s
from tests.random_commands import RandomEditor
from tests.site import DE, EN, FR, MODEL, POINTS, ids
from treering import commands, errors
from treering.v1.event_service_pb2 import ImportEventsRequest


def line(type_, id_=None, **payload):
    payload = {"contentStreamId": "old", "nodeAggregateId": id_, "unknown": 1} | payload
    return json.dumps({"identifier": None, "type": type_, "payload": payload, "metadata": []})


def created(id_, parent="root", **more):
    fields = {
        "nodeTypeName": "Undeclared",
        "originDimensionSpacePoint": EN,
        "coveredDimensionSpacePoints": [EN, DE],
        "initialPropertyValues": [],
        "nodeAggregateClassification": "regular",
    }
    return line(
        "NodeAggregateWithNodeWasCreated", id_, parentNodeAggregateId=parent, **fields | more
    )


def typed(value):
    return {"value": value, "type": "string"}


ROOT = line(
    "RootNodeAggregateWithNodeWasCreated",
    "root",
    nodeTypeName="Root",
    coveredDimensionSpacePoints=POINTS,
)
OLDER_FORMS = [
    ROOT,
    created("a", initialPropertyValues={"kept": typed("é"), "dropped": typed("x")}),
    created(
        "b",
        succeedingNodeAggregateId="a",
        nodeReferences=[{"referenceName": "first", "references": [{"target": "a"}]}],
    ),
    line("NodePeerVariantWasCreated", "a", sourceOrigin=EN, peerOrigin=FR, peerCoverage=[FR]),
    line(
        "NodePropertiesWereSet", "a", originDimensionSpacePoint=EN, propertyValues={"dropped": None}
    ),
    line(
        "NodeReferencesWereSet",
        sourceNodeAggregateId="a",
        affectedSourceOriginDimensionSpacePoints=[EN],
        referenceName="see",
        references={"b": {"targetNodeAggregateId": "b", "properties": {"note": typed("n")}}},
    ),
    line("NodeAggregateWasDisabled", "b", affectedDimensionSpacePoints=[EN, DE]),
    line("NodeAggregateWasEnabled", "b", affectedDimensionSpacePoints=[DE]),
    created("c"),
    line("NodeAggregateWasRemoved", "c", affectedCoveredDimensionSpacePoints=[EN, DE]),
]


def file_of(lines, separator="\n", start=""):
    return io.BytesIO((start + separator.join(lines)).encode(errors="surrogateescape"))


@pytest.fixture(scope="module")
def empty(shared):
    return shared()


@pytest.mark.slow
def test_an_export_imports_as_the_same_graph_and_exports_the_same_again(site, treering):
    editor = RandomEditor(site.client, seed=4, workspaces=False)
    for _ in range(60):
        editor.step()
    site.send(s.folder("odd", data={"empty": {}, "list": [], "value": 1.5}))
    exported = b"".join(site.client.export_events())
    other = treering(**MODEL)
    other.client.import_events(io.BytesIO(exported))

    def shape(client):
        return [
            (
                x.id,
                x.parent_id,
                x.origin,
                x.properties,
                x.references,
                x.tags,
                x.timestamps.original_created,
            )
            for p in POINTS
            for x in s.tree(client.graph, p)
        ]

    assert shape(other.client) == shape(site.client)
    assert b"".join(other.client.export_events()) == exported
    assert b'"initialPropertyValues":[]' in exported
    assert other.send(s.edit("odd", title="Rules see the import")).event_count == 1


@pytest.mark.parametrize(("separator", "start"), [("\n", ""), ("\r", ""), ("\r\n \r\n", "\ufeff")])
def test_older_forms_import_without_node_types(treering, separator, start):
    client = treering().client
    assert client.import_events(file_of(OLDER_FORMS, separator, start)).event_count == 10
    _, b, a = s.tree(client.graph)
    assert (a.id, a.properties, b.tags) == ("a", {"kept": "é"}, ("disabled",))
    assert [(x.name, x.target, x.properties) for x in a.references + b.references] == [
        ("see", "b", {"note": "n"}),
        ("first", "a", None),
    ]
    assert (ids(s.tree(client.graph, FR)), s.tree(client.graph, DE)[1].tags) == (["root", "a"], ())
    assert list(client.events())[4][0].affected_dimension_space_points == (EN, DE)
    with pytest.raises(errors.WorkspaceIsNotEmptyException):
        client.import_events(file_of(OLDER_FORMS))
    client.send(commands.CreateRootWorkspace(workspace_name="staging"))
    client.import_events(file_of(OLDER_FORMS), "staging")
    assert ids(s.tree(client.graph, ws="staging")) == ["root", "b", "a"]


@pytest.mark.parametrize(
    ("third", "words"),
    [
        (created("b")[:-20], "cut off"),
        ("[1]", "Expected `object`"),
        ('"\udce9"', "not UTF-8"),
        (" " + "x" * 13 * 2**20, "12 MiB"),
        (line("NodeAggregateWasMovd", "a"), "Did you mean 'NodeAggregateWasMoved'"),
        (line("ContentStreamWasForked"), "no node event"),
        (line("WorkspaceWasRemoved"), "no node event"),
        (created("B"), "nodeAggregateId"),
        (created("b", coveredDimensionSpacePoints=[{"language": 1}]), "Expected a point"),
        (created("b", initialPropertyValues={"p": typed("\0")}), "NUL"),
        (created("b", initialPropertyValues={"p": typed("\ud800")}), "JSON"),
        (created("b", initialPropertyValues={"p": typed(float("nan"))}), "JSON"),
        (created("b", initialPropertyValues={"p": typed("x" * 2**20)}), "1 MiB"),
        (created("a"), "exists already"),
        (created("b", nodeAggregateClassification="root"), "cannot be a root"),
        (created("b")[:-3] + '{"initiatingTimestamp": "0001-01-01T00:00:00+02:00"}}', "range"),
        (created("b", "gone"), "'gone' does not exist"),
        (
            line(
                "NodeAggregateWasMoved",
                "a",
                newParentNodeAggregateId="a",
                succeedingSiblingsForCoverage=[{"dimensionSpacePoint": EN}],
            ),
            "cannot move below",
        ),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_a_damaged_export_names_the_line_and_imports_nothing(empty, third, words):
    with pytest.raises(errors.TreeringError, match=f"^line 3: .*{words}"):
        empty.client.import_events(file_of([ROOT, created("a"), third, created("z")]))
    assert empty.client.head() == 0


def test_an_upload_that_breaks_off_between_lines_is_not_taken_for_a_whole_file(empty):
    messages = iter([ImportEventsRequest(data=f"{ROOT}\n".encode())])
    with pytest.raises(errors.InvalidArgumentException, match="`last`"):
        list(empty.client._writer.stream(empty.client._events.ImportEvents, messages))


@pytest.mark.slow
def test_a_large_import_that_fails_after_spilling_leaves_nothing(treering):
    site = treering()
    site.command_service.service.repositories[
        "default"
    ].writer.workbench.graph._cache_bytes = 200_000
    lines = [
        ROOT,
        *(created(f"n{n}", initialPropertyValues={"p": typed("x" * 30_000)}) for n in range(400)),
    ]
    with pytest.raises(errors.EventCannotBeApplied, match="line 402"):
        site.client.import_events(file_of([*lines, created("b", "gone")]))
    assert site.sql("SELECT count(*) FROM treering_default__log.events") == [(0,)]
    site.client.import_events(file_of(lines))
    assert len(site.client.subgraph(EN).find_child_nodes("root")) == 400
