"""What the answer to a GET tells the caches on its way."""

from __future__ import annotations

import hashlib
import re
from dataclasses import dataclass
from typing import Any

from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.descriptor_pb2 import MethodDescriptorProto

# Only a shared cache is purged, so a browser has to ask each time.
SHARED = "public, max-age=0, s-maxage=86400"
PRIVATE = "private, no-cache"

_OF_A_READ = re.compile(r"(Count|Explain|Find|Get|List|Retrieve)[A-Z]\w*|Read|ResolveUrl")


def is_read(method: MethodDescriptor | MethodDescriptorProto) -> bool:
    """By its name, since `buf breaking` lets no released RPC gain an `idempotency_level`."""
    streams = method.client_streaming or method.server_streaming
    return not streams and bool(_OF_A_READ.fullmatch(method.name))


@dataclass(frozen=True)
class Version:
    etag: str
    tags: tuple[str, ...]

    @classmethod
    def of(cls, response: Any, is_json: bool) -> Version:
        """Changes `response`. The ETag is weak: it omits the position, which any write moves."""
        tags = ()
        if "read" in response.DESCRIPTOR.fields_by_name:
            tags = tuple(response.read.cache_tags)
            response.read.position = response.read.stamp = 0
        content = response.SerializeToString(deterministic=True)
        digest = hashlib.blake2b(content, digest_size=16, person=b"json" * is_json).hexdigest()
        return cls(f'W/"{digest}"', tags)

    def is_among(self, if_none_match: str) -> bool:
        listed = {each.strip().removeprefix("W/") for each in if_none_match.split(",")}
        return not listed.isdisjoint(("*", self.etag.removeprefix("W/")))

    def headers(self, may_be_shared: bool) -> dict[str, str]:
        # No purge could ever reach an answer without tags.
        control = SHARED if may_be_shared and self.tags else PRIVATE
        keys = {"surrogate-key": " ".join(self.tags)} if self.tags else {}
        return {"etag": self.etag, "cache-control": control} | keys
