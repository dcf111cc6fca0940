"""Each service as a process of its own, started as an operator would."""

import os
import socket
import subprocess

import grpc
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

from treering.rpc.channels import open_channel
from treering.testing import eventually
from treering.testing.process import TREERING


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class ServiceProcess:
    def __init__(self, kind, folder, environment, *options):
        self.port, self.health_address = free_port(), f"127.0.0.1:{free_port()}"
        self.address = f"localhost:{self.port}"
        self.log = folder / f"{kind}-{self.port}.log"
        addresses = [f"--listen=127.0.0.1:{self.port}", f"--health-listen={self.health_address}"]
        self._command = [*TREERING, kind, *addresses, *options]
        self._folder = folder
        self._environment = os.environ | {key: str(value) for key, value in environment.items()}

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                self._command, cwd=self._folder, env=self._environment, stdout=log, stderr=log
            )

    def wait_until_ready(self):
        eventually(lambda: self.process.poll() is not None or self.health() == "SERVING", 90)
        assert self.process.poll() is None, self.log.read_text()

    def health(self, name=""):
        with open_channel(self.health_address) as channel:
            try:
                answer = HealthStub(channel).Check(HealthCheckRequest(service=name), timeout=10)
            except grpc.RpcError:
                return None
        return HealthCheckResponse.ServingStatus.Name(answer.status)

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log.read_text()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
