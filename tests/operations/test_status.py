"""What `treering status` says of the processes, and what works while one is away."""

import json
import socket

from tests import site as s
from tests.flows import shop
from tests.operations.installation import HOOKS, Installation, node_ids
from tests.service_process import PATIENCE
from treering.testing import eventually


def name(replica):
    return f"{socket.gethostname()}/{replica.pid}"


def test_status_lists_the_processes_and_those_whose_configurations_differ(treering, tmp_path):
    flows = shop.write_flows(tmp_path, {"load": shop.flow(shop.ingest())})["flows"]
    with Installation(tmp_path, treering.empty_database(), flows=flows) as site:
        client = site.start(command_services=2)
        alike = site.run("status").stdout
        rows = {line.split()[0]: line.split()[1:3] for line in alike.splitlines() if "/" in line}
        assert rows == {name(x): ["command-service", x.address] for x in site.commands} | {
            name(x): ["projection-worker", x.address] for x in site.workers
        }
        assert "differ" not in alike

        retyped = site.add_worker(node_types=s.NODE_TYPES | {"Site:Banner": {}})
        hooked = site.add_command_service(commandHooks={"trap": f"{HOOKS}:Trap"})
        elsewhere = site.add_command_service(repository="intranet")
        assert retyped.address and hooked.address and elsewhere.address
        # At the same path, with another content.
        (tmp_path / "flows/load.json").write_text(
            json.dumps({"name": "load"} | shop.flow(shop.ingest(key="sku")))
        )
        edited = site.add_worker()
        assert edited.address
        lines = [x for x in site.run("status").stdout.splitlines() if "differ" in x]
        assert lines[0].endswith(f"{name(elsewhere)} does not have the repository default.")
        assert [(x.partition(":")[0], x.partition(" against ")[2]) for x in lines[1:]] == [
            ("Configurations differ in commandHooks", f"{name(hooked)}."),
            ("Configurations differ in flows", f"{name(edited)}."),
            ("Configurations differ in nodeTypes", f"{name(retyped)}."),
        ]
        status = json.loads(site.run("status", "--json").stdout)
        (odd,) = (each["id"] for each in status["workers"] if each["pid"] == retyped.pid)
        assert status["configurationDifferences"]["nodeTypes"][1] == [odd]

        hooked.stop()
        for each in (retyped, elsewhere, edited):
            each.kill()
        eventually(
            lambda: len(client.command_service_processes() + client.worker_processes()) == 3,
            PATIENCE,
        )
        assert "differ" not in site.run("status").stdout


def test_the_worker_serves_reads_while_the_command_service_is_down(treering, tmp_path):
    with Installation(tmp_path, treering.empty_database()) as site:
        client = site.start()
        client.send(s.ROOT, s.folder("a"), wait=True)
        site.commands[0].kill()
        assert node_ids(client.graph) == ["root", "a"]
        # Also one that starts meanwhile.
        late = site.add_worker()
        tree = site.run("tree", "--json", worker=late)
        assert len(json.loads(tree.stdout)["nodes"]) == 2
        assert "The newest changes may be missing" in tree.stderr
        status = site.run("status")
        assert (status.returncode, name(late) in status.stdout) == (1, True)
        assert f"command service at {site.commands[0].address}" in status.stderr

        assert site.add_command_service(site.commands[0].port).address
        client.send(s.folder("b"))
        assert node_ids(client.graph) == ["root", "a", "b"]
