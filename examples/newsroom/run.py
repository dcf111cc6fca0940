"""A newsroom's day: a draft, a conflict, an embargo, a publish, a mistake and its undo."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from treering import Client, Point, commands, errors
from treering.logs import configure_logging
from treering.testing import Sandboxes, eventually, throwaway_postgres


def story(id_: str, parent: str, workspace: str = "live", **values: Any) -> commands.Command:
    return commands.CreateNodeAggregateWithNode(
        workspace_name=workspace,
        node_aggregate_id=id_,
        node_type_name="News:Page",
        origin_dimension_space_point=Point(),
        parent_node_aggregate_id=parent,
        initial_property_values=values,
    )


def edit(id_: str, workspace: str = "live", **values: Any) -> commands.Command:
    return commands.SetNodeProperties(
        workspace_name=workspace,
        node_aggregate_id=id_,
        origin_dimension_space_point=Point(),
        property_values=values,
    )


def publish(id_: str, overwrite: bool = False) -> commands.Command:
    return commands.PublishIndividualNodesFromWorkspace(
        workspace_name="desk",
        pages_to_publish=(commands.PageSelection(node_aggregate_id=id_),),
        overwrite=overwrite,
    )


def online(client: Client) -> list[str]:
    pages = client.subgraph(Point()).find_descendant_nodes("front")
    return sorted(each.properties["title"] for each in pages)


def readers_see(client: Client, *expected: str) -> None:
    eventually(lambda: online(client) == sorted(expected))
    print("   Online:", " | ".join(online(client)))


def soon(seconds: float) -> datetime:
    return datetime.now(UTC) + timedelta(seconds=seconds)


configure_logging("error")
with throwaway_postgres() as server, Sandboxes(server) as start:
    news = start(Path(__file__).with_name("treering.yaml")).client
    news.send(
        commands.CreateRootNodeAggregateWithNode(
            node_aggregate_id="news", node_type_name="News:Root"
        ),
        story("front", "news", title="Front page"),
        story("harbour", "front", title="Harbour"),
        story("ferry", "harbour", title="Ferry is late"),
        commands.CreateWorkspace(workspace_name="desk", base_workspace_name="live"),
    )

    print("Draft: the reporter rewrites one story and writes two.")
    news.send(
        edit("ferry", "desk", title="Ferry is an hour late"),
        story(
            "budget", "front", "desk", title="Budget", enableAfterDateTime=soon(3600).isoformat()
        ),
        story("weather", "front", "desk", title="Storm tonight"),
        author="reporter",
    )
    for page in news.pages.diff("desk"):
        print(f"   {page.page_id}: changed by {', '.join(page.authors)}")

    print("\nConflict: the night editor has corrected the same title in live.")
    news.send(edit("ferry", title="Ferry is cancelled"), author="night-editor")
    try:
        news.send(publish("ferry"), author="chief")
    except errors.TreeringError as refusal:
        print("  ", refusal.conflicts[0].message)
    readers_see(news, "Harbour", "Ferry is cancelled")

    print("\nEmbargo: the budget is published in spite of that conflict, and stays hidden.")
    news.send(publish("budget"), author="chief")
    readers_see(news, "Harbour", "Ferry is cancelled")
    print("   The embargo is brought forward, and ends by itself.")
    news.send(edit("budget", enableAfterDateTime=soon(2).isoformat()), author="chief")
    readers_see(news, "Harbour", "Ferry is cancelled", "Budget")

    print("\nPublish: the weather goes out at its time, and the outdated rewrite is discarded.")
    news.schedule.send(publish("weather"), at=soon(1), author="chief")
    news.pages.discard("ferry", "desk")
    readers_see(news, "Harbour", "Ferry is cancelled", "Budget", "Storm tonight")

    print("\nMistake: a whole section is removed, and work goes on.")
    removal = commands.RemoveNodeAggregate(
        node_aggregate_id="harbour",
        covered_dimension_space_point=Point(),
        node_variant_selection_strategy=commands.NodeVariantSelectionStrategy.ALL_VARIANTS,
    )
    mistake = news.send(removal, author="trainee")
    news.send(edit("weather", title="Storm has passed"), author="reporter")
    readers_see(news, "Budget", "Storm has passed")

    print("\nUndo: the section comes back, and the later edit stays.")
    news.undo(mistake, author="chief")
    readers_see(news, "Harbour", "Ferry is cancelled", "Budget", "Storm has passed")
    for request in reversed(list(news.pages.history("harbour"))):
        print(f"   {request.author}: {', '.join(dict.fromkeys(x.kind for x in request.edits))}")
