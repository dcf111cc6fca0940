"""A repository's node types and dimensions, from its settings."""

from __future__ import annotations

from typing import Any

from treering._server.config.node_type_files import node_type_documents
from treering._server.config.reading import Place
from treering._server.config.settings import RepositorySettings
from treering._wire.yaml_files import read_yaml
from treering.errors import ConfigurationError
from treering.model.content_model import ContentModel, ModelSource
from treering.model.dimensions import Dimensions
from treering.model.documents import NODE_TYPES as FLOW_NODE_TYPES
from treering.model.node_type_declarations import build_node_types
from treering.model.property_types import PropertyTypes


def read_model(name: str, settings: RepositorySettings, place: Place) -> ContentModel:
    try:
        property_types = PropertyTypes(settings.property_types)
    except ConfigurationError as error:
        raise error.at(str(place / "propertyTypes")) from None
    documents = list(node_type_documents(settings.node_types, place / "nodeTypes"))
    if settings.flows:
        documents.insert(0, ("flows", FLOW_NODE_TYPES))
    node_types = build_node_types(documents, property_types)
    declarations, dimensions = _dimensions(settings, place / "dimensions")
    source = ModelSource(
        node_types=[document for _, document in documents],
        property_types=settings.property_types,
        dimensions=declarations,
    )
    return ContentModel(
        name,
        node_types,
        dimensions,
        settings.document_type,
        property_types=property_types,
        source=source,
    )


def _dimensions(settings: RepositorySettings, place: Place) -> tuple[dict[str, Any], Dimensions]:
    declarations: Any = settings.dimensions
    if isinstance(declarations, str):
        place = Place(place.file.parent / declarations)
        declarations = place.read(read_yaml(place.file) or {}, dict[str, Any])
    try:
        return declarations, Dimensions(declarations)
    except ConfigurationError as error:
        raise error.at(str(place)) from None
