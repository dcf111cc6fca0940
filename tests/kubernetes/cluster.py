"""A Kubernetes control plane on loopback. It has no nodes: see pods.py for what runs the pods."""

import json
import os
import secrets
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.operations.services import free_port
from treering.testing import eventually

ROOT = Path(__file__).parents[2]
PATIENCE_SECONDS = 180
_CONTROLLERS = "deployment,replicaset,statefulset,job,serviceaccount,disruption"


@contextmanager
def running(command, log, **options):
    with log.open("ab") as output:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, **options
        )
    try:
        yield process
    finally:
        process.kill()
        process.wait()


class Cluster:
    def __init__(self, folder):
        self._folder = folder
        self._kubeconfig = folder / "kubeconfig"
        options = [f"--kubeconfig={self._kubeconfig}", "--context=chosen", f"--cache-dir={folder}"]
        self._kubectl = ["kubectl", *options]
        self.kubectl_line = " ".join(self._kubectl)

    def __enter__(self):
        with ExitStack() as self._started:
            self._start_api_server(self._start_etcd())
            self._start(
                "kube-controller-manager",
                f"--kubeconfig={self._kubeconfig}",
                f"--controllers={_CONTROLLERS}",
                "--leader-elect=false",
                "--secure-port=0",
            )
            self._started = self._started.pop_all()
        return self

    def __exit__(self, *_):
        self._started.close()

    def kubectl(self, *arguments, input=None, check=True):
        done = subprocess.run(
            [*self._kubectl, *arguments], input=input, capture_output=True, text=True
        )
        assert not (check and done.returncode), done.stderr
        return done

    def get(self, namespace, *what):
        found = json.loads(self.kubectl("get", "-n", namespace, "-o", "json", *what).stdout)
        return found.get("items", found)

    def make(self, *arguments):
        """Runs a target of the Makefile, with kubectl pointed at this cluster."""
        return make(*arguments, f"KUBECTL={self.kubectl_line}")

    def _start(self, *command):
        log = self._folder / f"{command[0]}.log"
        return self._started.enter_context(running(command, log, cwd=self._folder))

    def _start_etcd(self):
        clients, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self._start(
            "etcd",
            f"--listen-client-urls={clients}",
            f"--advertise-client-urls={clients}",
            f"--listen-peer-urls={peers}",
            f"--initial-advertise-peer-urls={peers}",
            f"--initial-cluster=default={peers}",
        )
        return clients

    def _start_api_server(self, etcd_url):
        port, token = free_port(), secrets.token_hex()
        (self._folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
        subprocess.run(["openssl", "genrsa", "-out", "accounts.key"], cwd=self._folder, check=True)
        server = {"server": f"https://127.0.0.1:{port}", "certificate-authority": "apiserver.crt"}
        context = {"cluster": "local", "user": "admin"}
        kubeconfig = {
            "clusters": [{"name": "local", "cluster": server}],
            "users": [{"name": "admin", "user": {"token": token}}],
            "contexts": [{"name": name, "context": context} for name in ("current", "chosen")],
            "current-context": "current",
        }
        self._kubeconfig.write_text(json.dumps(kubeconfig))
        process = self._start(
            "kube-apiserver",
            f"--etcd-servers={etcd_url}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={port}",
            "--cert-dir=.",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-issuer=treering-tests",
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
            "--service-cluster-ip-range=10.96.0.0/24",
        )

        def is_ready():
            assert process.poll() is None, (self._folder / "kube-apiserver.log").read_text()
            return self.kubectl("get", "--raw=/readyz", check=False).returncode == 0

        eventually(is_ready, PATIENCE_SECONDS)


def make(*arguments):
    # Whatever an outer make was given, such as OVERLAY=, is not meant for this one.
    inherited = ("MAKEFLAGS", "OVERLAY", "IMAGE", "KUBECTL", "DOCKER")
    environment = {name: value for name, value in os.environ.items() if name not in inherited}
    return subprocess.run(
        ["make", "--no-print-directory", *arguments],
        cwd=ROOT,
        env=environment | {"KUBECONFIG": os.devnull},
        capture_output=True,
        text=True,
    )
