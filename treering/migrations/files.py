"""Reading migration files. A key that is not known is a mistake, never passed over."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from treering import errors
from treering._wire.yaml_files import read_yaml
from treering.errors import InvalidMigrationConfiguration
from treering.migrations.filters import FILTERS
from treering.migrations.functions import Loader
from treering.migrations.parts import Level, Part
from treering.migrations.transformations import TRANSFORMATIONS
from treering.model.values import alternatives, parse, storable

_SUFFIXES = (".yaml", ".yml")
# Where a Neos package keeps them.
_SUBFOLDERS = ("Migrations/ContentRepository", "ContentRepository")
_VERSION_LENGTH = 128


@dataclass(frozen=True)
class Step:
    filters: tuple[Part, ...]
    transformations: tuple[Part, ...]

    @property
    def level(self) -> Level:
        return self.transformations[0].level if self.transformations else Level.NODE


@dataclass(frozen=True)
class MigrationFile:
    path: Path
    version: str
    comments: str
    warnings: str
    entries: list[Any]

    @property
    def digest(self) -> str:
        """Comments and layout may change."""
        content = msgspec.json.encode(self.entries, order="sorted")
        return hashlib.blake2b(content, digest_size=16).hexdigest()

    def steps(self, loader: Loader) -> list[Step]:
        steps = []
        for number, entry in enumerate(self.entries, 1):
            with _at(f"{self.path}, step {number}"):
                steps.append(_step(entry, loader))
        return steps


def read_files(path: Path) -> list[MigrationFile]:
    """Of a folder, in the order of their versions."""
    if not path.is_dir():
        return [_read(path)]
    folder = next((path / each for each in _SUBFOLDERS if (path / each).is_dir()), path)
    names = (x for x in folder.iterdir() if x.suffix.lower() in _SUFFIXES and x.name[0] != ".")
    by_version: dict[str, MigrationFile] = {}
    for file in map(_read, sorted(names)):
        if (other := by_version.setdefault(file.version, file)) is not file:
            raise InvalidMigrationConfiguration(f"{other.path} and {file.path} have one version.")
    return [by_version[each] for each in sorted(by_version, key=_in_natural_order)]


def _in_natural_order(version: str) -> list[str | int]:
    parts = re.split("([0-9]+)", version)
    return [int(each) if index % 2 else each for index, each in enumerate(parts)]


def _read(path: Path) -> MigrationFile:
    try:
        document = read_yaml(path)
    except errors.ConfigurationError as error:
        raise InvalidMigrationConfiguration(error.message) from None
    with _at(str(path)):
        fields = _keys(storable(document), ("comments", "warnings", "migration"))
        if "migration" not in fields:
            raise InvalidMigrationConfiguration("It lacks the key `migration`, with its steps.")
        version = storable(re.sub("^[Vv]ersion(?=[0-9])", "", path.stem))
        if len(version) > _VERSION_LENGTH:
            raise InvalidMigrationConfiguration(
                f"Its name may have {_VERSION_LENGTH} characters at most."
            )
        comments, warnings = (_text(fields, key) for key in ("comments", "warnings"))
        return MigrationFile(path, version, comments, warnings, _list(fields, "migration"))


def _step(entry: Any, loader: Loader) -> Step:
    fields = _keys(entry, ("filters", "transformations"))
    filters, transformations = (
        tuple(_part(each, built_in, loader) for each in _list(fields, key))
        for key, built_in in (("filters", FILTERS), ("transformations", TRANSFORMATIONS))
    )
    step, filtered = Step(filters, transformations), {each.level for each in filters}
    if any(each.level is not step.level for each in transformations):
        problem = "Its transformations are of different levels; give each level a step of its own."
    elif Level.GLOBAL in filtered:
        problem = "A filter judges an aggregate or a node, and so cannot run once."
    elif step.level is Level.GLOBAL and filters:
        problem = "A transformation of the whole workspace takes no filter."
    elif step.level is Level.AGGREGATE and Level.NODE in filtered:
        problem = "A transformation of aggregates takes no filter of single nodes."
    else:
        return step
    raise errors.InvalidMigrationFilterSpecified(problem)


def _part(entry: Any, built_in: Mapping[str, type[Part]], loader: Loader) -> Part:
    fields = _keys(entry, ("type", "settings"))
    if not (name := _text(fields, "type")):
        raise InvalidMigrationConfiguration("A filter or transformation lacks its `type`.")
    if loader.knows(name):
        return loader.part(name, _keys(fields.get("settings"), None))
    if name not in built_in:
        raise errors.MigrationException(
            f"The type {name!r:.80} is not known here.{alternatives(name, built_in)} "
            "Name a function of your own as module:function."
        )
    with _at(name):
        known = built_in[name].__struct_encode_fields__
        return parse(_keys(fields.get("settings"), known), built_in[name])


def _keys(value: Any, known: Collection[str] | None) -> dict[str, Any]:
    if value is None or value == []:
        return {}
    if not isinstance(value, dict):
        raise InvalidMigrationConfiguration(f"Expected keys with values, but found {value!r:.80}.")
    for key in value:
        if known is not None and key not in known:
            raise InvalidMigrationConfiguration(
                f"The key {key!r:.80} is not known.{alternatives(key, known)}"
            )
    return value


def _list(fields: Mapping[str, Any], key: str) -> list[Any]:
    if (value := fields.get(key)) is None or value == {}:
        return []
    if not isinstance(value, list):
        raise InvalidMigrationConfiguration(f"`{key}` must be a list; begin each entry with `- `.")
    return value


def _text(fields: Mapping[str, Any], key: str) -> str:
    if isinstance(value := fields.get(key), dict | list):
        raise InvalidMigrationConfiguration(f"`{key}` must be a text; put it in quotes.")
    return "" if value is None else str(value).strip()


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except errors.InvalidArgumentException as error:
        raise InvalidMigrationConfiguration(error.message).at(place) from None
    except errors.TreeringError as error:
        error.at(place)
        raise
