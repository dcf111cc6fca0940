"""What is configured about a repository's content."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from typing import Any

import msgspec

from treering.model.dimensions import Dimensions
from treering.model.node_type_declarations import build_node_types
from treering.model.node_types import NodeTypes
from treering.model.points import Point
from treering.model.property_types import PropertyTypes
from treering.model.record import Record
from treering.model.sorts import Sorts


class ModelSource(Record, frozen=True, kw_only=True):
    """Node types and dimensions, as they are written in YAML."""

    # The content of each file. Later ones are merged over earlier ones.
    node_types: list[Any] = msgspec.field(default_factory=list)
    property_types: dict[str, Any] = msgspec.field(default_factory=dict)
    dimensions: dict[str, Any] = msgspec.field(default_factory=dict)


def _no_prefix(site: str, point: Point, segment: str) -> bool:
    return False


@dataclass(frozen=True)
class ContentModel:
    repository: str
    node_types: NodeTypes
    dimensions: Dimensions
    # Nodes of this type are pages; what lies between a page and the next is its content.
    document_type: str = "Neos.Neos:Document"
    # Given a site's name, a point and a segment: whether a top-level page with that segment would
    # have no URL, because its path would be read as another point's.
    is_url_prefix: Callable[[str, Point, str], bool] = _no_prefix
    property_types: PropertyTypes = field(default_factory=PropertyTypes)
    source: ModelSource = field(default_factory=ModelSource)

    @cached_property
    def digest(self) -> str:
        return sha256(ascii(self.source).encode()).hexdigest()[:16]

    @cached_property
    def sorts(self) -> Sorts:
        return Sorts(self.node_types, self.document_type)

    @staticmethod
    def of(repository: str, source: ModelSource) -> ContentModel:
        property_types = PropertyTypes(source.property_types)
        documents = (("nodeTypes", each) for each in source.node_types)
        return ContentModel(
            repository,
            build_node_types(documents, property_types),
            Dimensions(source.dimensions),
            property_types=property_types,
            source=source,
        )
