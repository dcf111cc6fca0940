-- name: has_permissions
-- As the index `nodes_with_permissions` spells it.
CASE
    WHEN strpos(body::text, '"flowPermissions"') > 0
    THEN body -> 'properties' ->> 'flowPermissions' <> '{}'
END

-- name: has_restrictions
EXISTS (SELECT FROM {schema}.nodes WHERE {has_permissions})

-- name: forks
-- The later streams of a fork's base say who may see what in it, so they count as forked at their
-- start.
WITH fork AS (
    SELECT DISTINCT (layer ->> 'stream')::bigint AS stream, (layer ->> 'position')::bigint
    FROM {schema}.workspaces, json_array_elements(body -> 'inherited') AS layer
    WHERE valid_to > %(horizon)s
), named AS (
    SELECT DISTINCT name, (body ->> 'stream')::bigint AS stream FROM {schema}.workspaces
)
TABLE fork
UNION
SELECT later.stream, later.stream
FROM named AS base JOIN named AS later ON later.name = base.name AND later.stream > base.stream
WHERE base.stream IN (SELECT stream FROM fork) AND {has_restrictions}

-- name: ended_streams
-- Workspace versions themselves are never dropped: they are small, and preconditions need them.
SELECT stream FROM (
    SELECT (body ->> 'stream')::bigint AS stream FROM {schema}.workspaces
    GROUP BY 1 HAVING max(valid_to) <= %(horizon)s
) AS ended
WHERE EXISTS (
    SELECT FROM {schema}.nodes WHERE valid_from > 0 AND stream = ended.stream OFFSET 0
) OR EXISTS (
    SELECT FROM {schema}.placements WHERE valid_from > 0 AND stream = ended.stream OFFSET 0
)

-- name: drop_from_stream
DELETE FROM {schema}.{table} WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM {schema}.{table} WHERE valid_from > 0 AND stream = %(stream)s LIMIT %(limit)s
))

-- name: into_archive
INSERT INTO {archive}.{old_table} SELECT *, %(horizon)s FROM dropped

-- name: archive_from_stream
WITH dropped AS ({drop_from_stream} RETURNING *) {into_archive}

-- name: next_versions
SELECT ctid AS row_id, * FROM {schema}.{table}
WHERE valid_to < 9223372036854775807 AND valid_to > %(after)s AND valid_to <= %(horizon)s
ORDER BY valid_to FETCH FIRST (%(limit)s) ROWS WITH TIES

-- name: older_forks
SELECT FROM unnest(%(streams)s::bigint[], %(positions)s::bigint[]) AS fork (stream, position)
WHERE fork.stream = next.stream AND fork.position < next.valid_to

-- name: later_versions
SELECT FROM {schema}.{table} AS later
WHERE aggregate = next.aggregate AND stream = next.stream
    AND era >= next.valid_to AND valid_to > next.valid_to

-- name: dropping_nodes
-- Looks at the next versions by their end, and returns how far it got. Versions that a fork
-- shows stay; the cursor moves past them. So does the last version of a removed node that had
-- permissions, while a fork is older: they still say who may see the node there.
WITH next AS ({next_versions}), dropped AS (
    DELETE FROM {schema}.nodes WHERE ctid = ANY (ARRAY(
        SELECT row_id FROM next WHERE NOT EXISTS (
            {older_forks} AND (next.valid_from <= fork.position OR CASE WHEN {has_permissions} THEN
                NOT EXISTS ({later_versions} AND later.body ->> 'born' = next.body ->> 'born')
            END)
        )
    ))
    RETURNING *
)

-- name: drop_ended_nodes
{dropping_nodes} SELECT max(valid_to) FROM next

-- name: archive_ended_nodes
{dropping_nodes}, archived AS ({into_archive}) SELECT max(valid_to) FROM next

-- name: dropping_placements
-- Likewise. The last place of a removed node may have been below a restricted document.
WITH next AS ({next_versions}), dropped AS (
    DELETE FROM {schema}.placements WHERE ctid = ANY (ARRAY(
        SELECT row_id FROM next WHERE NOT EXISTS (
            {older_forks} AND (next.valid_from <= fork.position OR {has_restrictions} AND NOT EXISTS (
                {later_versions} AND point = next.point AND valid_from = next.valid_to
                    AND origin IS NOT NULL
                OFFSET 0
            ))
        )
    ))
    RETURNING *
)

-- name: drop_ended_placements
{dropping_placements} SELECT max(valid_to) FROM next

-- name: archive_ended_placements
{dropping_placements}, archived AS ({into_archive}) SELECT max(valid_to) FROM next

-- name: drop_ended_fields
WITH next AS ({next_versions}), dropped AS (
    DELETE FROM {schema}.fields WHERE ctid = ANY (ARRAY(
        SELECT row_id FROM next WHERE NOT EXISTS ({older_forks} AND next.valid_from <= fork.position)
    ))
)
SELECT max(valid_to) FROM next
