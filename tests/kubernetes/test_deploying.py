"""`make image deploy` for each overlay, after which its pods are used as clients would use them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.access.certificates import Authority
from tests.http.calling import Port
from tests.kubernetes.cluster import PATIENCE_SECONDS
from tests.kubernetes.postgres import Postgres
from tests.telemetry.collectors import HttpCollector
from tests.telemetry.scraping import Scrape
from tests.test_manual import snippets
from treering import Client, Point, commands, migrations
from treering.client import ClientTls, Credentials
from treering.errors import PermissionDenied, Unauthenticated
from treering.testing import eventually

# The first test also installs the image's packages.
pytestmark = pytest.mark.timeout(900)

SERVICES = ("command-service", "projection-worker")
ROOT = commands.CreateRootNodeAggregateWithNode(
    node_aggregate_id="site", node_type_name="Site:Root"
)
PAGE = commands.CreateNodeAggregateWithNode(
    node_aggregate_id="home",
    node_type_name="Site:Page",
    origin_dimension_space_point=Point(),
    parent_node_aggregate_id="site",
    initial_property_values={"title": "Home"},
)


def retitle(title):
    return commands.SetNodeProperties(
        node_aggregate_id="home",
        origin_dimension_space_point=Point(),
        property_values={"title": title},
    )


def connect(node, replica=0, token=None, tls=None):
    if token is None:
        token = node.data("secret", "treering-admin-token")["token"]
    command_address = node.addresses("command-service", 7410)[replica]
    worker_address = node.addresses("projection-worker", 7411)[replica]
    client = Client(command_address, worker_address, credentials=Credentials(token, tls=tls))
    return node.started.enter_context(client)


def home(client):
    return client.subgraph(Point()).find_node_by_id("home").properties


def create_secret(node, namespace, name, *sources):
    node.cluster.kubectl("-n", namespace, "create", "secret", "generic", name, *sources)


def provide_database(node, namespace):
    database = Postgres(node.folder / "database", "site", "only-for-this-test", "content")
    node.started.callback(database.stop)
    (node.folder / "url").write_text(f"{database.url}\n")
    create_secret(node, namespace, "treering-database", f"--from-file={node.folder / 'url'}")


def selected(node, selector):
    """The components or names of the pods that the API server finds for a selector."""
    terms = [*map("=".join, selector.get("matchLabels", {}).items())]
    for each in selector.get("matchExpressions", []):
        terms.append(f"{each['key']} {each['operator'].lower()} ({','.join(each['values'])})")
    pods = node.get("pods", "-l", ",".join(terms))
    return {each["spec"]["containers"][0].get("args", ["postgres"])[0] for each in pods}


def test_the_trial(node, background):
    deployed = node.deploy("treering-trial")
    assert "treering-trial of the context chosen." in deployed.stdout
    pods = [pod for service in SERVICES for pod in node.behind(service)]
    client = connect(node)
    client.send(ROOT, PAGE, wait=True)
    assert home(client) == {"title": "Home"}
    with pytest.raises(Unauthenticated):
        connect(node, token="").send(retitle("Anonymous"))
    with pytest.raises(PermissionDenied):
        worker_token = node.data("secret", "treering-worker-token")["token"]
        connect(node, token=worker_token).send(retitle("By the worker"))

    commands_port, worker_port = (pod.ports["metrics"] for pod in pods)
    eventually(lambda: Scrape(commands_port)("log_position") == 2)
    eventually(lambda: Scrape(worker_port)("command_service_up") == 1)

    allowed = {
        (source, target, port["port"])
        for policy in node.get("networkpolicies")
        for target in selected(node, policy["spec"]["podSelector"])
        for rule in policy["spec"]["ingress"]
        for peer in rule["from"]
        if "podSelector" in peer
        for source in selected(node, peer["podSelector"])
        for port in rule["ports"]
    }
    assert allowed == {(each, "postgres", 5432) for each in SERVICES} | {
        ("projection-worker", each, port) for each in SERVICES for port in (7410, 7411)
    }

    # Without the database, the pods leave their Services but are not restarted.
    (database,) = node.behind("postgres")
    database.server.stop()
    try:
        eventually(lambda: not any(pod.passes("readinessProbe") for pod in pods), PATIENCE_SECONDS)
        for pod in pods:
            pod.wait_until_it_passes("livenessProbe")
    finally:
        database.server.start()
    for pod in pods:
        pod.wait_until_it_passes("readinessProbe")
    client.send(retitle("Back"))
    assert home(client) == {"title": "Back"}

    secrets = node.get("secrets")
    node.deploy("treering-trial")
    assert node.get("secrets") == secrets

    # Each gives its Service five seconds to drop it.
    assert all(each.result() >= 5 for each in [background(pod.stop) for pod in pods])
    printed = deployed.stdout + deployed.stderr + "".join(pod.log.read_text() for pod in pods)
    assert worker_token not in printed
    assert node.data("secret", "treering-admin-token")["token"] not in printed
    assert node.data("secret", "treering-database")["password"] not in printed


def test_production(node, tmp_path):
    refused = node.cluster.make("deploy", "OVERLAY=production")
    assert refused.returncode != 0
    assert "--namespace treering create secret generic treering-database" in refused.stderr
    assert node.cluster.get("treering", "deployments,secrets") == []

    provide_database(node, "treering")
    node.deploy("treering", "OVERLAY=production", "IMAGE=registry.example.com/treering:1")
    assert [len(node.behind(each)) for each in SERVICES] == [2, 2]
    first, second = connect(node, replica=0), connect(node, replica=1)
    first.send(ROOT, PAGE)
    first.wait_for(second.send(retitle("From the second")).position)
    assert home(first) == home(second) == {"title": "From the second"}

    def evictable():
        return [each["status"]["disruptionsAllowed"] for each in node.get("pdb")]

    eventually(lambda: evictable() == [1, 1], PATIENCE_SECONDS)
    for budget in node.get("pdb"):
        assert selected(node, budget["spec"]["selector"]) == {budget["metadata"]["name"]}

    # The manual's lines add a token, which the running pods take up.
    (lines,) = (x for x in snippets("docs/kubernetes.md", "sh") if "token create" in x)
    token = subprocess.check_output(
        ["sh", "-euc", f'kubectl() {{ command {node.cluster.kubectl_line} "$@"; }}\n{lines}'],
        cwd=tmp_path,
        env={"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"},
        text=True,
    ).split()[0]
    for pod in node.pods.values():
        pod.update_volumes()

    def is_accepted():
        try:
            return home(connect(node, token=token)) == {"title": "From the second"}
        except Unauthenticated:
            return False

    eventually(is_accepted, PATIENCE_SECONDS)


def test_own_hooks_with_tls_traces_and_migrations(node, tmp_path):
    node.cluster.kubectl("create", "namespace", "treering-site")
    provide_database(node, "treering-site")
    authority = Authority(tmp_path)
    files = [*authority.issue("tls"), f"ca.crt={authority.cert}"]
    create_secret(node, "treering-site", "treering-tls", *(f"--from-file={x}" for x in files))
    collector = node.started.enter_context(HttpCollector())
    create_secret(
        node,
        "treering-site",
        "treering-secret-environment",
        f"--from-literal=OTEL_EXPORTER_OTLP_ENDPOINT={collector.url}",
        "--from-literal=OTEL_EXPORTER_OTLP_HEADERS=api-key=only-for-this-test",
    )

    node.deploy("treering-site", "OVERLAY=own-hooks", "IMAGE=registry.example.com/site:1")
    client = connect(node, tls=ClientTls(authority.cert))
    eventually(lambda: all(each.status == "active" for each in client.subscriptions()))
    client.send(ROOT, PAGE, retitle("Crème brûlée"), wait=True)
    assert home(client)["slug"] == "creme-brulee"
    assert "page changed" in "".join(x.log.read_text() for x in node.behind("projection-worker"))

    address = node.addresses("projection-worker", 7420)[0]
    secret = node.data("secret", "treering-admin-token")["token"]
    worker = Port(f"https://{address}", secret)
    for host, status in (("projection-worker.treering-site.svc", 200), ("stranger.example", 403)):
        assert worker.get("QueryService/ListPoints", host=host).status_code == status

    (migration,) = migrations.status(client, "deploy/overlays/own-hooks/migrations")
    assert migration.ran_at and not migration.was_changed

    command = collector.wait_for("treering.v1.CommandService/Send")
    assert collector.wait_for("catch up contentGraph", command.trace).parent == command.id
    assert collector.requests[0].headers["api-key"] == "only-for-this-test"


def test_an_image_whose_requirements_break_treerings_is_not_built(images, tmp_path, capfd):
    overlay = shutil.copytree("deploy/overlays/own-hooks", tmp_path / "overlay")
    (overlay / "requirements.txt").write_text("protobuf<5\n")
    with pytest.raises(subprocess.CalledProcessError):
        images.make_image(f"OVERLAY={overlay}")
    assert "has requirement protobuf" in capfd.readouterr().out
    images.make_image("OVERLAY=own-hooks")


def test_the_image_holds_the_locked_packages_and_runs_as_the_pods_user(images):
    images.make_image()
    image = images.tagged["treering:local"]
    pip = [image.local("/opt/treering/bin/python"), "-m", "pip", "list", "--format=freeze"]
    installed = subprocess.check_output(pip, text=True).lower().replace("_", "-").split()
    locked = Path("requirements.lock").read_text().replace("ruamel-yaml", "ruamel.yaml").split()
    unlocked = {each.partition("==")[0] for each in installed if each not in locked}
    assert unlocked - {"pip", "setuptools"} == {"treering"}
    assert not any(each.startswith("pytest") for each in installed)
    assert image.user == "10001:10001"
