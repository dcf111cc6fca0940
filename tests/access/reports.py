"""A site with reports, of which some are for the role `finance` alone. Their values say so."""

from tests import site as s
from tests.access.rpcs import grant, token
from tests.flows import shop as f
from tests.urls import site as u
from treering.model.values import deep_merge

FINANCE = {"finance": ["read"], "clerk": ["update"]}
NODE_TYPES = deep_merge(
    u.NODE_TYPES,
    {
        "Site:Report": {
            "superTypes": {"Site:Document": True, "Treering:FlowDocument": True},
            "properties": {"image": {"type": "Asset"}},
        },
        "Site:Leaf": {
            "superTypes": {"Site:Document": True},
            "constraints": {"nodeTypes": {"Site:Document": False}},
        },
    },
)
TOKENS = {
    role: token(grant("write", "publish", "subscribe"), roles=[role])
    for role in ("finance", "clerk")
} | {"auditor": token(grant("events"))}
FLOWS = {
    "load": f.flow(f.ingest(permissions="finance,read")),
    "reports": f.flow(f.mapping("Site:Report", {"title": "title"}, parent="home")),
    "raw": f.flow(f.ingest(sourceFormat="jsonl", targetDatabase="final")),
    "open": f.flow(f.ingest()),
    "peek": f.flow(f.ingest(interceptors=[{"path": f"{__name__}:peek", "when": "beforeMain"}])),
}


def peek(content, database, options):
    for each in content:
        found = database.get(options["uri"])
        each.value["found"] = found and found.instance


def settings(folder):
    return u.settings() | f.write_flows(folder, FLOWS) | {"node_types": NODE_TYPES}


def start(sandboxes, folder, **further):
    site = sandboxes(**settings(folder) | further, tokens=TOKENS)
    site.send(s.ROOT, u.HOME, u.page("news"), s.fork("draft"))
    return site


def report(id_, permissions=FINANCE, parent="home", **options):
    own = {"flowPermissions": permissions, "uriPathSegment": id_.upper()}
    return s.create(id_, parent, "Site:Report", name=id_, **own | options)


def restrict(id_, **options):
    return s.edit(id_, flowPermissions=FINANCE, **options)
