"""The files of Neos's export folder, and what Treering adds to the lines of events.jsonl.

Neos refuses a line that is no event of its own, but passes over metadata. So all that its format
has no place for travels there, under one key, which an import takes out again.
"""

from __future__ import annotations

from typing import Annotated

from msgspec import Meta

from treering.model.assets import Asset, AssetVariant
from treering.model.migrations import MigrationRecord
from treering.model.record import Record
from treering.model.sites import Site

EVENTS_FILE = "events.jsonl"
SITES_FILE = "sites.json"
ASSETS_FOLDER = "Assets"
VARIANTS_FOLDER = "ImageVariants"

NOTE = "treering"


class Note(Record, frozen=True, kw_only=True, omit_defaults=True):
    # On the first line: how many the file has. An end mark would go with a lost end.
    events: int = 0
    sites: tuple[Site, ...] = ()
    migrations: tuple[MigrationRecord, ...] = ()
    assets: tuple[Asset, ...] = ()
    variants: tuple[AssetVariant, ...] = ()
    # Of `initiatingTimestamp`, which Neos reads only without one.
    microsecond: Annotated[int, Meta(ge=0, le=999_999)] = 0
    # The assets whose values in this event were written without a class.
    classless: tuple[str, ...] = ()
