"""The memory that each process takes to load a feed of 1 GB, as JSON and as XML. On Linux only.

FEED_MEGABYTES and FEED_RECORD_KILOBYTES choose other sizes, and FEED_FORMATS one of the two.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.benchmarks import site
from treering import Client
from treering.testing import DevProcess, scratch_folder

# How each begins, spells a record and an offer in it, parts two of those, and ends.
SPELLINGS = {
    "json": (
        '{"feed": {"product": [',
        '{{"id": {}, "text": "{}", "offer": [{}]}}',
        '{{"shop": "shop-{}", "size": "XL", "price": {}.5}}',
        ",",
        "]}}",
    ),
    "xml": (
        "<feed>",
        "<product><id>{}</id><text>{}</text>{}</product>",
        '<offer shop="shop-{}" size="XL" price="{}.5"/>',
        "",
        "</feed>",
    ),
}
COMMAND_LINE = Path(sys.executable).with_name("treering")


def write_feed(path, records, size):
    """Half of a record is prose, and half is small values, which take far more memory."""
    opening, record, offer, between, end = SPELLINGS[path.suffix[1:]]
    text = (site.TEXT * (size // len(site.TEXT) + 1))[: size // 2]
    count = size // 2 // len(offer.format(10, 10) + between)
    offers = between.join(offer.format(10 + n % 90, 10 + n % 89) for n in range(count))
    with path.open("w") as file:
        file.write(opening)
        for n in range(records):
            file.write((between if n else "") + record.format(n, text, offers))
        file.write(end)


def configure(folder, kind):
    step = {"name": "load", "stepDefinitionType": "ingestion", "collections": ["Feed"]}
    step |= {"sourceFormat": kind, "recordPath": "feed.product", "key": "id"}
    repository = {"nodeTypes": ["site.json"], "flows": ["feed-flow.json"]}
    for name, document in {
        "site.json": site.NODE_TYPES,
        "feed-flow.json": {"name": "feed", "steps": {"1": step}},
        "treering.yaml": {"repositories": {"default": repository}},
    }.items():
        (folder / name).write_text(json.dumps(document))
    return folder / "treering.yaml"


def load(dev, feed):
    """Returns the peak memory of the command line, in MB."""
    arguments = [COMMAND_LINE, "flow", "run", "feed", feed, "--json"]
    client = subprocess.Popen(arguments, env=dev.environment, stdout=subprocess.DEVNULL)
    _, client.returncode, usage = os.wait4(client.pid, 0)
    assert client.returncode == 0
    return usage.ru_maxrss * 1024 / 1e6


def measure(report, kind, megabytes, kilobytes):
    records = megabytes * 1_000 // kilobytes
    with scratch_folder() as folder, DevProcess(configure(folder, kind)) as dev:
        write_feed(feed := folder / f"feed.{kind}", records, kilobytes * 1_000)
        peaks = {"client": load(dev, feed)}
        assert next(dev.client.flows.jobs()).step_responses[0].written_documents == records
        with Client(dev.command_address, dev.worker_address, timeout=3_600) as patient:
            patient.wait_for(patient.head())
        for each in ("command-service", "projection-worker"):
            peaks[each.replace("-", " ")] = site.peak_megabytes(dev, each)
    for process, peak in peaks.items():
        name = f"{megabytes:,} MB of {kind.upper()} in {records:,} records: the {process} (MB)"
        report.add(name, peak, at_most=300)


def run(report):
    megabytes = int(os.environ.get("FEED_MEGABYTES", 1_000))
    kilobytes = int(os.environ.get("FEED_RECORD_KILOBYTES", 10))
    for kind in os.environ.get("FEED_FORMATS", "json xml").split():
        measure(report, kind, megabytes, kilobytes)
