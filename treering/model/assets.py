"""Assets are stored elsewhere. Content names them by id, as a value or in an `asset://` link."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, Literal

from treering import limits
from treering.errors import InvalidArgumentException
from treering.model.identifiers import Name
from treering.model.points import Point
from treering.model.record import Record

__all__ = ["Asset", "AssetUsage", "AssetVariant"]

_LINK = re.compile(r"asset://([\w-]+)", re.ASCII)


class Asset(Record, frozen=True, kw_only=True):
    """What Neos's export says about an asset, in the form of its `Assets/ID.json`."""

    identifier: Name
    type: Literal["IMAGE", "AUDIO", "DOCUMENT", "VIDEO"]
    title: str | None = ""
    copyright_notice: str | None = ""
    caption: str | None = ""
    asset_source_identifier: str | None = "neos"
    resource: dict[str, Any]


class AssetVariant(Record, frozen=True, kw_only=True):
    """An asset that is made from another, such as a cropped image. Its use is a use of both."""

    identifier: Name
    original_asset_identifier: Name
    # The rest is only kept for an export, as in Neos's `ImageVariants/ID.json`.
    name: str | None = ""
    width: int | None = 0
    height: int | None = 0
    preset_identifier: str | None = None
    preset_variant_name: str | None = None
    image_adjustments: tuple[dict[str, Any], ...] = ()

    def __post_init__(self) -> None:
        if self.identifier == self.original_asset_identifier:
            raise InvalidArgumentException(f"{self.identifier!r:.80} cannot be its own original.")


class AssetUsage(Record, frozen=True, kw_only=True):
    """One property of one node that holds or links to an asset, or to a variant of it."""

    asset_id: str
    node_aggregate_id: str
    workspace_name: str
    origin: Point
    property_name: str
    node_type_name: str
    # The workspace's base has the same usage.
    inherited: bool = False
    # The asset's variants that the property holds or links to.
    variant_ids: tuple[str, ...] = ()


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
