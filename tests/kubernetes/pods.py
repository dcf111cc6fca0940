"""Stands in for the kubelet: runs the API server's pods as processes, and probes them.

Arguments, environment and files are the pod's own. Only paths, the names of Services and ports are
mapped, onto a folder and loopback.
"""

import base64
import json
import os
import re
import time
import uuid
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from pathlib import Path

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from tests.kubernetes.cluster import PATIENCE_SECONDS, running
from tests.kubernetes.images import base_python, map_paths
from tests.kubernetes.postgres import Postgres
from tests.operations.services import free_port
from treering._wire.channels import open_channel
from treering.testing import eventually

_READY = {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}


class Node:
    def __init__(self, cluster, images, folder):
        self.cluster, self.images, self.folder = cluster, images, folder
        self.pods = {}
        self.started = ExitStack()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.started.close()

    def deploy(self, namespace, *variables):
        """`make image deploy`, during which the namespace's pods are started as they appear."""
        self.namespace = namespace
        self.images.make_image(*variables)
        with ThreadPoolExecutor() as pool:
            deploying = pool.submit(self.cluster.make, "deploy", "ROLLOUT_TIMEOUT=5m", *variables)
            while not wait([deploying], timeout=0.5).done:
                # Only once all is applied, for this node does not retry.
                if self.get("networkpolicies"):
                    for manifest in self.get("pods"):
                        self._pod(manifest)
        assert deploying.result().returncode == 0, deploying.result().stderr
        return deploying.result()

    def get(self, *what):
        return self.cluster.get(self.namespace, *what)

    def data(self, kind, name, optional=False):
        if optional and not self.get(kind, f"--field-selector=metadata.name={name}"):
            return {}
        data = self.get(kind, name)["data"]
        if kind == "secret":
            return {key: base64.b64decode(value).decode() for key, value in data.items()}
        return data

    def behind(self, service):
        """The pods that a Service selects. Any that is not running yet is started."""
        selector = ",".join(map("=".join, self.get("service", service)["spec"]["selector"].items()))
        manifests = eventually(lambda: self.get("pods", "-l", selector), PATIENCE_SECONDS)
        return [self._pod(each) for each in manifests]

    def addresses(self, service, port):
        ports = self.get("service", service)["spec"]["ports"]
        (target,) = (each["targetPort"] for each in ports if each["port"] == port)
        return [f"localhost:{pod.ports[target]}" for pod in self.behind(service)]

    def _pod(self, manifest):
        name = manifest["metadata"]["name"]
        if name not in self.pods:
            image = manifest["spec"]["containers"][0]["image"]
            kind = PostgresPod if image.startswith("postgres:") else ServicePod
            is_of_job = manifest["spec"]["restartPolicy"] == "Never"
            self.pods[name] = (JobPod if is_of_job else kind)(self, manifest)
            status = ["--subresource=status", "--patch", json.dumps(self.pods[name].status)]
            self.cluster.kubectl("patch", "pod", "-n", self.namespace, name, *status)
        return self.pods[name]


class Pod:
    status = _READY

    def __init__(self, node, manifest):
        self.node = node
        self.spec = manifest["spec"]
        (self.container,) = self.spec["containers"]
        self.folder = node.folder / manifest["metadata"]["name"]
        self.ports = {}
        self.start()

    def assign_port(self, declared, local):
        self.ports[declared["name"]] = self.ports[declared["containerPort"]] = local

    def environment(self):
        variables = {}
        for source in self.container.get("envFrom", []):
            if "configMapRef" in source:
                variables |= self.node.data("configmap", source["configMapRef"]["name"])
            else:
                variables |= self.node.data("secret", **source["secretRef"])
        for each in self.container["env"]:
            if "value" in each:
                variables[each["name"]] = each["value"]
            else:
                secret = each["valueFrom"]["secretKeyRef"]
                variables[each["name"]] = self.node.data("secret", secret["name"])[secret["key"]]
        return variables


class PostgresPod(Pod):
    def start(self):
        variables = self.environment()
        settings = (variables[f"POSTGRES_{each}"] for each in ("USER", "PASSWORD", "DB"))
        self.server = Postgres(self.folder, *settings)
        self.node.started.callback(self.server.stop)
        self.assign_port(*self.container["ports"], self.server.port)
        self.server.run(*self.container["readinessProbe"]["exec"]["command"])


class ServicePod(Pod):
    def start(self):
        self.image = self.node.images.tagged[self.container["image"]]
        self.log = self.folder.with_suffix(".log")
        self.identity = self._identity()
        self.update_volumes()
        for declared in self.container.get("ports", []):
            self.assign_port(declared, free_port())
        own = {name: self._mapped(value) for name, value in self.environment().items()}
        environment = self.image.local_environment(self._local) | own
        assert self._local("/tmp").is_relative_to(self.folder), "/tmp must be writable."
        environment["TMPDIR"] = str(self._local("/tmp"))
        command = [*self.image.entrypoint, *map(self._mapped, self.container["args"])]
        self.process = self.node.started.enter_context(
            running(command, self.log, cwd=self.image.local("."), env=environment, **self.identity)
        )
        self.wait_until_started()

    def wait_until_started(self):
        self.wait_until_it_passes("startupProbe")
        self.wait_until_it_passes("readinessProbe")

    def update_volumes(self):
        volumes = {each["name"]: each for each in self.spec["volumes"]}
        for mount in self.container["volumeMounts"]:
            self._mount(volumes[mount["name"]], self._local(mount["mountPath"]))

    def stop(self):
        """Returns the seconds from SIGTERM until a clean exit."""
        began = time.monotonic()
        self.process.terminate()
        status = self.process.wait(self.spec["terminationGracePeriodSeconds"])
        assert status == 0, self.log.read_text()
        return time.monotonic() - began

    def passes(self, probe_name):
        assert self.process.poll() is None, self.log.read_text()
        probe = self.container[probe_name]
        request = health_pb2.HealthCheckRequest(service=probe["grpc"]["service"])
        with open_channel(f"127.0.0.1:{self.ports[probe['grpc']['port']]}") as to:
            try:
                answer = health_pb2_grpc.HealthStub(to).Check(request, probe["timeoutSeconds"])
            except grpc.RpcError:
                return False
        return answer.status == answer.SERVING

    def wait_until_it_passes(self, probe_name):
        eventually(lambda: self.passes(probe_name), PATIENCE_SECONDS)

    def _identity(self):
        """Only root can become the pod's user, to whom the image is then read-only."""
        folders = base_python().resolve().parents
        if os.geteuid() != 0 or not all(each.stat().st_mode & 0o001 for each in folders):
            return {}
        context = self.spec["securityContext"]
        return {
            "user": context["runAsUser"],
            "group": context["runAsGroup"],
            "extra_groups": [context["fsGroup"]],
        }

    def _local(self, path):
        if any(Path(path).is_relative_to(x["mountPath"]) for x in self.container["volumeMounts"]):
            return self.folder / path.lstrip("/")
        return self.image.local(path)

    def _mapped(self, text):
        def address(match):
            host, port = match[1], int(match[2])
            if host == "0.0.0.0":
                # A Job has the services' variables, but none of their ports.
                return f"127.0.0.1:{self.ports[port] if self.ports else 0}"
            return match[0] if host == "127.0.0.1" else self.node.addresses(host, port)[0]

        if "://" not in text:
            text = map_paths(text, self._local)
        return re.sub(r"(?<![^=@])([\w.-]+):(\d+)(?![^/])", address, text)

    def _mount(self, volume, folder):
        """With the kubelet's layout: each file is a link into a hidden folder, which is swapped."""
        folder.mkdir(parents=True, exist_ok=True)
        if "emptyDir" in volume:
            folder.chmod(0o777)
            return
        if source := volume.get("secret"):
            files = self.node.data("secret", source["secretName"])
        else:
            source = volume["configMap"]
            files = self.node.data("configmap", source["name"])
        version = folder / f"..{uuid.uuid4()}"
        version.mkdir()
        for name, text in files.items():
            (version / name).write_text(text)
            (version / name).chmod(source["defaultMode"])
            if self.identity:
                os.chown(version / name, 0, self.spec["securityContext"]["fsGroup"])
            if not (folder / name).is_symlink():
                (folder / name).symlink_to(f"..data/{name}")
        (folder / "..next").symlink_to(version.name)
        (folder / "..next").replace(folder / "..data")


class JobPod(ServicePod):
    def wait_until_started(self):
        """Until it has ended, which is all that its Job asks about."""
        has_failed = self.process.wait(PATIENCE_SECONDS)
        self.status = {"status": {"phase": "Failed" if has_failed else "Succeeded"}}
