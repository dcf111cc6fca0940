"""Loads a small site, edits a page, and shows what a hook and a cache hear of it."""

from pathlib import Path

from treering import Point, commands
from treering.testing import DevProcess

HERE = Path(__file__).parent
ENGLISH = Point(language="en")


def step(text: str) -> None:
    print(f"\n== {text}", flush=True)


step("Starting PostgreSQL, the command service and the projection worker")
with DevProcess(HERE / "treering.yaml") as dev:
    client = dev.client

    step("Loading site.jsonl")
    dev.run("send", HERE / "site.jsonl").check_returncode()
    print(dev.run("tree").stdout, end="")

    step("Reading two pages, as a site would before caching them")
    cached = {}
    for page in ("ferries", "market"):
        reads = client.reads()
        nodes = reads.subgraph(ENGLISH).find_subtree(page)
        cached[page] = set(reads.cache_tags)
        print(f"{page}: {len(nodes)} nodes at position {reads.position}, {len(cached[page])} tags")

    step(
        "Editing a title. The hook in hooks.py sees it in English, and in German, which falls back"
    )
    edit = commands.SetNodeProperties(
        node_aggregate_id="ferries",
        origin_dimension_space_point=ENGLISH,
        property_values={"title": "Ferries to the islands"},
    )
    sent = client.send(edit, author="editor", wait=True)

    step("The flush that follows")
    flush = next(client.flushes(after_position=sent.position - 1))
    print(f"It names {len(flush.tags)} tags, for all kinds of reads that the edit could alter.")
    hits = {page: sorted(tags.intersection(flush.tags)) for page, tags in cached.items()}
    for page, hit in hits.items():
        verdict = f"drop it from the cache, for {hit[0]}" if hit else "stays cached"
        print(f"{page}: {verdict}")
    assert [page for page, hit in hits.items() if hit] == ["ferries"]

print("\nDone. `make run` keeps the services up.")
