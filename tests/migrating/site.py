"""A site before and after a change of its model, and short ways to write migrations for it."""

import json
from copy import deepcopy
from itertools import count

from msgspec.structs import replace

from tests import site as s
from treering import commands, migrations

NEW_TYPES = deepcopy(s.NODE_TYPES)
NEW_TYPES["Site:Document"]["properties"] |= {"summary": {}, "first": {}, "last": {}}
NEW_TYPES["Site:Note"] = {"superTypes": {"Site:Document": True}}
# With both the old and the new, so that most tests need no deployment.
BOTH_TYPES = deepcopy(NEW_TYPES)
BOTH_TYPES["Site:Document"]["properties"] |= {"blurb": {}, "person": {}}
BOTH_TYPES["Site:Memo"] = {"superTypes": {"Site:Document": True}, "properties": {"memo": {}}}
MODEL = s.MODEL | {"node_types": BOTH_TYPES, "projections": {"urls": None}}

_numbers = count(1)


def part(type_, **settings):
    return {"type": type_, "settings": settings}


def step(*transformations, where=()):
    return {"filters": list(where), "transformations": list(transformations)}


def of_type(name, **settings):
    return part("NodeType", nodeType=name, **settings)


def at(*points, **settings):
    return part("DimensionSpacePoints", points=points, **settings)


def rename(old="blurb", new="summary"):
    return part("RenameProperty", **{"from": old, "to": new})


def wrap(name="title", form="[{current}]"):
    return part("ChangePropertyValue", property=name, newSerializedValue=form)


def write(folder, *steps, version=1, **keys):
    path = folder / f"Version{version}.yaml"
    path.write_text(json.dumps({"migration": steps, **keys}))
    return path


def split_name(node):
    if name := node.properties.get("person"):
        first, _, last = name.partition(" ")
        return {"person": None, "first": first, "last": last or None}
    return None


def deploy(sandbox, **model):
    sandbox.configure(**(MODEL | model))
    sandbox.restart_command_service()
    sandbox.restart_worker()


class Plot:
    """A root workspace of its own in a shared sandbox. In commands, `live` stands for it, and any
    other name for one of its drafts."""

    def __init__(self, sandbox, folder):
        self.client = sandbox.client
        self.folder = folder
        self.name = f"plot{next(_numbers)}"
        self._versions = count(1)
        self.send(commands.CreateRootWorkspace(workspace_name="live"), s.ROOT)

    def named(self, name):
        return self.name if name == "live" else f"{self.name}-{name}"

    def send(self, *given, **options):
        fields = ("workspace_name", "base_workspace_name")
        own = [
            replace(each, **{x: self.named(getattr(each, x)) for x in fields if hasattr(each, x)})
            for each in given
        ]
        return self.client.send(*own, **options)

    def migrate(self, *steps, **options):
        self.file = write(self.folder, *steps, version=next(self._versions))
        return self.again(**options)

    def again(self, ws="live", client=None, **options):
        options["functions"] = {"SplitName": split_name} | options.get("functions", {})
        (report,) = migrations.run(client or self.client, self.file, self.named(ws), **options)
        return report

    def reads(self):
        return self.client.reads(self.client.head())

    def node(self, id_, at=s.EN, ws="live"):
        return self.reads().subgraph(at, self.named(ws), ()).find_node_by_id(id_)

    def values(self, id_, at=s.EN, ws="live"):
        return self.node(id_, at, ws).properties

    def picture(self, ws="live", points=s.POINTS):
        reads = self.reads()
        return {
            (x.id, point.key): (
                x.parent_id,
                x.node_type_name,
                x.name,
                x.origin,
                x.properties,
                x.tags,
            )
            for point in points
            for x in s.tree(reads, point, self.named(ws))
        }

    def workspaces(self):
        found = self.reads().find_workspaces()
        return {x.name for x in found if self.name in x.name.split("-")}

    def writers(self, id_, name):
        """Who has set the property, with each value."""
        return [
            (envelope.author, values[name].value)
            for event, envelope in self.client.history(id_, self.name)
            for field in ("property_values", "initial_property_values")
            if name in (values := getattr(event, field, {}))
        ]
