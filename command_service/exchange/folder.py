"""Reads the files that lie beside events.jsonl in Neos's export folder."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import msgspec

from command_service.exchange.registry import Registry
from treering import limits
from treering._wire.export_format import ASSETS_FOLDER, SITES_FILE, VARIANTS_FOLDER
from treering.errors import InvalidArgumentException, LimitExceeded, TreeringError
from treering.model.assets import Asset, AssetVariant
from treering.model.sites import Site
from treering.model.values import parse, storable

T = TypeVar("T", Asset, AssetVariant)


def read_files(files: Mapping[str, bytes], into: Registry) -> None:
    """By their paths in the folder, which only say what kind each is. They beat what is there."""
    assets: dict[str, Asset] = {}
    variants: dict[str, AssetVariant] = {}
    for path, data in files.items():
        try:
            if path == SITES_FILE:
                into.sites = parse(_without_blanks(_json(data)), tuple[Site, ...])
                require_distinct(into.sites)
            elif path.startswith(f"{ASSETS_FOLDER}/"):
                _add(assets, parse(_json(data), Asset))
            elif path.startswith(f"{VARIANTS_FOLDER}/"):
                _add(variants, parse(_json(data), AssetVariant))
            else:
                raise InvalidArgumentException("An export has no such file.")
        except TreeringError as error:
            raise error.at(path[: limits.NAME_LENGTH]) from None
    into.assets |= assets
    into.variants |= variants


def require_distinct(sites: Iterable[Site]) -> None:
    names: set[str] = set()
    owners: dict[str, str] = {}
    for site in sites:
        if (name := site.node_name) in names:
            raise InvalidArgumentException(f"Two sites have the `nodeName` {name!r}.")
        names.add(name)
        for domain in site.active_domains:
            if (owner := owners.setdefault(domain.hostname, name)) != name:
                raise InvalidArgumentException(
                    f"{domain.hostname} is active for both {owner!r} and {name!r}. Keep one."
                )


def _json(data: bytes) -> Any:
    try:
        return storable(msgspec.json.decode(data.decode("utf-8-sig")))
    except UnicodeError:
        raise InvalidArgumentException("This is not UTF-8; save the file so.") from None
    except msgspec.DecodeError as error:
        raise InvalidArgumentException(f"This is not JSON: {error}.") from None
    except RecursionError:
        raise LimitExceeded(f"A value may be nested {limits.VALUE_DEPTH} deep at most.") from None


def _without_blanks(part: Any) -> Any:
    """A field that was left blank, such as a domain's scheme, counts as absent."""
    if isinstance(part, dict):
        return {key: _without_blanks(x) for key, x in part.items() if x not in (None, "")}
    return list(map(_without_blanks, part)) if isinstance(part, list) else part


def _add(known: dict[str, T], record: T) -> None:
    if known.setdefault(record.identifier, record) != record:
        raise InvalidArgumentException(f"Another file describes {record.identifier!r} differently.")
