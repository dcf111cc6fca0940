"""What is configured about a repository's content."""

from dataclasses import dataclass

from treering.model.dimensions import Dimensions
from treering.model.node_types import NodeTypes


@dataclass(frozen=True)
class ContentModel:
    repository: str
    node_types: NodeTypes
    dimensions: Dimensions
    # Nodes of this type are pages; what lies between a page and the next is its content.
    document_type: str = "Neos.Neos:Document"
