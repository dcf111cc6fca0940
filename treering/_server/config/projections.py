"""The key `projections` of a repository, merged over the built-in ones."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from treering._server.config.components import Component, read_components, read_hooks
from treering._server.config.reading import Place
from treering._server.config.routing import URL_PROJECTION, URLS
from treering._server.config.settings import (
    CONTENT_GRAPH,
    CatchUpHookSettings,
    ProjectionName,
    ProjectionSettings,
)
from treering.model.content_model import ContentModel
from treering.model.values import deep_merge, suggestion

# What every repository starts with. A preset and the repository's own keys are merged over it.
# Built-in code has no timeout: it ends, and on a large request it may rightly take minutes.
_BUILT_IN_PROJECTIONS: dict[str, Any] = {
    CONTENT_GRAPH: {
        "class": "projection_worker.content_graph.projection:ContentGraphProjection",
        "timeout": None,
        "catchUpHooks": {
            "contentCache": {
                "class": "projection_worker.flushes.content_cache:ContentCacheHook",
                "timeout": None,
                "onError": "halt",
            },
            "assetUsage": {
                "class": "projection_worker.assets.hook:AssetUsageHook",
                "timeout": None,
                "onError": "halt",
            },
            "contentEvents": {
                "class": "projection_worker.queue.content_events:ContentEventsHook",
                "timeout": None,
                "onError": "halt",
            },
        },
    },
}


@dataclass(frozen=True)
class ProjectionConfiguration:
    component: Component[ProjectionSettings]
    hooks: list[Component[CatchUpHookSettings]]


def read_projections(
    entries: dict[str, Any], model: ContentModel, place: Place
) -> dict[str, ProjectionConfiguration]:
    has_urls = model.document_type in model.node_types or URLS in entries
    built_in = _BUILT_IN_PROJECTIONS | ({URLS: URL_PROJECTION} if has_urls else {})
    components = read_components(_merged(built_in, entries), ProjectionSettings, place)
    projections = {}
    for each in components:
        each.place.read(each.name, ProjectionName)
        if not each.reference:
            hint = suggestion(each.name, built_in)
            raise each.place.error(f"This is no built-in projection, so it needs a `class`.{hint}")
        hooks_place = each.place / "catchUpHooks"
        hooks = read_hooks(each.settings.catch_up_hooks, CatchUpHookSettings, hooks_place)
        projections[each.name] = ProjectionConfiguration(each, hooks)
    if CONTENT_GRAPH not in projections:
        raise (place / CONTENT_GRAPH).error("This projection cannot be disabled.")
    return projections


def _merged(built_in: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """An empty `catchUpHooks` adds none. It must not switch off the built-in ones unnoticed."""

    def without_empty_hooks(entry: Any) -> Any:
        if not isinstance(entry, dict):
            return entry
        kept = {key: value for key, value in entry.items() if value or key != "catchUpHooks"}
        return kept or {"options": {}}

    return deep_merge(built_in, {name: without_empty_hooks(entry) for name, entry in own.items()})
