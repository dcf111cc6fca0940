"""All that a client can read of a stored database, as JSON values."""

import msgspec

from tests import site as s


def contents(sandbox, past):
    return projected(sandbox, past) | msgspec.json.decode(
        msgspec.json.encode(_kept(sandbox.client))
    )


def projected(sandbox, past):
    """The part that a replay must arrive at as well."""
    client = sandbox.client
    found = {
        "trees": _trees(client.graph),
        "pastTrees": _trees(client.reads(at=past)),
        "workspaces": client.graph.find_workspaces(),
        "unpublished": client.graph.content_graph("draft").find_unpublished_changes(),
        "urls": client.urls.list_urls(),
        "redirect": client.urls.resolve_url("/ferries"),
        "trash": client.trash.entries(),
        "assets": client.assets.find_usages(),
        "audit": sandbox.sql("SELECT * FROM audit ORDER BY position, node, point"),
    }
    return msgspec.json.decode(msgspec.json.encode(found))


def _trees(graph):
    return {
        f"{workspace.name} {point['language']}": s.tree(graph, point, workspace.name)
        for workspace in graph.find_workspaces()
        for point in s.POINTS
    }


def _kept(client):
    return {
        "events": [(type(event).__name__, event, x) for event, x in client.events()],
        "hookErrors": {x.name: x.hook_error_count for x in client.subscriptions()},
        "queue": list(client.queue.items()),
        "jobs": [(job, list(client.flows.errors(job.job_id))) for job in client.flows.jobs()],
        "waiting": list(client.schedule.requests("waiting")),
        "history": list(client.pages.history("market")),
        "documents": list(client.flows.documents("staging")),
    }
