"""What a caller without a token may ask: what a visitor of the site sees, as it is now.

These rules come on top of those for a token with the same grants.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from treering._server.access.tokens import needs_token
from treering._wire.queries import QUERIES
from treering.model.queries import HIDDEN_TAGS, Subgraph

# By the names of their requests, so that this holds for the queries in a `Read` too.
_ALLOWED = {
    *(each.rpc.input_type.name for each in QUERIES.values() if each.interface is Subgraph),
    "ListDimensionsRequest",
    "ListPointsRequest",
    "ResolveUrlRequest",
    "FindUrlRequest",
    "FindUrlsRequest",
    "ListUrlsRequest",
    "FindTranslationsRequest",
    "ReadRequest",
    "GetHeadRequest",
} - {"CountNodesRequest"}  # It counts hidden nodes too.


def require_for_visitors(request: Any) -> None:
    for each in (request, *_queries_in(request)):
        if (name := each.DESCRIPTOR.name) not in _ALLOWED:
            raise needs_token(name.removesuffix("Request"))
        if hasattr(each, "scope"):
            _check_scope(each.scope)


def _queries_in(request: Any) -> Iterator[Any]:
    for query in request.queries.values() if request.DESCRIPTOR.name == "ReadRequest" else ():
        if kind := query.WhichOneof("query"):
            yield getattr(query, kind)


def _check_scope(scope: Any) -> None:
    """A `Scope` or a `UrlScope`."""
    given = {field.name: value for field, value in scope.ListFields()}
    if given.keys() & {"at_position", "at_time"}:
        raise needs_token("Reading the past")
    excluded = given["visibility"].excluded_tags if "visibility" in given else HIDDEN_TAGS
    if "include_hidden" in given or not HIDDEN_TAGS.issubset(excluded):
        raise needs_token("Reading what is disabled or removed")
