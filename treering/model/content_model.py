"""What is configured about a repository's content."""

from collections.abc import Callable
from dataclasses import dataclass

from treering.model.dimensions import Dimensions
from treering.model.node_types import NodeTypes
from treering.model.points import Point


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
