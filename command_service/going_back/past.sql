-- name: node_columns
stream, aggregate, origin, valid_from, valid_to, node_type, reference_targets, body, era

-- name: placement_columns
stream, aggregate, point, valid_from, valid_to, origin, parent, name, sort_key, tags, era

-- name: has_views
SELECT FROM pg_views WHERE schemaname = %s

-- name: start_anew
TRUNCATE {schema}.old_nodes, {schema}.old_placements;
UPDATE {schema}.kept SET position = 0;
CREATE VIEW {schema}.workspaces AS TABLE {log}.workspaces;
CREATE VIEW {schema}.nodes AS
    SELECT {node_columns} FROM {log}.nodes
    UNION ALL SELECT {node_columns} FROM {schema}.old_nodes;
CREATE VIEW {schema}.placements AS
    SELECT {placement_columns} FROM {log}.placements
    UNION ALL SELECT {placement_columns} FROM {schema}.old_placements

-- name: spare_replay
-- Applying events does not need it, and it takes the longest to write.
DROP INDEX {replay}.nodes_by_property

-- name: archive_replayed
INSERT INTO {schema}.{old_table}
SELECT *, %s FROM {replay}.{table} AS version
WHERE NOT EXISTS (
    SELECT FROM {log}.{table}
    WHERE (aggregate, stream, {key}, valid_from)
        = (version.aggregate, version.stream, version.{key}, version.valid_from)
    OFFSET 0
)

-- name: drop_replay
DROP SCHEMA {replay} CASCADE

-- name: kept
SELECT position FROM {schema}.kept

-- name: keep_from
UPDATE {schema}.kept SET position = %(position)s WHERE position < %(position)s

-- name: drop_archived
DELETE FROM {schema}.{old_table} WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM {schema}.{old_table} WHERE archived_at <= %s LIMIT 1000
))

-- name: now
SELECT now()

-- name: last_recorded_until
-- By halving, since time never runs backwards in the log.
WITH RECURSIVE search (low, high) AS (
    SELECT 0::bigint, coalesce(max(position), 0) FROM {log}.events
    UNION ALL
    SELECT CASE WHEN is_until THEN middle ELSE low END,
        CASE WHEN is_until THEN high ELSE middle - 1 END
    FROM search, LATERAL (
        SELECT position AS middle, recorded_at <= %s AS is_until FROM {log}.events
        WHERE position = (low + high + 1) / 2 OFFSET 0
    ) AS probe
    WHERE low < high
)
SELECT max(low) FROM search

-- name: last_end_until
SELECT position FROM {log}.events WHERE position <= %s AND ends_request
ORDER BY position DESC LIMIT 1

-- name: first_end_from
SELECT position FROM {log}.events WHERE position >= %s AND ends_request ORDER BY position LIMIT 1

-- name: turning_points
-- A request's workspace events, its records of migrations, and its first event in each stream.
SELECT type, payload::text FROM (
    SELECT min(position) AS position FROM {log}.events
    WHERE position > %(after)s AND position <= %(until)s
        AND (stream IS NOT NULL OR aggregate IS NULL OR type = 'MigrationWasRecorded')
    GROUP BY coalesce(stream, -position)
) AS first, LATERAL (
    SELECT type, payload FROM {log}.events WHERE position = first.position OFFSET 0
) AS event
ORDER BY position

-- name: workspace_versions
SELECT valid_from, valid_to FROM {log}.workspaces WHERE name = %s AND valid_to > %s ORDER BY valid_to
