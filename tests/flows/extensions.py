"""The modules, interceptors and custom hooks that the tests' flows name."""

import asyncio
import os
import queue
import subprocess
import sys
import threading
import time
from pathlib import Path

import structlog

from treering import commands
from treering.flows import Content, Context, Query, envelope

# A test lets `hold_in_process` go on by releasing `go`, and hears of its arrival from `arrived`.
arrived, go = threading.Semaphore(0), threading.Semaphore(0)
paused = threading.Event()
# What calls that were given up have met with when they woke.
late = queue.SimpleQueue()


def shout(content, options, database):
    if content.instance["title"] == "bad":
        database.insert(Content("/left-behind", {}))
        raise ValueError("no bad titles")
    content.instance["title"] = content.instance["title"].upper() + options.get("suffix", "")
    return content


def count(content):
    return Content(f"/count{content[0].uri}", {"count": len(content)})


def restate(content):
    return [Content(each.uri, {"title": each.instance["title"]}) for each in content]


def file_away(content):
    return Content(content.uri, {}, Context(collections="Archive"))


def retitle_slowly(content):
    hold_in_process()
    content.instance["Shop:Product"]["title"] = "Retitled"
    return content


def hold_in_process():
    arrived.release()
    assert go.acquire(timeout=30)


def reshape_input(content):
    content[:] = [each for each in content if each.value["id"] != "2"]
    content.append(Content("/added.json", {"id": "added"}))


def decorate(content, options, label):
    for each in content:
        each.uri = f"/{label}{each.uri}"
        each.context.collections.append(label)
        each.context.permissions["auditor"] = ["read"]
        each.context.metadata["batchSize"] = options["batchSize"]
        each.envelope["triples"].append({"subject": each.uri})
    content += [Content("/plain.json", envelope({})), Content("", envelope({}))]


def add_note_and_folder(content, database):
    database.insert(Content("/note.json", {"first": content[0].uri}))
    assert database.find(Query(envelope={"instance": {"first": content[0].uri}}))
    database.send(
        commands.CreateNodeAggregateWithNode(
            node_aggregate_id="folder",
            node_type_name="Shop:Folder",
            origin_dimension_space_point={"language": "en"},
            parent_node_aggregate_id="shop",
        )
    )


def fail():
    raise RuntimeError("out of order")


def report(name, uris, content, options, flow_name, step_number, step, database):
    seen = {
        "process": os.getpid(),
        "uris": uris,
        "values": [each.value for each in content],
        "given": [options["key"], flow_name, step_number, step["name"]],
        "stored": [database.get(each) is not None for each in uris],
    }
    database.insert(Content(f"/{name}", seen, Context(collections=["Reports"])))


def save_and_edit(content, database):
    database.insert(Content("/saved.json", {"by": "hook"}))
    database.insert(Content(content[0].uri, {"by": "hook"}))
    content[1].uri = "/renamed.json"


def misbehave(content, database):
    database.insert(Content(f"/tried{content[0].uri}", {}))
    match content[0].instance["title"]:
        case "crash":
            # It would inherit the hook's line to the service, and outlive the hook.
            helper = subprocess.Popen(["sleep", "60"], close_fds=False)
            Path(content[0].instance["note"]).write_text(str(helper.pid))
            os._exit(3)
        case "hang":
            time.sleep(60)
        case "raise":
            raise KeyError("price")


def audit(database):
    database.insert(Content(f"/audit/{time.time_ns()}", {}, Context(collections=["Audit"])))


def hold_third_batch(content, gate):
    """After the batch before it has committed, tells the test by a file, and waits for another."""
    if content[0].value["id"] == "5" and not Path(gate, "open").exists():
        Path(gate, "arrived").touch()
        time.sleep(60)


def digits(value):
    return "".join(each for each in value if each.isdigit())


def list_matches(uri, matches):
    return Content(f"/matches{uri}", {"matches": matches}, Context(collections=["Matches"]))


def read_after_a_pause(content, database):
    """Only once, and hiding any error, as careless code does."""
    if content[0].instance["id"] == "3" and not paused.is_set():
        paused.set()
        hold_in_process()
    try:
        found = database.find(Query(collections=["Raw"]))
    except Exception:
        found = []
    content[0].instance["before"] = len(found)


def hang(database, options):
    database.insert(Content("/before-the-hang", {}))
    hold_in_process()
    options["suffix"] = "late"
    try:
        database.insert(Content("/after-the-hang", {}))
        late.put("written")
    except Exception as error:
        late.put(str(error))


def obey(content, database, options):
    """A generator, whose body runs only when it is read."""
    match content.instance["title"]:
        case "hang":
            hang(database, options)
        case "wake":
            go.release()
            content.instance["met"] = late.get(timeout=30)
        case "cancel":
            raise asyncio.CancelledError
    content.instance["suffix"] = options["suffix"]
    yield content


def hang_on(value, options):
    if value == options["value"]:
        hold_in_process()
    return value


def blab(variable):
    secret = os.environ[variable]
    structlog.get_logger().warning("logged", text=f'{secret} password=a"b')
    print("printed", secret)
    print("unfinished", secret, end="", file=sys.stderr)
    raise ValueError(secret)


def add_up(content, database):
    totals = {}
    for each in content:
        earlier = totals.get(each.uri) or database.get(each.uri)
        amount = int(each.instance["amount"]) + (earlier.instance["amount"] if earlier else 0)
        totals[each.uri] = Content(each.uri, envelope({"amount": amount}), each.context)
    content[:] = totals.values()


def rebuild(content):
    """Drops the rows titled so, and takes the URI from others."""
    for each in content:
        each.uri = None if each.instance["title"] == "nameless" else each.uri
    kept = [each for each in content if each.instance["title"] != "drop"]
    content[:] = [Content(x.uri, x.value, x.context) if x.uri else x for x in kept]


def copy_twice(content, database):
    database.insert(Content(f"{content.uri}/inserted", content.value, content.context))
    return [content, Content(f"{content.uri}/returned", content.value, content.context)]


def by_title(content):
    return Content(f"/titles/{content.instance['title']}", content.instance)


def multiply(content, options):
    product = content.instance["Shop:Product"]
    product["price"] *= options["factor"]
    return content
