"""Assets are stored elsewhere. Content names them by id, as a value or in an `asset://` link."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from treering import limits
from treering.model.points import Point
from treering.model.record import Record

__all__ = ["AssetUsage"]

_LINK = re.compile(r"asset://([\w-]+)", re.ASCII)


class AssetUsage(Record, frozen=True, kw_only=True):
    """One property of one node that holds or links to an asset."""

    asset_id: str
    node_aggregate_id: str
    workspace_name: str
    origin: Point
    property_name: str
    node_type_name: str
    # The workspace's base has the same usage.
    inherited: bool = False


def asset_ids(value: Any, holds_assets: bool) -> set[str]:
    """Those that a property value links to and, if its type holds assets, those that it holds."""
    return {id_ for id_ in _named(value, holds_assets) if 0 < len(id_) <= limits.NAME_LENGTH}


def _named(value: Any, holds_assets: bool) -> Iterator[str]:
    if isinstance(value, str):
        yield from _LINK.findall(value)
    elif isinstance(value, dict | list):
        if holds_assets and isinstance(value, dict) and isinstance(value.get("__identifier"), str):
            yield value["__identifier"]
        for each in value.values() if isinstance(value, dict) else value:
            yield from _named(each, holds_assets)
