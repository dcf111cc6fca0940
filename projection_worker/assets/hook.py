"""The built-in hook that notes which aggregates have ever named which assets."""

from __future__ import annotations

from treering._server.postgres.statements import Statements, as_json
from treering.hooks import CatchUpContext, CatchUpHook
from treering.model import events
from treering.model.assets import asset_ids
from treering.model.cache_tags import asset_usage_tag

SQL = Statements(__package__, "mentions.sql")

_MOST_UNWRITTEN = 5_000


class AssetUsageHook(CatchUpHook):
    """A mention is only a candidate, which a query checks against the graph and the node types of
    the day. So forks, removals, variants, retyping and changed declarations leave nothing to do."""

    tables = SQL("tables").decode()

    def __init__(self, context: CatchUpContext) -> None:
        super().__init__(context)
        self._unwritten: set[tuple[str, str]] = set()

    def on_after_event(self, event: events.Event, envelope: events.Envelope) -> None:
        if isinstance(event, events.NodeAggregateWithNodeWasCreated):
            self._note(event.node_aggregate_id, event.initial_property_values)
        elif isinstance(event, events.NodePropertiesWereSet):
            self._note(event.node_aggregate_id, event.property_values)
        elif isinstance(event, events.WorkspaceWasCreated | events.RootWorkspaceWasCreated):
            self.context.flush(asset_usage_tag(self.context.repository))
        elif isinstance(event, events.AssetVariantWasRegistered):
            # A former original's reads carry the variant's tag; coarse reads, the one without id.
            ids = ("", event.variant.identifier, event.variant.original_asset_identifier)
            self.context.flush(*(asset_usage_tag(self.context.repository, id_) for id_ in ids))
        elif isinstance(event, events.ValuesWereErased) and event.nodes:
            ids_json = as_json([each.node_aggregate_id for each in event.nodes])
            self.context.connection.execute(SQL("forget"), [ids_json])
        if self._unwritten and (envelope.ends_request or len(self._unwritten) > _MOST_UNWRITTEN):
            self._write()

    def _note(self, aggregate_id: str, values: dict[str, events.PropertyValue]) -> None:
        for each in values.values():
            if not isinstance(each.value, str) or "asset://" in each.value:
                found = asset_ids(each.value, holds_assets=True)
                self._unwritten.update((asset_id, aggregate_id) for asset_id in found)

    def _write(self) -> None:
        self.context.connection.execute(SQL("add"), [as_json(self._unwritten)])
        repository = self.context.repository
        self.context.flush(*(asset_usage_tag(repository, id_) for id_, _ in self._unwritten))
        self._unwritten.clear()
