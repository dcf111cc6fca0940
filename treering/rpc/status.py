"""Between Treering's errors and gRPC statuses."""

from __future__ import annotations

import re
from contextlib import suppress

import grpc
from google.protobuf.any_pb2 import Any as AnyMessage
from google.rpc import error_details_pb2, status_pb2
from grpc_status import rpc_status

from treering.errors import Conflict, LimitExceeded, ServiceUnavailable, TreeringError
from treering.model.identifiers import snake_case
from treering.model.values import printable
from treering.rpc.convert import from_message, to_message
from treering.secrecy import masked
from treering.v1.errors_pb2 import Refusal

DOMAIN = "treering"

# A status travels in trailers, which clients refuse above 8 KiB. The message is in there three
# times, once percent-encoded.
_MESSAGE_BYTES = 800
_REFUSAL_BYTES = 3_000
_TLS_FAILURE = re.compile(
    r"(?:SSL_ERROR|Tls handshake|Ssl handshake|Custom verif|Hostname Verif).*"
)


def to_refusal(error: TreeringError) -> Refusal:
    details = {_clip(key, 60): _clip(value, 100) for key, value in error.details.items()}
    message = _clip(error.message, _MESSAGE_BYTES)
    plain = {"error": error.name, "message": message, "details": details}
    return to_message(plain | {"conflicts": error.conflicts}, Refusal())


def from_refusal(refusal: Refusal) -> TreeringError:
    known = TreeringError.by_name.get(refusal.error, TreeringError)
    # Not through its constructor, which a user's own subclass may have changed.
    error = known.__new__(known)
    TreeringError.__init__(error, refusal.message, **refusal.details)
    error.name = refusal.error
    error.conflicts = tuple(from_message(each, Conflict) for each in refusal.conflicts)
    return error


def to_status(error: TreeringError) -> grpc.Status:
    refusal = to_refusal(error)
    del refusal.conflicts[50:]
    while refusal.conflicts and refusal.ByteSize() > _REFUSAL_BYTES:
        del refusal.conflicts[-1]
    if omitted := len(error.conflicts) - len(refusal.conflicts):
        refusal.details["omitted_conflicts"] = str(omitted)
    reason = snake_case(error.name).upper()
    info = error_details_pb2.ErrorInfo(reason=reason, domain=DOMAIN, metadata=refusal.details)
    details = [AnyMessage(), AnyMessage()]
    details[0].Pack(info)
    details[1].Pack(refusal)
    code = grpc.StatusCode[error.grpc_code].value[0]
    return rpc_status.to_status(
        status_pb2.Status(code=code, message=refusal.message, details=details)
    )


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
