"""Writes, edits and publishes a page, and shows what the code in blog_hooks.py makes of it."""

from pathlib import Path
from typing import Any

from treering import Point, commands
from treering.logs import configure_logging
from treering.testing import Sandboxes, throwaway_postgres

AUDIT_LOG = "SELECT author, page, change, properties FROM audit_log ORDER BY position"
ROOT = commands.CreateRootNodeAggregateWithNode(
    node_aggregate_id="blog", node_type_name="Blog:Root"
)
PAGE = commands.CreateNodeAggregateWithNode(
    node_aggregate_id="tides",
    node_type_name="Blog:Page",
    origin_dimension_space_point=Point(),
    parent_node_aggregate_id="blog",
    initial_property_values={"title": "Tides", "text": "Ebb and flow."},
)


def draft(text: str) -> commands.Command:
    return commands.SetNodeProperties(
        workspace_name="draft",
        node_aggregate_id="tides",
        origin_dimension_space_point=Point(),
        property_values={"text": text},
    )


def show(title: str, rows: list[Any]) -> list[Any]:
    print(f"\n== {title}")
    for row in rows:
        print(*row, sep="  ")
    return rows


configure_logging("error")
with throwaway_postgres() as server, Sandboxes(server) as start:
    blog = start(Path(__file__).with_name("treering.yaml"))

    print("editor-1 creates a page. editor-2 rewrites it twice in a draft, which is published.")
    blog.send(ROOT, PAGE, author="editor-1")
    blog.send(commands.CreateWorkspace(workspace_name="draft", base_workspace_name="live"))
    blog.send(draft("To do."), author="editor-2")
    blog.send(draft("Ebb and flow. " * 300), author="editor-2")
    blog.send(commands.PublishWorkspace(workspace_name="draft"), author="editor-1")

    (tides,) = blog.client.subgraph(Point()).find_child_nodes("blog")
    page = tides.properties
    row = [f"{len(page['text'].split())} words, {page['readingMinutes']} minutes"]
    show("The command hook has kept the reading time right", [row])
    assert page["readingMinutes"] == 5

    audit_log = show("The audit log shows the publish, and no draft", blog.sql(AUDIT_LOG))
    assert audit_log == [
        ("editor-1", "tides", "created", ["readingMinutes", "text", "title"]),
        ("editor-2", "tides", "updated", ["readingMinutes", "text"]),
    ]

    edits = blog.sql("SELECT * FROM activity ORDER BY author", subscription="activity")
    assert show("The projection has counted edits", edits) == [("editor-1", 2), ("editor-2", 2)]

    blog.sql("DELETE FROM audit_log")
    blog.client.replay("contentGraph")
    assert show("Emptied, the audit log comes back in a replay", blog.sql(AUDIT_LOG)) == audit_log
