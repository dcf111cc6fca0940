"""A small, made-up site as Neos exports it."""

import json

MEDIA = "Neos\\Media\\Domain\\Model\\"
EN = {"language": "en"}
NODE_TYPES = {
    "Neos.Neos:Sites": {"superTypes": {"Neos.ContentRepository:Root": True}},
    "Neos.Neos:Document": {
        "properties": {
            "uriPathSegment": {"type": "string"},
            "image": {"type": MEDIA + "ImageInterface"},
            "files": {"type": "array<Asset>"},
        }
    },
}
MODEL = {"node_types": NODE_TYPES, "dimensions": {"language": {"values": {"en": {}}}}}


def domain(hostname, **more):
    blank = {"scheme": None, "port": None, "active": True, "primary": False}
    return {"hostname": hostname} | blank | more


SITE = {
    "name": "Harbour",
    "nodeName": "harbour",
    "siteResourcesPackageKey": "Harbour.Site",
    "online": True,
    "domains": [
        domain("old.harbour.example", active=False),
        domain("harbour.example"),
        domain("www.harbour.example", primary=True),
    ],
}


def image(id_):
    return {
        "identifier": id_,
        "type": "IMAGE",
        "title": "Kai bei Nacht é",
        "copyrightNotice": "",
        "caption": "",
        "assetSourceIdentifier": "neos",
        "resource": {
            "filename": f"{id_}.jpg",
            "collectionName": "persistent",
            "mediaType": "image/jpeg",
            "sha1": "0" * 40,
        },
    }


VARIANT = {
    "identifier": "quay-wide",
    "originalAssetIdentifier": "quay",
    "name": "",
    "width": 160,
    "height": 90,
    "presetIdentifier": None,
    "presetVariantName": None,
    "imageAdjustments": [{"type": "CROP_IMAGE", "properties": {"x": 0, "y": 15}}],
}
FILES = {
    "sites.json": [SITE],
    "Assets/quay.json": image("quay"),
    "Assets/spare.json": image("spare"),
    "ImageVariants/quay-wide.json": VARIANT,
}


def _page(id_, parent, **values):
    return "NodeAggregateWithNodeWasCreated", {
        "nodeAggregateId": id_,
        "nodeTypeName": "Neos.Neos:Document",
        "nodeName": id_,
        "originDimensionSpacePoint": EN,
        "coveredDimensionSpacePoints": [EN],
        "parentNodeAggregateId": parent,
        "initialPropertyValues": {"uriPathSegment": {"value": id_, "type": "string"}} | values,
        "nodeAggregateClassification": "regular",
    }


_ROOT = {
    "nodeAggregateId": "sites",
    "nodeTypeName": "Neos.Neos:Sites",
    "coveredDimensionSpacePoints": [EN],
}
_CROPPED = {"__flow_object_type": MEDIA + "ImageVariant", "__identifier": "quay-wide"}
EVENTS = [
    ("RootNodeAggregateWithNodeWasCreated", _ROOT),
    _page("harbour", "sites"),
    _page("ferries", "harbour", image={"value": _CROPPED, "type": MEDIA + "ImageInterface"}),
]


def write_folder(folder, changes=()):
    """A change is a file's bytes or JSON value, or None to leave the file out."""
    lines = (json.dumps({"type": x, "payload": y, "metadata": []}) + "\n" for x, y in EVENTS)
    for name, content in (
        {"events.jsonl": "".join(lines).encode()} | FILES | dict(changes)
    ).items():
        if content is not None:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            is_bytes = isinstance(content, bytes)
            (folder / name).write_bytes(content if is_bytes else json.dumps(content).encode())
    return folder


def described(folder):
    """The JSON files of a folder, in the form of `FILES`."""
    paths = folder.rglob("*.json")
    return {x.relative_to(folder).as_posix(): json.loads(x.read_bytes()) for x in paths}
