"""After random commands, every copy of the graph gives the same answers, then and now."""

from collections import deque

import psycopg
import pytest

from command_service.log.event_log import schema_of
from projection_worker.subscriptions.copies import ProjectionCopies
from tests.random_commands import WORDS, RandomEditor
from tests.site import DE, POINTS, ids, tree
from treering import CommandHook, NodeFilter, commands, errors
from treering._server.graph.compaction import compact
from treering._server.graph.queries.context import QueryContext
from treering._server.graph.queries.graph import LocalGraph
from treering._server.graph.stored import StoredGraph


def everything(graph):
    return {
        workspace: [tree(graph, point, workspace.name) for point in POINTS]
        for workspace in graph.find_workspaces()
    }


def require_same_one_by_one(graph, trees):
    """These reads begin with a statement of their own; see `GlancedGraph`."""
    for workspace, (_, nodes, _) in trees.items():
        subgraph = graph.subgraph(DE, workspace.name, excluded_tags=())
        for node in nodes[:20]:
            assert subgraph.find_node_by_id(node.id) == node
            assert subgraph.find_child_nodes(node.id) == [
                x for x in nodes if x.parent_id == node.id
            ]


def require_indexes_to_agree(graph, trees):
    for workspace, by_point in trees.items():
        subgraph = graph.subgraph(DE, workspace.name, excluded_tags=())
        for word in WORDS:
            found = subgraph.find_descendant_nodes(
                "root", NodeFilter(property_value=f"title = '{word}'")
            )
            titled = [x for x in by_point[POINTS.index(DE)] if x.properties.get("title") == word]
            assert sorted(ids(found)) == sorted(ids(titled))
        whole, nodes = graph.content_graph(workspace.name), [x for each in by_point for x in each]
        for tag in ("disabled", "removed", "members"):
            tagged = {x.id for x in nodes if tag in x.tags}
            assert ids(whole.find_node_aggregates_tagged_by(tag)) == sorted(tagged)
            for id_ in [x.id for x in nodes if tag in x.inherited_tags][:2]:
                points = {x.point for x in nodes if x.id == id_ and x.has_tag(tag)}
                assert set(whole.get_covered_dimensions_tagged_by(id_, tag)) == points


def compact_everywhere(sandbox, horizon):
    """The worker keeps history from a position on; the command service keeps none."""
    with psycopg.connect(sandbox.database_url, autocommit=True) as connection:
        serving = ProjectionCopies(connection, "default", "contentGraph").find(is_serving=True)
        sandbox.sql("DELETE FROM moments WHERE position < %s", [horizon])
        deque(compact(connection, serving.schema, horizon, step=7))
        deque(compact(connection, schema_of("default"), sandbox.client.head(), step=7))


def stored_in_command_service(sandbox):
    model = sandbox.configuration.repositories["default"].model
    with psycopg.connect(sandbox.database_url, autocommit=True) as connection:
        # As in the services. Compiling a recursive statement takes far longer than running it.
        connection.execute("SET jit = off")
        source = StoredGraph(connection, schema_of("default"), sandbox.client.head())
        graph = LocalGraph(QueryContext(source, model))
        require_indexes_to_agree(graph, trees := everything(graph))
        return trees


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seed", "workspaces", "cache_bytes"),
    [
        (1, False, None),
        (2, True, None),
        (3, True, 30_000),
    ],
)
def test_all_copies_agree_after_random_commands(start, seed, workspaces, cache_bytes):
    seen_by_hook = []

    class Reader(CommandHook):
        def on_before_handle(self, command):
            if command.workspace_name == "probe":
                seen_by_hook.append(everything(self.context.graph))
            return command

    sandbox = start(command_hooks={"reader": Reader})
    client, editor = sandbox.client, RandomEditor(sandbox.client, seed, workspaces)
    if cache_bytes:
        sandbox.command_service.service.repositories[
            "default"
        ].writer.workbench.graph._cache_bytes = cache_bytes
    history = {}
    for step in range(1, 201):
        editor.step()
        if step % 25 == 0:
            history[client.head()] = everything(client.graph)
        if step % 100 == 0:
            horizon = list(history)[-3]
            compact_everywhere(sandbox, horizon)
    now = history[client.head()]

    assert len({type(command) for command in editor.accepted}) >= (14 if workspaces else 10)
    client.dry_run(commands.CreateRootWorkspace(workspace_name="probe"))
    assert seen_by_hook == [now]
    assert stored_in_command_service(sandbox) == now
    require_same_one_by_one(client.graph, now)
    require_indexes_to_agree(client.reads(at=horizon), history[horizon])
    for workspace in now:
        findings = client.graph.content_graph(workspace.name).find_integrity_violations()
        assert [each for each in findings if not each.notice] == []
    for position, then in history.items():
        if position >= horizon:
            assert everything(client.reads(at=position)) == then
        else:
            with pytest.raises(errors.PositionNoLongerKept, match=f"kept is {horizon}"):
                everything(client.reads(at=position))

    client.replay("contentGraph")
    for position, then in list(history.items())[::-3]:
        assert everything(client.reads(at=position)) == then
