"""An application with a cache, to be run on a release's own code.

It answers each line of its input, an expression, with a line of JSON.
"""

import sys

import msgspec

from tests import site as s
from treering import Client

client = Client()
cache = client.cache()


def menu():
    """The titles below `home`, and whether the cache had them."""
    rendered = []

    def render(reads):
        rendered.append(True)
        pages = reads.subgraph(s.EN).find_child_nodes("home")
        return [x.properties["title"] for x in pages if "title" in x.properties]

    return cache.get("menu", render), not rendered


def trees():
    return {
        f"{workspace.name} {point['language']}": [
            (x.id, x.parent_id, x.properties) for x in s.tree(client.graph, point, workspace.name)
        ]
        for workspace in client.graph.find_workspaces()
        for point in s.POINTS
    }


for line in sys.stdin:
    print(msgspec.json.encode(eval(line)).decode(), flush=True)
