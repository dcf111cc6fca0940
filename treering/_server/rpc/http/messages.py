"""Messages and errors as they travel over HTTP."""

from __future__ import annotations

import asyncio
import zlib
from base64 import b64encode
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import grpc
import msgspec
from connectrpc.code import Code
from connectrpc.compression.gzip import GzipCompression
from connectrpc.errors import ConnectError, ErrorDetail
from google.protobuf import descriptor_pool, json_format, message_factory
from google.protobuf.message import DecodeError, Message
from google.rpc import status_pb2
from protobuf import wkt

from treering import limits
from treering._wire.status import to_status
from treering.errors import InvalidArgumentException, LimitExceeded, TreeringError

T = TypeVar("T")

# JSON is converted in Python. More than this would hold up the event loop for milliseconds.
_SMALL_BYTES = 16 * 1024


@dataclass(frozen=True)
class Received:
    """A request that has yet to be parsed. Its answer gets the same encoding."""

    is_json: bool
    data: bytes

    async def as_binary(self, kind: type[Message]) -> bytes:
        if not self.is_json:
            return self.data
        binary = await _aside_if_large(_from_json, self.data, kind)
        require_within_limit(len(binary))
        return binary

    async def answer(self, binary: bytes, kind: type[Message]) -> bytes:
        return await _aside_if_large(_to_json, binary, kind) if self.is_json else binary


@dataclass(frozen=True)
class PassingCodec:
    """Leaves the work to the endpoint, which first sees who is calling and can use a thread."""

    encoding: str

    def name(self) -> str:
        return self.encoding

    def decode(self, data: bytes | bytearray, message_class: type[Any]) -> Any:
        return Received(self.encoding == "json", bytes(data))

    def encode(self, message: bytes) -> bytes:
        return message


async def _aside_if_large(
    convert: Callable[[bytes, type[Message]], bytes], data: bytes, kind: type[Message]
) -> bytes:
    if len(data) <= _SMALL_BYTES:
        return convert(data, kind)
    return await asyncio.to_thread(convert, data, kind)


def _from_json(data: bytes, kind: type[Message]) -> bytes:
    """An unknown field is refused: a misspelt `workspaceName` would mean `live`."""
    try:
        text = data.decode("utf-8-sig").strip() or "{}"
        if not text.startswith("{"):
            raise ValueError("It must be a JSON object.")
        return json_format.Parse(text, kind()).SerializeToString()
    except (json_format.Error, ValueError, TypeError, OverflowError, RecursionError) as error:
        raise _malformed(kind, error) from None


def _to_json(binary: bytes, kind: type[Message]) -> bytes:
    return msgspec.json.encode(json_format.MessageToDict(kind.FromString(binary)))


def deserialized(deserialize: Callable[[bytes], T], binary: bytes, kind: type[Message]) -> T:
    try:
        return deserialize(binary)
    except DecodeError as error:
        raise _malformed(kind, error) from None


def _malformed(kind: type[Message], error: Exception) -> TreeringError:
    cause = " ".join(str(error)[:1_000].split())
    return InvalidArgumentException(f"This is no {kind.__name__}: {cause}")


class _TooLarge(LimitExceeded):
    # As gRPC itself refuses it.
    grpc_code = "RESOURCE_EXHAUSTED"

    def __init__(self) -> None:
        most = limits.REQUEST_BYTES // limits.MIB
        super().__init__(f"A request may have {most} MiB at most, both as sent and unpacked.")
        self.name = LimitExceeded.__name__


def require_within_limit(size: int) -> None:
    if size > limits.REQUEST_BYTES:
        raise _TooLarge


class Gzip(GzipCompression):
    def decompress(
        self, data: bytes | bytearray | memoryview, read_max_bytes: int | None = None
    ) -> bytes:
        """One member only. The inherited method takes quadratic time for many."""
        unpacker = zlib.decompressobj(wbits=zlib.MAX_WBITS | 16)
        try:
            unpacked = unpacker.decompress(data, limits.REQUEST_BYTES + 1)
            require_within_limit(len(unpacked))
            if not unpacker.eof or unpacker.unused_data:
                raise zlib.error("It must be one whole member.")
        except zlib.error as error:
            raise refusal(InvalidArgumentException(f"This is not valid gzip: {error}")) from None
        except LimitExceeded as error:
            raise refusal(error) from None
        return unpacked


def refusal(error: TreeringError) -> ConnectError:
    status = to_status(error)
    return connect_error(status.code, status.details, status.trailing_metadata)


def connect_error(code: grpc.StatusCode, message: str, trailers: Any) -> ConnectError:
    """From the parts of a gRPC status."""
    status = status_pb2.Status.FromString(dict(trailers).get("grpc-status-details-bin", b""))
    details = [_Detail(wkt.Any(type_url=x.type_url, value=x.value)) for x in status.details]
    name = "CANCELED" if code is grpc.StatusCode.CANCELLED else code.name
    return ConnectError(Code[name], message, details)


def as_json(error: TreeringError, code: str) -> bytes:
    """For a refusal that comes before `connectrpc` has the request."""
    refused = refusal(error)
    details = [
        {
            "type": each.type_name,
            "value": b64encode(each.message_bytes).decode().rstrip("="),
            "debug": _readable(each),
        }
        for each in refused.details
    ]
    return msgspec.json.encode({"code": code, "message": refused.message, "details": details})


def _readable(detail: ErrorDetail) -> dict[str, Any]:
    descriptor = descriptor_pool.Default().FindMessageTypeByName(detail.type_name)
    message = message_factory.GetMessageClass(descriptor).FromString(detail.message_bytes)
    return json_format.MessageToDict(message)


class _Detail(ErrorDetail):
    def value(self, *_: Any) -> Any:
        """It is sent as `debug`, beside the bytes, for callers that have no protobuf library."""
        return wkt.Struct.from_python(_readable(self))
