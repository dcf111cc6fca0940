"""Which of a job's differences a caller may be told. They quote the values of documents."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext, suppress

from command_service.flows.documents.stored import StoredDocuments
from treering._server.access.rights import Access, Right
from treering._server.postgres.connections import Connection
from treering.errors import WorkspaceDoesNotExist
from treering.flows import Difference
from treering.model.content_model import ContentModel


def readable(
    rows: Sequence[tuple[int, Difference]],
    connection: Connection,
    model: ContentModel,
    access: Access,
) -> Sequence[tuple[int, Difference]]:
    """By the token's rights and the documents' permissions of today."""
    if access.sees_everything:
        return rows
    found: set[tuple[str, str]] = set()
    for name in {each.workspace_name for _, each in rows}:
        if access.has(Right.READ, name):
            stored = StoredDocuments(lambda: nullcontext(connection), model, name, access.roles)
            with suppress(WorkspaceDoesNotExist):
                found.update((name, uri) for uri in stored.get_all({x.uri for _, x in rows}))
    return [(number, x) for number, x in rows if (x.workspace_name, x.uri) in found]
