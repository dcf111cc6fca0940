"""Which files under `nodeTypes` are read, and as what. A Neos package has other YAML files too."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from treering._server.config.reading import Place
from treering._wire.yaml_files import read_yaml

_DECLARING_FOLDERS = ("Configuration", "NodeTypes")
_OTHER_CONFIGURATION = ("Caches", "Objects", "Policy", "Routes", "Views")
_CONTEXTS = ("Development", "Production", "Testing")


def node_type_documents(named: list[str] | str, place: Place) -> Iterator[tuple[str, Any]]:
    for file in place.files(named, ".yaml", ".yml", wanted=_may_declare):
        document = read_yaml(file)
        if _holds_settings(file, document):
            # Of all that a site can set, only Neos's own settings hold presets.
            neos = document.get("Neos")
            document = {"Neos": {"Neos": neos.get("Neos") if isinstance(neos, dict) else None}}
        yield str(file), document


def _may_declare(file: Path, folder: Path) -> bool:
    """For a file that was found in a named folder."""
    above = file.parents[: len(file.relative_to(folder).parts)]
    package = next(filter(_is_package, above), None)
    if package and file.relative_to(package).parts[0] not in _DECLARING_FOLDERS:
        return False
    if file.parent.name == "Configuration":
        return _kind(file) not in _OTHER_CONFIGURATION
    is_for_a_context = file.parent.name in _CONTEXTS and file.parent.parent.name == "Configuration"
    return not is_for_a_context or _kind(file) == "NodeTypes"


def _is_package(folder: Path) -> bool:
    return (folder / "composer.json").exists()


def _holds_settings(file: Path, document: Any) -> bool:
    return (
        isinstance(document, dict)
        and _kind(file) == "Settings"
        and (file.parent.name == "Configuration" or "Neos" in document)
    )


def _kind(file: Path) -> str:
    return file.name.partition(".")[0]
