"""What editors have set on a merged entity, and which of its sources it is about."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from command_service.flows.documents.last_source import LastSource, same
from command_service.flows.documents.nodes import values_of
from treering._server.graph.records import Aggregate
from treering.model import documents as n
from treering.model.node_types import NodeType
from treering.model.points import Point

# None stands for a value that editors have cleared.
Edits = dict[Point, dict[str, Any]]


def edits_of(merged: Aggregate, node_type: NodeType) -> Edits:
    """The oldest variant's first."""
    main, last = merged.nodes[merged.origins[-1]], _last_source(merged)
    if not main.properties.keys() >= {n.URI, n.ENVELOPE}:
        # An erasure has left it no document.
        return {}
    # A merge of 0.1 says only which properties it has set.
    unknown = () if last.by_step else main.properties[n.ENVELOPE]["headers"].get("mergedNames", ())

    def is_edit(point: Point, name: str, value: Any) -> bool:
        declared = node_type.properties.get(name)
        return not (
            last.givers(point, name, value)
            or (name in unknown and same(value, values_of(main).get(name)))
            or (declared and value is not None and same(value, declared.default))
        )

    edits: Edits = {}
    for point in reversed(merged.origins):
        values = dict.fromkeys(last.names_at(point)) | values_of(merged.nodes[point])
        if own := {name: value for name, value in values.items() if is_edit(point, name, value)}:
            edits[point] = own
    return edits


def shared_out(
    merged: Aggregate, sources: Sequence[Aggregate], node_type: NodeType
) -> dict[str, Edits]:
    """By id. An edit goes to the sources whose value it has replaced, or else to the first.
    It never goes to one that more people may read than the merged entity."""
    last = _last_source(merged)
    allowed = [each.id for each in sources if _readers(each) == _readers(merged)]
    shares: dict[str, Edits] = defaultdict(lambda: defaultdict(dict))
    for point, values in edits_of(merged, node_type).items():
        offers = {x.id: values_of(x.nodes.get(point) or x.nodes[x.origins[-1]]) for x in sources}
        for name, value in values.items():
            owners = [
                id_
                for id_, offer in offers.items()
                if name in offer and last.givers(point, name, offer[name])
            ]
            for id_ in owners or allowed[:1]:
                if id_ in allowed:
                    shares[id_][point][name] = value
    return shares


def _last_source(entity: Aggregate) -> LastSource:
    stored = entity.nodes[entity.origins[-1]].properties
    return LastSource(stored.get(n.URI, ""), stored.get(n.METADATA, {}))


def _readers(entity: Aggregate) -> set[str] | None:
    """None if it is not restricted."""
    permissions = entity.nodes[entity.origins[-1]].properties.get(n.PERMISSIONS)
    return {role for role, may in permissions.items() if "read" in may} if permissions else None
