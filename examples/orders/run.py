"""Loads orders twice and archives the duplicates, then masters and publishes their customers."""

import tempfile
from pathlib import Path

from treering import commands
from treering.flows import Query
from treering.testing import DevProcess

HERE = Path(__file__).parent
ORDERS = HERE / "orders.csv"
ROWS = ORDERS.read_text().splitlines(keepends=True)[1:]


def step(text: str) -> None:
    print(f"\n== {text}", flush=True)


def treering(*arguments: str | Path) -> None:
    result = dev.run(*arguments)
    print(result.stdout, end="")
    assert result.returncode == 0, result.stderr


def check_orders(current: str, archive: str, archived: int) -> None:
    found = [
        list(dev.client.flows.documents("staging", Query(collections=[each])))
        for each in (current, archive)
    ]
    print(f"{len(found[0])} current and {len(found[1])} archived orders")
    assert sorted(each.instance["id"] for each in found[0]) == [row[:4] for row in ROWS]
    assert len(found[1]) == archived


def customers(workspace: str) -> list[tuple[str, str]]:
    nodes = dev.client.subgraph({}, workspace).find_child_nodes("customers")
    return sorted((each.properties["email"], each.properties["city"]) for each in nodes)


with DevProcess(HERE / "treering.yaml") as dev, tempfile.TemporaryDirectory() as folder:
    step("Loading orders.csv twice, with the archiving custom hook")
    for _ in range(2):
        treering("flow", "run", "ordersWithHook", ORDERS)
    check_orders("IngestOrders", "Archive", archived=len(ROWS))

    step("The same with an interceptor, whose work commits with the batch")
    for _ in range(2):
        treering("flow", "run", "orders", ORDERS)
    check_orders("Orders", "OrderArchive", archived=len(ROWS))

    step("The interceptor also catches a row that one file has twice")
    repeated = Path(folder, "repeated.csv")
    repeated.write_text(ORDERS.read_text() + ROWS[0])
    treering("flow", "run", "orders", repeated)
    check_orders("Orders", "OrderArchive", archived=2 * len(ROWS) + 1)

    step("Mapping and mastering the customers, into the draft workspace `review`")
    dev.client.send(
        commands.CreateRootNodeAggregateWithNode(
            node_aggregate_id="customers", node_type_name="Shop:Customers"
        )
    )
    treering("flow", "run", "customers")
    changes = dev.client.reads(dev.client.head()).content_graph("review").find_unpublished_changes()
    print(f"{len(changes)} changes wait for review; live has {len(customers('live'))} customers")
    assert changes and not customers("live")

    step("Publishing them. Of five customers, two share an address and have become one")
    dev.client.send(commands.PublishWorkspace(workspace_name="review"))
    for email, city in customers("live"):
        print(f"{email}  {city}")
    assert [city for _, city in customers("live")] == ["Bergen", "Lyon 3e", "Porto", "Graz"]

    step("Running that flow again changes nothing")
    head = dev.client.head()
    treering("flow", "run", "customers")
    assert dev.client.head() == head

print("\nDone.")
