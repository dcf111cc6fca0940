from datetime import UTC, datetime, timedelta

from command_service.log.event_log import schema_of
from tests import site as s
from treering.model.values import deep_merge
from treering.testing import eventually

LOG = schema_of("default")
NODE_TYPES = deep_merge(
    s.NODE_TYPES, {"Site:Document": {"superTypes": {"Neos.TimeableNodeVisibility:Timeable": True}}}
)


def after(**span):
    return datetime.now(UTC) + timedelta(**span)


def date(**span):
    """As a property's value, from now."""
    return after(**span).isoformat(timespec="seconds")


def tomorrow(client, *commands, **options):
    return client.schedule.send(*commands, at=after(days=1), **options)


def ended(site, request):
    found = eventually(lambda: (now := site.client.schedule.get(request.id)).ended_at and now)
    site.client.wait_for(site.client.head())
    return found


def bring_forward(site, *requests):
    site.sql(
        f"UPDATE {LOG}.scheduled_requests SET due_at = now() WHERE id = ANY (%s)",
        [[each.id for each in requests]],
    )


def run_now(site, *requests):
    """The name of each one's refusal, or None."""
    bring_forward(site, *requests)
    site.command_service.service._schedulers["default"].wake()
    return [(x := ended(site, each).refusal) and x.error for each in requests]


def title_of(site, id_):
    node = site.client.subgraph(s.EN).find_node_by_id(id_)
    return node and node.properties.get("title")


def shown_at(client, id_, ws="live", at=None):
    reads = client.reads(at)
    hidden = {"disabled", "removed"}
    return {p for p in s.POINTS if reads.subgraph(p, ws, hidden).find_node_by_id(id_)}
