"""Connections to a Treering service."""

import grpc

from treering.limits import MIB

DEFAULT_PORT = 7410
COMMAND_ADDRESS = f"127.0.0.1:{DEFAULT_PORT}"
WORKER_ADDRESS = f"127.0.0.1:{DEFAULT_PORT + 1}"

_OPTIONS = [
    # A page stays under 4 MiB, but one aggregate with many large variants may not.
    ("grpc.max_receive_message_length", 256 * MIB),
    # Notice a peer that is frozen or cut off, and come back soon after it does.
    ("grpc.keepalive_time_ms", 5_000),
    ("grpc.keepalive_timeout_ms", 10_000),
    ("grpc.http2.ping_timeout_ms", 10_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1_000),
    ("grpc.use_local_subchannel_pool", 1),
    # The services are each other's neighbours; a proxy for the web is not meant for them.
    ("grpc.enable_http_proxy", 0),
]


def open_channel(address: str) -> grpc.Channel:
    return grpc.insecure_channel(address, _OPTIONS)
