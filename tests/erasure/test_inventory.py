"""Every place that can hold text has been thought about.

If one of these fails, something new is stored. If it may hold a value or an author's name, give it
a store as "Where a change goes" in docs/architecture.md says. Then list it here.
"""

import re

import msgspec
from msgspec.inspect import AnyType, DictType, StructType

from tests.site import MODEL
from treering.model import commands, events

# Each table's columns that can hold text, and what erases them.
ERASED = {
    "log.events": ("aggregate id metadata payload request_id type", "the steps themselves"),
    "log.erasures": ("assignment id owner report", "its last step"),
    "log.requests": ("id skipped", "remembered_answers"),
    "log.command_notes": ("command", "command_notes"),
    "log.hook_errors": ("failure repository request_id subscription", "hook_errors"),
    "log.scheduled_requests": (
        "author commands id own_id preconditions refusal request_id reviews status token_name",
        "scheduled_requests",
    ),
    "log.jobs": ("file_names flow id owner state", "job_reports"),
    "log.job_records": ("body job kind", "job_reports"),
    "log.job_uploads": ("data job", "job_files"),
    "log.job_items": ("body job", "job_files"),
    "log.job_keys": ("body job key", "job_files"),
    "nodes": ("aggregate body node_type origin reference_targets search_text", "erase_versions"),
    "past.old_nodes": ("aggregate body node_type origin reference_targets", "erase_versions"),
    "fields": ("aggregate name origin text", "erase_versions"),
    "contentgraph.asset_mentions": ("aggregate asset", "AssetUsageHook"),
    "contentgraph.draft_edits": ("aggregate author gist", "erase_author"),
    "urls.departures": ("aggregate digest point segments", "forget_departures"),
    "worker.queue_items": (
        "data event key module place publisher reason repository salt status subscriber trace "
        "traceparent",
        "queue_items",
    ),
    "worker.hook_errors": ("failure repository subscription", "hook_errors"),
    "worker.copies": (
        "error last_event_id log_id missed repository subscription versions",
        "standstills",
    ),
    "worker.suspensions": ("cause hook repository subscription", "standstills"),
    "worker.held_notices": ("body kind", "held_notices"),
    "worker.flushes": ("repository tags traceparent", "flushed_tags"),
    "worker.erasures": ("awaited erased event_id repository", "the last copy to get there"),
}
# Ids, names from the configuration, counts, and traces without variables.
WITHOUT_VALUES = {
    "migrations": "package",
    "placements": "aggregate name origin parent point sort_key tags",
    "past.old_placements": "aggregate name origin parent point sort_key tags",
    "workspaces": "body name",
    "command.format": "set_up_on",
    "command.processes": "id report",
    "log.date_clocks": "node_types_digest",
    "log.head": "log_id",
    "log.job_marks": "job key",
    "log.request_summaries": "summary",
    "contentgraph.asset_variants": "original variant",
    "urls.imported_sites": "sites",
    "worker.flush_heads": "fingerprint lineage repository",
    "worker.format": "set_up_on",
    "worker.formerly_public_schemas": "name",
    "worker.processes": "id report",
    "worker.purgers": "error holder name repository",
    "worker.queue_requests": "repository request_id",
    "worker.queue_stops": "repository subscriber",
    "worker.queue_subscriptions": "event existing_cursor module repository subscriber watch",
    "worker.retired_schemas": "name repository subscription",
    "worker.timed_out_calls": "failure occasion",
    "worker.urls_served_by_0_1": "repository",
}
# The fields of events, commands and metadata that can hold any JSON.
WITH_VALUES = {"initialPropertyValues", "propertyValues", "properties"}
OF_AMENDMENTS = {"values", "replaced", "commandPayload"}
OF_ASSETS = {"resource", "imageAdjustments"}
METADATA = """as_of begins_request command_class command_payload contested follows_date
    initiating_timestamp initiating_user_id model_digest published_from"""
COLUMNS = """SELECT nspname, relname, string_agg(attname, ' ' ORDER BY attname)
    FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid AND relkind IN ('r', 'p', 'm')
    JOIN pg_namespace ON pg_namespace.oid = relnamespace AND nspname LIKE 'treering%'
    WHERE attnum > 0 AND NOT attisdropped AND attlen < 0 GROUP BY 1, 2"""
IN_EVERY_GRAPH = ("nodes", "fields", "placements", "workspaces", "migrations")


def test_erasure_knows_every_table_and_column(treering):
    site = treering(**MODEL)
    found = {}
    for schema, table, columns in site.sql(COLUMNS):
        name = table if table in IN_EVERY_GRAPH else f"{_short(schema)}.{table}"
        found[name] = " ".join(sorted({*found.get(name, "").split(), *columns.split()}))
    assert found == {name: columns for name, (columns, _) in ERASED.items()} | WITHOUT_VALUES


def _short(schema):
    return re.sub(r"^treering_(default_+)?|__\d+", "", schema)


def test_erasure_knows_where_events_keep_values_and_authors():
    records = msgspec.inspect.multi_type_info(
        [*events.EVENTS.values(), *commands.COMMANDS.values()]
    )
    assert {
        name for each in records for name in _open_fields(each)
    } == WITH_VALUES | OF_AMENDMENTS | OF_ASSETS
    assert sorted(events.Metadata.__struct_fields__) == METADATA.split()


def _open_fields(kind, name=""):
    if isinstance(kind, AnyType) or getattr(kind, "cls", None) is events.PropertyValue:
        yield name
    elif isinstance(kind, StructType):
        yield from (x for each in kind.fields for x in _open_fields(each.type, each.encode_name))
    else:
        inner = kind.value_type if isinstance(kind, DictType) else getattr(kind, "item_type", None)
        parts = [inner] if inner else getattr(kind, "types", ())
        yield from (x for each in parts for x in _open_fields(each, name))
