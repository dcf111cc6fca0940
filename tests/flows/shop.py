"""A small shop, and short ways to define and run flows for it."""

import json

from tests.site import DIMENSIONS
from treering import commands
from treering.flows import Query

CODE = "tests.flows.extensions"
ENTITY = {"superTypes": {"Treering:FlowDocument": True}}
NODE_TYPES = {
    "Shop:Root": {"superTypes": {"Neos.ContentRepository:Root": True}},
    "Shop:Folder": {},
    "Shop:Brand": ENTITY | {"properties": {"code": {}}},
    "Shop:Product": ENTITY
    | {
        "properties": {
            "sku": {},
            "title": {},
            "note": {},
            "price": {"type": "float"},
            "since": {"type": "DateTime"},
            "size": {"type": "array"},
            "brand": {"type": "reference"},
            "related": {"type": "references"},
        }
    },
    "Shop:Customer": ENTITY
    | {"properties": {"email": {}, "phone": {}, "city": {}, "tags": {"type": "array<string>"}}},
    "Shop:Store": ENTITY
    | {"properties": {"city": {}}, "childNodes": {"main": {"type": "Shop:Folder"}}},
}
ROOT = commands.CreateRootNodeAggregateWithNode(
    node_aggregate_id="shop", node_type_name="Shop:Root"
)


def flow(*steps, **keys):
    return {"steps": {str(n): each for n, each in enumerate(steps, start=1)}} | keys


def step(kind, name=None, **keys):
    return {"name": name or kind, "stepDefinitionType": kind} | keys


def ingest(**keys):
    usual = {"sourceFormat": "csv", "key": "id", "collections": ["Raw"], "outputURIPrefix": "/"}
    return step("ingestion", **(usual | keys))


def mapping(entity, properties, **keys):
    usual = {"sourceQuery": {"collections": ["Raw"]}, "parent": "shop", "properties": properties}
    return step("mapping", targetEntityType=entity, **(usual | keys))


def interceptor(name, when="beforeContentPersisted", **variables):
    return {"path": f"{CODE}:{name}", "when": when, "vars": variables}


def hook(name, before=False, timeout="30s", user="", **parameters):
    settings = {"runBefore": before, "timeout": timeout, "user": user, "parameters": parameters}
    return {"module": f"{CODE}:{name}"} | settings


def numbered(count):
    return "id,title\n" + "".join(f"{n},title-{n}\n" for n in range(1, count + 1))


def counts(job, index=0):
    response = job.step_responses[index]
    return response.total_items, response.successful_items, response.failed_items


def write_flows(folder, flows):
    (folder / "flows").mkdir()
    for name, definition in flows.items():
        (folder / "flows" / f"{name}.json").write_text(json.dumps({"name": name} | definition))
    return {"flows": str(folder / "flows"), "dimensions": DIMENSIONS}


class Shop:
    def __init__(self, sandbox, folder):
        self.sandbox = sandbox
        self.client = sandbox.client
        self.flows = sandbox.client.flows
        self._folder = folder

    def file(self, text, name="data.csv"):
        path = self._folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    def run(self, name, text=None, **options):
        return self.flows.run(name, [] if text is None else [self.file(text)], **options)

    def documents(self, database="staging", *collections):
        return {x.uri: x for x in self.flows.documents(database, Query(collections=collections))}

    def errors(self, job):
        return [str(each) for each in self.flows.errors(job.job_id)]

    def visible(self, workspace="live", language="en"):
        """The children of the root that a site would show, by URI."""
        subgraph = self.client.subgraph({"language": language}, workspace)
        return {x.properties.get("flowUri"): x for x in subgraph.find_child_nodes("shop")}
