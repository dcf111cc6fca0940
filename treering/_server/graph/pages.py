"""What counts as a page's content: all below it up to the next document or, if the repository has
no document type, all below its tethered children."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from treering._server.graph.records import NO_PARENT, Aggregate
from treering.model.content_model import ContentModel
from treering.model.points import Point

# An aggregate, if it is at the point.
Find = Callable[[str, Point], Aggregate | None]


def has_documents(model: ContentModel) -> bool:
    return model.document_type in model.node_types


def is_document(model: ContentModel, node_type_name: str) -> bool:
    return model.node_types.is_of_type(node_type_name, model.document_type)


def holders(model: ContentModel, id_: str, point: Point, find: Find) -> Iterator[str]:
    """The node itself, and those whose content it is, nearest first."""
    seen = set()
    yield id_
    # Places from different times may form a circle.
    while id_ not in seen and (aggregate := find(id_, point)):
        seen.add(id_)
        id_ = aggregate.placements[point].parent_id
        if id_ == NO_PARENT or is_document(model, aggregate.node_type_name):
            return
        if has_documents(model) or aggregate.is_tethered:
            yield id_


def page_of(model: ContentModel, id_: str, point: Point, find: Find) -> str:
    """As an editor would find it. A node that lies on no page is one by itself."""
    for each in holders(model, id_, point, find):
        if aggregate := find(each, point):
            if is_document(model, aggregate.node_type_name):
                return each
            if not (has_documents(model) or each == id_ or aggregate.is_tethered):
                return each
    return id_
