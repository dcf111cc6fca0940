"""Each rule's error. Where a command breaks two rules, the earlier check must win."""

import pytest

from tests import site as s
from tests.site import DE, EN, FR, MODEL, NODE_TYPES, ROOT
from treering import Point, commands, errors

NOWHERE = Point(language="xx")
MORE_TYPES = {
    "Site:OtherRoot": {"superTypes": {"Neos.ContentRepository:Root": True}},
    "Odd:Money": {"properties": {"price": {"type": "Money"}}},
    "Odd:Default": {"properties": {"count": {"type": "integer", "defaultValue": "many"}}},
    "Odd:Date": {"properties": {"day": {"type": "DateTime", "defaultValue": "someday"}}},
    "Odd:LostChild": {"childNodes": {"x": {"type": "Lost"}}},
    "Odd:RootChild": {"childNodes": {"x": {"type": "Site:Root"}}},
    "Odd:Picky": {"references": {"related": {"constraints": {"nodeTypes": {"Site:Text": True}}}}},
}


@pytest.fixture(scope="module")
def client(shared):
    client = shared(**MODEL | {"node_types": NODE_TYPES | MORE_TYPES}).client
    client.send(
        ROOT,
        s.page("a", name="a"),
        s.page("b", name="b"),
        s.page("a1", "a", name="b"),
        s.folder("f"),
        s.folder("f-main", "f", name="main"),
        s.text("t", "a"),
        s.page("french", at=FR),
        s.page("both"),
        s.vary("both", FR),
        s.create("picky", "root", "Odd:Picky"),
    )
    return client


def root(id_, node_type):
    return commands.CreateRootNodeAggregateWithNode(node_aggregate_id=id_, node_type_name=node_type)


REFUSALS = [
    (s.page("new", "gone", ws="nobody"), "WorkspaceDoesNotExist"),
    (root("root", "Lost"), "NodeAggregateCurrentlyExists"),
    (root("new", "Lost"), "NodeTypeNotFound"),
    (root("new", "Site:Document"), "NodeTypeIsAbstract"),
    (root("new", "Site:Page"), "NodeTypeIsNotOfTypeRoot"),
    (root("new", "Site:Root"), "RootNodeAggregateTypeIsAlreadyOccupied"),
    (commands.UpdateRootNodeAggregateDimensions(node_aggregate_id="a"), "NodeAggregateIsNotRoot"),
    (s.create("new", "root", "Lost", at=NOWHERE), "NodeTypeNotFound"),
    (s.page("new", at=NOWHERE, colour="red"), "PropertyCannotBeSet undeclared"),
    (s.page("new", at=NOWHERE, rank="1"), "PropertyCannotBeSet wrong_type"),
    (s.create("new", "root", "Site:Document", at=NOWHERE), "DimensionSpacePointNotFound"),
    (s.create("new", "gone", "Site:Document"), "NodeTypeIsAbstract"),
    (s.create("new", "gone", "Site:OtherRoot"), "NodeTypeIsOfTypeRoot"),
    (s.create("new", "gone", "Odd:LostChild"), "NodeTypeNotFound"),
    (s.create("new", "gone", "Odd:RootChild"), "NodeTypeIsOfTypeRoot"),
    (s.page("a", "gone"), "NodeAggregateCurrentlyDoesNotExist"),
    (s.create("a", "b", "Site:Text"), "NodeConstraintException parent"),
    (s.page("a", "b-main"), "NodeConstraintException grandparent"),
    (s.page("a", before="gone"), "NodeAggregateCurrentlyExists"),
    (s.page("new", "french", before="gone"), "NodeAggregateCurrentlyDoesNotExist"),
    (s.page("new", "french", name="main"), "NodeAggregateDoesCurrentlyNotCoverDimensionSpacePoint"),
    (s.page("new", name="A", at=FR), "NodeNameIsAlreadyCovered"),
    (s.page("new", "a", name="main"), "NodeNameIsAlreadyCovered"),
    (s.create("new", "root", "Odd:Money", price=1), "PropertyTypeIsInvalid"),
    (s.create("new", "root", "Odd:Default"), "InvalidArgumentException default"),
    (s.create("new", "root", "Odd:Date"), "InvalidArgumentException date_default"),
    (s.vary("root", NOWHERE), "NodeAggregateIsRoot"),
    (s.vary("a-main", NOWHERE), "DimensionSpacePointNotFound"),
    (s.vary("a-main", FR, source=DE), "NodeAggregateIsTethered"),
    (s.vary("a", EN, source=DE), "DimensionSpacePointIsNotYetOccupied"),
    (s.vary("both", FR), "DimensionSpacePointIsAlreadyOccupied"),
    (s.vary("a1", FR), "NodeAggregateDoesCurrentlyNotCoverDimensionSpacePoint"),
    (s.edit("gone", at=NOWHERE), "DimensionSpacePointNotFound"),
    (s.edit("root", colour="red"), "NodeAggregateIsRoot"),
    (s.edit("a", at=DE, colour=None), "PropertyCannotBeSet undeclared"),
    (s.edit("a", at=DE, title="x"), "DimensionSpacePointIsNotYetOccupied"),
    (s.refer("root", "a"), "NodeAggregateIsRoot"),
    (s.refer("a", "b", "b", colour="red"), "ReferenceCannotBeSet undeclared_property"),
    (s.refer("a", "b", "b", note=1), "ReferenceCannotBeSet wrong_property_type"),
    (s.refer("a", "b", "b", at=DE), "InvalidArgumentException duplicate_target"),
    (s.refer("a", "b", at=DE, name="lost"), "DimensionSpacePointIsNotYetOccupied"),
    (s.refer("a", "gone", name="lost"), "ReferenceCannotBeSet undeclared"),
    (s.refer("t", "gone", "b", name="link"), "ReferenceCannotBeSet max_items"),
    (s.refer("a", "gone"), "NodeAggregateCurrentlyDoesNotExist"),
    (s.refer("a", "root"), "NodeAggregateIsRoot"),
    (s.refer("picky", "french"), "NodeAggregateDoesCurrentlyNotCoverDimensionSpacePoint"),
    (s.refer("picky", "a"), "ReferenceCannotBeSet node_type"),
    (s.disable("gone", at=NOWHERE), "DimensionSpacePointNotFound"),
    (s.untag("french", tag="x"), "NodeAggregateDoesCurrentlyNotCoverDimensionSpacePoint"),
    (s.remove("gone", at=NOWHERE), "NodeAggregateCurrentlyDoesNotExist"),
    (s.remove("a-main", at=FR), "TetheredNodeAggregateCannotBeRemoved"),
    (s.remove("a", at=FR), "NodeAggregateDoesCurrentlyNotCoverDimensionSpacePoint"),
    (s.remove("a", removal_attachment_point="gone"), "NodeAggregateCurrentlyDoesNotExist"),
    (s.move("root", "a"), "NodeAggregateIsRoot"),
    (s.move("a-main", "b", at=FR), "NodeAggregateIsTethered"),
    (s.move("t", "b"), "NodeConstraintException parent"),
    (s.move("a1", "root"), "NodeNameIsAlreadyCovered"),
    (s.move("a", "root"), "NodeNameIsAlreadyCovered"),
    (s.move("both", "a"), "NodeAggregateDoesCurrentlyNotCoverDimensionSpacePointSet"),
    (s.move("a", "a1"), "NodeAggregateIsDescendant"),
    (s.move("f", "f"), "NodeAggregateIsDescendant"),
    (s.move("f", "a", before="b"), "NodeAggregateIsNoChild"),
    (s.move("f", after="a1", before="gone"), "NodeAggregateIsNoSibling"),
    (s.rename("root", "x"), "NodeAggregateIsRoot"),
    (s.rename("a-main", "x"), "NodeAggregateIsTethered"),
    (s.rename("a", "a"), "NodeNameIsAlreadyCovered"),
    (s.retype("gone", "Lost"), "NodeTypeNotFound"),
    (s.retype("a-main", "Site:Root"), "NodeAggregateIsTethered"),
    (s.retype("a", "Site:OtherRoot"), "NodeTypeIsOfTypeRoot"),
    (s.retype("a", "Site:Document"), "NodeTypeIsAbstract"),
    (s.retype("f", "Site:Page"), "NodeAggregateIsUntethered"),
    (s.retype("a1", "Site:Text"), "NodeConstraintException parent"),
    (s.retype("a", "Site:Text", strategy="happypath"), "NodeConstraintException parent"),
    (s.copy("french", "gone"), "NodeAggregateDoesCurrentlyNotCoverDimensionSpacePoint"),
    (s.copy("root", "gone", at=NOWHERE), "DimensionSpacePointNotFound"),
    (s.copy("root", "gone"), "NodeTypeIsOfTypeRoot"),
    (s.copy("t", "b"), "NodeConstraintException parent"),
    (s.copy("a", "b", ids={"t": "b"}), "NodeAggregateCurrentlyExists"),
    (s.copy("a", "b", ids={"t": "twin", "a1": "twin"}), "NodeAggregateCurrentlyExists"),
    (s.copy("a", "french"), "NodeAggregateDoesCurrentlyNotCoverDimensionSpacePoint"),
    (s.copy("a", "root", name="b"), "NodeNameIsAlreadyCovered"),
    (commands.MoveDimensionSpacePoint(source=EN, target=FR), "DimensionSpacePointAlreadyExists"),
    (commands.MoveDimensionSpacePoint(source=EN, target=NOWHERE), "DimensionSpacePointNotFound"),
]


@pytest.mark.parametrize(
    ("command", "expected"), REFUSALS, ids=[f"{type(c).__name__}-{e}" for c, e in REFUSALS]
)
def test_a_command_is_refused_and_changes_nothing(client, command, expected):
    name, _, reason = expected.partition(" ")
    head = client.head()
    with pytest.raises(getattr(errors, name)) as refusal:
        client.send(command)
    assert refusal.value.details.get("reason", "") == reason
    assert client.head() == head


def nested(depth):
    return [nested(depth - 1)] if depth else "core"


@pytest.mark.parametrize(
    ("command", "error", "words"),
    [
        (s.page("Capital"), errors.InvalidArgumentException, "nodeAggregateId"),
        (s.page("line\n"), errors.InvalidArgumentException, "nodeAggregateId"),
        (s.page("new", name="a b"), errors.InvalidArgumentException, "nodeName"),
        (s.edit("a", title="a\0b"), errors.InvalidArgumentException, "NUL"),
        (s.edit("a", title="\ud800"), errors.InvalidArgumentException, "surrogate"),
        (s.edit("a", data=[float("nan")]), errors.InvalidArgumentException, "nan"),
        (s.edit("a", rank=2**53), errors.LimitExceeded, "2\\^53"),
        (s.edit("a", data=nested(21)), errors.LimitExceeded, "20 deep"),
        (s.edit("a", data=nested(200)), errors.LimitExceeded, "20 deep"),
        (s.edit("a", title="x" * 2**20), errors.LimitExceeded, "1 MiB"),
        (s.edit("a", data=[0] * 100_000), errors.LimitExceeded, "1 MiB"),
        (s.edit("a", title="\1" * 400_000), errors.LimitExceeded, "3 MiB"),
        (s.edit("a", title="x" * 2**22), errors.LimitExceeded, "4 MiB"),
        (s.refer("a", "b", note="x" * 2**20), errors.LimitExceeded, "references.*1 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_could_not_be_kept_is_refused_at_the_door(client, command, error, words):
    with pytest.raises(error, match=words):
        client.send(command)


def test_limits_count_the_whole_node_and_the_whole_request(client):
    half = "x" * 600_000
    assert client.dry_run(s.edit("a", title=half, data=nested(20), rank=2**53 - 1)).event_count == 1
    assert (
        client.dry_run(s.edit("a", title=half), s.edit("a", title=None, slug=half)).event_count == 2
    )
    with pytest.raises(errors.LimitExceeded, match=r"Command 2: .*1 MiB"):
        client.send(s.edit("a", title=half), s.edit("a", slug=half))
    with pytest.raises(errors.LimitExceeded, match="1,000 commands"):
        client.send(*[s.edit("a")] * 1001)
