"""Between Treering's errors and gRPC statuses."""

from __future__ import annotations

import re
import string
from base64 import b64encode
from bisect import bisect
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from operator import sub
from urllib.parse import quote

import grpc
import msgspec
from google.protobuf.any_pb2 import Any as AnyMessage
from google.rpc import error_details_pb2, status_pb2
from grpc_status import rpc_status
from msgspec.structs import replace

from treering._wire.convert import from_message, to_message
from treering._wire.secrecy import masked
from treering.errors import (
    Conflict,
    LimitExceeded,
    Overwrite,
    PropertyViolation,
    ServiceUnavailable,
    TreeringError,
)
from treering.limits import MIB
from treering.model.identifiers import snake_case
from treering.model.values import printable
from treering.v1.errors_pb2 import Refusal

DOMAIN = "treering"

# A status travels in trailers, which clients refuse above 8 KiB. That leaves room for the names
# of the headers, and for those that a proxy adds.
_TRAILER_BYTES = 7_000
# These alone fit in any script, though the message is in there three times and the name twice.
_MESSAGE_BYTES, _NAME_BYTES = 800, 200
_CONFLICT_MESSAGE_BYTES = 400
_VALUE_BYTES, _ALL_VALUES_BYTES = 200, 2 * MIB
_MOST_LISTED, _MOST_DETAILS = 50, 500
_COUNTS = ("omitted_details", "omitted_conflicts", "omitted_violations")
# Programs act on these, so they are the last to be left out.
_FIRST_DETAILS = ("command", "reason", "node_aggregate_id")
_UNESCAPED = string.punctuation.replace("%", " ")
_TLS_FAILURE = re.compile(
    r"(?:SSL_ERROR|Tls handshake|Ssl handshake|Custom verif|Hostname Verif).*"
)


def to_refusal(error: TreeringError) -> Refusal:
    lists = {"conflicts": list(_within_room(error.conflicts)), "violations": error.violations}
    return to_message(_head(error) | {"details": _clipped(error.details)} | lists, Refusal())


def _within_room(conflicts: Iterable[Conflict]) -> Iterator[Conflict]:
    room = _ALL_VALUES_BYTES
    for each in conflicts:
        room -= len(msgspec.json.encode(each.overwrite)) if each.overwrite else 0
        yield each if room >= 0 else _shortened(each)


def _head(error: TreeringError) -> dict[str, object]:
    message = _clip(str(error.message), _MESSAGE_BYTES)
    return {"error": _clip(error.name, _NAME_BYTES), "message": message}


def _clipped(details: Mapping[str, str]) -> dict[str, str]:
    return {_clip(key, 60): _clip(str(value), 100) for key, value in details.items()}


def from_refusal(refusal: Refusal) -> TreeringError:
    known = TreeringError.by_name.get(refusal.error, TreeringError)
    # Not through its constructor, which a user's own subclass may have changed.
    error = known.__new__(known)
    TreeringError.__init__(error, refusal.message, **refusal.details)
    error.name = refusal.error
    error.conflicts = tuple(from_message(each, Conflict) for each in refusal.conflicts)
    error.violations = tuple(from_message(each, PropertyViolation) for each in refusal.violations)
    return error


def code_of(error: TreeringError) -> grpc.StatusCode:
    return grpc.StatusCode.__members__.get(error.grpc_code, grpc.StatusCode.INTERNAL)


def to_status(error: TreeringError) -> grpc.Status:
    """With as many details, conflicts and violations as fit. It counts the others."""
    code, head = code_of(error), _head(error)
    keys = [key for key in error.details if key not in _COUNTS]
    keys.sort(key=lambda key: key not in _FIRST_DETAILS)
    details = list(_clipped({key: error.details[key] for key in keys[:_MOST_DETAILS]}).items())
    conflicts = [_shortened(each) for each in error.conflicts[:_MOST_LISTED]]
    violations = error.violations[:_MOST_LISTED]
    totals = len(keys), len(error.conflicts), len(error.violations)

    def with_parts(count: int) -> status_pb2.Status:
        kept, room = dict(details[:count]), max(0, count - len(details))
        lists = {"conflicts": conflicts[:room], "violations": violations[:room]}
        shown = len(kept), *map(len, lists.values())
        for key, number in zip(_COUNTS, map(sub, totals, shown), strict=True):
            # An error that is passed on may have lost some already.
            earlier = error.details.get(key, "")[:12]
            if total := number + (int(earlier) if earlier.isdecimal() else 0):
                kept[key] = str(total)
        return _packed(code, to_message(head | {"details": kept} | lists, Refusal()))

    counts = range(1, len(details) + max(len(conflicts), len(violations)) + 1)
    fitting = bisect(counts, _TRAILER_BYTES, key=lambda count: _trailer_bytes(with_parts(count)))
    return rpc_status.to_status(with_parts(fitting))


def _shortened(conflict: Conflict) -> Conflict:
    """So that one long conflict does not take the room of all."""
    overwrite = conflict.overwrite and _with_short_values(conflict.overwrite)
    message = _clip(conflict.message, _CONFLICT_MESSAGE_BYTES)
    return replace(conflict, message=message, overwrite=overwrite)


def _with_short_values(overwrite: Overwrite) -> Overwrite:
    texts = [msgspec.json.encode(each) for each in (overwrite.value, overwrite.base_value)]
    if overwrite.is_shortened or max(map(len, texts)) <= _VALUE_BYTES:
        return overwrite
    value, base_value = (_clip(each.decode(), _VALUE_BYTES) for each in texts)
    return replace(overwrite, value=value, base_value=base_value, is_shortened=True)


def _packed(code: grpc.StatusCode, refusal: Refusal) -> status_pb2.Status:
    reason = snake_case(refusal.error).upper()
    info = error_details_pb2.ErrorInfo(reason=reason, domain=DOMAIN, metadata=refusal.details)
    details = [AnyMessage(), AnyMessage()]
    details[0].Pack(info)
    details[1].Pack(refusal)
    return status_pb2.Status(code=code.value[0], message=refusal.message, details=details)


def _trailer_bytes(status: status_pb2.Status) -> int:
    """The message travels percent-encoded, and the whole status again in base64."""
    return len(quote(status.message, safe=_UNESCAPED)) + len(b64encode(status.SerializeToString()))


def from_rpc_error(failure: grpc.RpcError, peer: str) -> TreeringError:
    """`peer` says who was called, as in "The worker at 127.0.0.1:7411"."""
    status = None
    # A call that is cancelled just as it fails has the trailers of one fate, the code of another.
    with suppress(ValueError):
        status = rpc_status.from_call(failure)  # type: ignore[arg-type]
    refusal = Refusal()
    if status and any(detail.Unpack(refusal) for detail in status.details):
        return from_refusal(refusal)
    match failure.code():
        case grpc.StatusCode.UNAVAILABLE | grpc.StatusCode.CANCELLED:
            return ServiceUnavailable(f"{peer} cannot be reached. {_hint(failure)}")
        case grpc.StatusCode.DEADLINE_EXCEEDED:
            return ServiceUnavailable(f"{peer} did not answer in time.")
        case grpc.StatusCode.RESOURCE_EXHAUSTED:
            return LimitExceeded(f"{peer} refused the size: {failure.details()}")
        case grpc.StatusCode.UNIMPLEMENTED:
            return TreeringError(f"{peer} does not offer this call. Is the address right?")
    return TreeringError(f"{peer} failed with {failure.code().name}: {failure.details()}")


def _hint(failure: grpc.RpcError) -> str:
    details = failure.details() or ""
    if found := _TLS_FAILURE.search(details):
        return f"TLS failed; check the certificates and TREERING_CA_FILE. {found[0]:.300}"
    if "refused" in details or "DNS" in details or failure.code() is grpc.StatusCode.CANCELLED:
        return "Is it running?"
    return "Is it running, and do both ends agree on TLS?"


def _clip(text: str, size: int) -> str:
    encoded = printable(masked(text)).encode()
    return (
        encoded.decode() if len(encoded) <= size else f"{encoded[:size].decode(errors='ignore')}…"
    )
