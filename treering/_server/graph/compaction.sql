-- name: forks
SELECT DISTINCT (layer ->> 'stream')::bigint, (layer ->> 'position')::bigint
FROM {schema}.workspaces, json_array_elements(body -> 'inherited') AS layer
WHERE valid_to > %(horizon)s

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

-- name: has_last_permissions
(
    SELECT valid_to = next.valid_to AND body -> 'properties' ->> 'flowPermissions' <> '{}'
    FROM {schema}.nodes
    WHERE aggregate = next.aggregate AND stream = next.stream AND body IS NOT NULL
    ORDER BY valid_to DESC LIMIT 1
)

-- name: drop_ended_versions
-- Looks at the next versions by their end, and returns how far it got. Versions that a fork
-- shows stay; the cursor moves past them. So does the last version of a removed document that had
-- permissions, while a fork is older: they still say who may see the document there.
WITH next AS (
    SELECT ctid AS row_id, aggregate, stream, valid_from, valid_to FROM {schema}.{table}
    WHERE valid_to < 9223372036854775807 AND valid_to > %(after)s AND valid_to <= %(horizon)s
    ORDER BY valid_to FETCH FIRST (%(limit)s) ROWS WITH TIES
), dropped AS (
    DELETE FROM {schema}.{table} WHERE ctid = ANY (ARRAY(
        SELECT row_id FROM next WHERE NOT EXISTS (
            SELECT FROM unnest(%(streams)s::bigint[], %(positions)s::bigint[]) AS fork (stream, position)
            WHERE fork.stream = next.stream AND fork.position < next.valid_to
                AND (next.valid_from <= fork.position OR {has_last_permissions})
        )
    ))
)
SELECT max(valid_to) FROM next
