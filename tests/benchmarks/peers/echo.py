"""The floor for any call: a gRPC server in a process of its own that returns what it is sent."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
from google.protobuf.wrappers_pb2 import StringValue

CLIENTS = 16


@contextmanager
def server():
    """Yields its address."""
    command = [sys.executable, "-m", __name__]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield f"127.0.0.1:{int(process.stdout.readline())}"


@contextmanager
def client(address, text):
    """Yields a function that makes one call, over a connection of its own."""
    with grpc.insecure_channel(address, [("grpc.use_local_subchannel_pool", 1)]) as channel:
        echo = channel.unary_unary(
            "/bench.Echo/Echo", StringValue.SerializeToString, StringValue.FromString
        )
        yield lambda round_: echo(StringValue(value=text), timeout=300)


def serve_until_input_ends():
    handler = grpc.unary_unary_rpc_method_handler(
        lambda request, call: request, StringValue.FromString, StringValue.SerializeToString
    )
    service = grpc.method_handlers_generic_handler("bench.Echo", {"Echo": handler})
    server = grpc.server(ThreadPoolExecutor(CLIENTS), [service])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(port, flush=True)
    sys.stdin.read()
    server.stop(0).wait()


if __name__ == "__main__":
    serve_until_input_ends()
