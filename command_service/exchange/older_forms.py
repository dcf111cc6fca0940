"""Rewrites the event forms of other Neos 9 versions, and PHP's `[]` for an empty map."""

from __future__ import annotations

from typing import Any

from treering.model.identifiers import DISABLED

Payload = dict[str, Any]

_RENAMED_TAG_EVENTS = {
    "NodeAggregateWasDisabled": "SubtreeWasTagged",
    "NodeAggregateWasEnabled": "SubtreeWasUntagged",
}
_SIBLINGS_FROM_COVERAGE = {
    "specializationCoverage": "specializationSiblings",
    "generalizationCoverage": "variantSucceedingSiblings",
    "peerCoverage": "peerSucceedingSiblings",
}


def in_current_form(type_name: str, payload: Payload) -> tuple[str, Payload]:
    """What has the wrong shape is passed on, for the parser to name."""
    # A node that loses its name gets null for it.
    payload = {k: v for k, v in payload.items() if v is not None or k == "newNodeName"}
    if "sourceNodeAggregateId" in payload:
        payload.setdefault("nodeAggregateId", payload["sourceNodeAggregateId"])
    for old, new in _SIBLINGS_FROM_COVERAGE.items():
        if old in payload:
            payload.setdefault(new, _siblings(payload[old], None))
    match type_name:
        case _ if type_name in _RENAMED_TAG_EVENTS:
            return _RENAMED_TAG_EVENTS[type_name], payload | {"tag": DISABLED}
        case "NodeAggregateWithNodeWasCreated":
            if "coveredDimensionSpacePoints" in payload:
                points, sibling = (
                    payload["coveredDimensionSpacePoints"],
                    payload.get("succeedingNodeAggregateId"),
                )
                payload.setdefault("succeedingSiblingsForCoverage", _siblings(points, sibling))
            payload["initialPropertyValues"] = _values(payload.get("initialPropertyValues"))
            payload["nodeReferences"] = _groups(payload.get("nodeReferences", []))
        case "NodePropertiesWereSet":
            given = payload.get("propertyValues")
            payload["propertyValues"] = values = _values(given)
            if isinstance(given, dict) and isinstance(
                payload.setdefault("propertiesToUnset", []), list
            ):
                payload["propertiesToUnset"] += [name for name in given if name not in values]
            # If it stays empty, the importer fills in the node's coverage.
            payload.setdefault("affectedDimensionSpacePoints", [])
        case "NodeReferencesWereSet":
            is_single = "referenceName" in payload
            payload["references"] = _groups([payload] if is_single else payload.get("references"))
    return type_name, payload


def _siblings(points: Any, sibling_id: Any) -> Any:
    if not isinstance(points, list):
        return points
    return [{"dimensionSpacePoint": point, "nodeAggregateId": sibling_id} for point in points]


def _values(values: Any) -> Any:
    """A stored value is never null."""
    if not isinstance(values, dict):
        return values or {}
    return {
        name: typed
        for name, typed in values.items()
        if typed is not None and not (isinstance(typed, dict) and typed.get("value", "") is None)
    }


def _groups(groups: Any) -> Any:
    if isinstance(groups, dict):
        groups = [{"referenceName": name, "references": each} for name, each in groups.items()]
    if not isinstance(groups, list):
        return groups
    return [
        {
            "referenceName": each.get("referenceName"),
            "references": _references(each.get("references", [])),
        }
        if isinstance(each, dict)
        else each
        for each in groups
    ]


def _references(references: Any) -> Any:
    if isinstance(references, dict):
        references = list(references.values())
    if not isinstance(references, list):
        return references
    return [
        {
            "target": each.get("target", each.get("targetNodeAggregateId")),
            "properties": _values(each.get("properties")),
        }
        if isinstance(each, dict)
        else each
        for each in references
    ]
