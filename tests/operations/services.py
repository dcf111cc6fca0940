"""A service on fixed ports, with a port for its health check, as an orchestrator runs it."""

import socket

import grpc
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

from tests.service_process import PATIENCE, Replica
from treering._wire.channels import open_channel
from treering.testing import eventually


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class ServiceProcess(Replica):
    # Known before it starts.
    port = address = None

    def __init__(self, kind, folder, environment, *options):
        self.port, self.health_address = free_port(), f"127.0.0.1:{free_port()}"
        self.address = f"localhost:{self.port}"
        addresses = [f"--listen=127.0.0.1:{self.port}", f"--health-listen={self.health_address}"]
        log = folder / f"{kind}-{self.port}.log"
        super().__init__([kind, *addresses, *options], environment, log, cwd=folder)

    def wait_until_ready(self):
        eventually(lambda: self.process.poll() is not None or self.health() == "SERVING", PATIENCE)
        assert self.process.poll() is None, self.output

    def health(self, name=""):
        with open_channel(self.health_address) as channel:
            try:
                answer = HealthStub(channel).Check(HealthCheckRequest(service=name), timeout=10)
            except grpc.RpcError:
                return None
        return HealthCheckResponse.ServingStatus.Name(answer.status)
