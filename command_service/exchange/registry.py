"""The sites, assets, variants and migrations that a repository knows, from the log's index."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from command_service.log.event_log import RECORDED_MIGRATIONS, EventLog, registry_key
from command_service.log.transaction import Transaction
from treering._server.graph.records import WorkspaceRecord
from treering._server.graph.traversal import chunks
from treering._wire.export_format import Note
from treering.errors import Conflict
from treering.model import events as e
from treering.model.assets import Asset, AssetVariant
from treering.model.migrations import MigrationRecord
from treering.model.sites import Site


@dataclass
class Registry:
    """As one root workspace sees it, or as an export brings it."""

    sites: tuple[Site, ...] = ()
    migrations: tuple[MigrationRecord, ...] = ()
    assets: dict[str, Asset] = field(default_factory=dict)
    variants: dict[str, AssetVariant] = field(default_factory=dict)

    @classmethod
    def of(cls, log: EventLog, workspace: WorkspaceRecord, position: int) -> Registry:
        registry = cls()
        key = registry_key(e.SitesWereImported(workspace_name=workspace.name, sites=()))
        # What lies before the workspace's creation was an earlier namesake's.
        sites = log.registered([key], after=workspace.stream, until=position).values()
        for event in (*sites, *log.registered_assets(position)):
            match event:
                case e.SitesWereImported():
                    registry.sites = event.sites
                case e.AssetWasRegistered(asset=asset):
                    registry.assets[asset.identifier] = asset
                case e.AssetVariantWasRegistered(variant=variant):
                    registry.variants[variant.identifier] = variant
        registry.migrations = tuple(
            each.record
            for at, each in log.registered_below(RECORDED_MIGRATIONS)
            if isinstance(each, e.MigrationWasRecorded)
            and each.stream == workspace.stream
            and at <= position
            and not each.is_undone
        )
        return registry

    def add(self, note: Note) -> None:
        self.sites = note.sites or self.sites
        self.migrations = note.migrations or self.migrations
        self.assets.update((each.identifier, each) for each in note.assets)
        self.variants.update((each.identifier, each) for each in note.variants)

    def asset_events(self, workspace_name: str) -> Iterator[e.RegistryEvent]:
        for asset in self.assets.values():
            yield e.AssetWasRegistered(workspace_name=workspace_name, asset=asset)
        for variant in self.variants.values():
            yield e.AssetVariantWasRegistered(workspace_name=workspace_name, variant=variant)


def register(
    transaction: Transaction, events: Iterable[e.RegistryEvent], metadata: e.Metadata
) -> None:
    """Appends those that say something new."""
    for chunk in chunks(events, 1_000, 1_000):
        keys = list(map(registry_key, chunk))
        known = transaction.log().registered(keys, after=0, until=transaction.position)
        for key, event in zip(keys, chunk, strict=True):
            if not _repeats(event, known.get(key)):
                transaction.append(event, metadata, None)
                known[key] = event


def register_variants(
    variants: Iterable[AssetVariant], author: str, transaction: Transaction
) -> list[Conflict]:
    """A client's request."""
    metadata = e.Metadata(initiating_user_id=author, initiating_timestamp=transaction.now)
    register(transaction, (e.AssetVariantWasRegistered(variant=x) for x in variants), metadata)
    return []


def _repeats(event: e.RegistryEvent, known: e.RegistryEvent | None) -> bool:
    match event, known:
        case e.AssetWasRegistered(asset=new), e.AssetWasRegistered(asset=old):
            return new == old
        case e.AssetVariantWasRegistered(variant=given), e.AssetVariantWasRegistered(variant=kept):
            # Naming only the two ids again must not lose what is known about the crop.
            original = kept.original_asset_identifier
            bare = AssetVariant(identifier=kept.identifier, original_asset_identifier=original)
            return given in (kept, bare)
    return False
