"""The OpenAPI description, which `scripts/generate-protos` writes beside the generated code."""

from __future__ import annotations

import asyncio
from collections.abc import Collection
from functools import cache
from importlib.resources import files

import msgspec

PATH = "/openapi.json"


async def of_paths(paths: Collection[str]) -> bytes:
    """Without the RPCs of the other service."""
    return await asyncio.to_thread(_of_paths, frozenset(paths))


@cache
def _of_paths(paths: frozenset[str]) -> bytes:
    whole = msgspec.json.decode(files("treering.v1").joinpath("openapi.json").read_bytes())
    own = {path: item for path, item in whole["paths"].items() if path in paths}
    services = {tag for item in own.values() for tag in item["post"]["tags"]}
    tags = [each for each in whole["tags"] if each["name"] in services]
    return msgspec.json.encode(whole | {"paths": own, "tags": tags})
