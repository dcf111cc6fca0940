"""Presets: parts of declarations that Neos keeps in its settings, for `options.preset` to name."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from treering.errors import NodeConfigurationException
from treering.model.values import deep_merge, suggestion

_SETTING = ("Neos", "Neos", "nodeTypes", "presets")


def are_settings(name: str, value: Any) -> bool:
    """Whether a file's entry is the tree of Neos's settings, rather than a node type."""
    return name == "Neos" and isinstance(value, dict) and "Neos" in value


class Presets:
    def __init__(self) -> None:
        self._tree: dict[str, Any] = {}

    def read(self, settings: dict[str, Any]) -> None:
        self._tree = deep_merge(self._tree, _at(settings, _SETTING) or {})

    def applied(self, declaration: dict[str, Any]) -> dict[str, Any]:
        """With each property and child node merged over its preset."""
        return declaration | {
            section: {key: self._over_preset(section, key, each) for key, each in entries.items()}
            for section in ("properties", "childNodes")
            if isinstance(entries := declaration.get(section), dict)
        }

    def _over_preset(self, section: str, key: str, entry: Any) -> Any:
        name = (_at(entry, ("options",)) or {}).get("preset")
        if not name:
            return entry
        preset = _at(self._tree, (section, *str(name).split(".")))
        if preset is None:
            advice = suggestion(str(name), _paths(self._tree.get(section))) or (
                f" List the file that has {'.'.join(_SETTING)}.{section}.{name} under `nodeTypes`."
            )
            raise NodeConfigurationException(
                f"{section}.{key}.options.preset: There is no preset {name!r}.{advice}"
            )
        return deep_merge(preset, entry)


def _at(tree: Any, path: tuple[str, ...]) -> dict[str, Any] | None:
    for key in path:
        tree = tree.get(key) if isinstance(tree, dict) else None
    return tree if isinstance(tree, dict) else None


def _paths(tree: Any) -> Iterator[str]:
    for key, below in tree.items() if isinstance(tree, dict) else ():
        if isinstance(below, dict):
            yield key
            yield from (f"{key}.{each}" for each in _paths(below))
