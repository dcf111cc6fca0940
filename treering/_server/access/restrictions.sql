-- name: has_permissions
-- As the index `nodes_with_permissions` spells it.
CASE
    WHEN strpos(body::text, '"flowPermissions"') > 0
    THEN body -> 'properties' ->> 'flowPermissions' <> '{}'
END

-- name: permissions
(body -> 'properties' -> 'flowPermissions')::text

-- name: any_permissions
SELECT FROM {schema}.nodes WHERE {has_permissions} LIMIT 1

-- name: any_used
SELECT FROM json_array_elements_text(%(ids)s::json) AS asked (id), LATERAL (
    SELECT FROM {schema}.nodes WHERE aggregate = asked.id AND valid_from <= %(position)s LIMIT 1
) AS version
LIMIT 1

-- name: all_permissions
SELECT DISTINCT aggregate, {permissions} FROM {schema}.nodes
WHERE {has_permissions} AND stream = ANY (%(streams)s::bigint[])

-- name: all_children
SELECT DISTINCT aggregate FROM json_array_elements_text(%(ids)s::json) AS asked (id), LATERAL (
    SELECT aggregate, stream FROM {schema}.placements WHERE parent = asked.id OFFSET 0
) AS version
WHERE stream = ANY (%(streams)s::bigint[])

-- name: streams_of_workspace
SELECT DISTINCT ON (body ->> 'stream') body::text FROM {schema}.workspaces
WHERE name = %(name)s AND valid_to > %(since)s AND valid_from <= %(position)s

-- name: judge
unnest(%(streams)s::bigint[], %(positions)s::bigint[]) AS judge (stream, since)

-- name: restricted_versions
{schema}.nodes WHERE {has_permissions} AND stream = node.stream AND aggregate || '' = node.id

-- name: last_permissions
-- Those that each node of these aggregates has, or had when it was removed. `born` tells a node
-- from its variants, and from a later one with its id, so it steps from each to the next.
WITH RECURSIVE node (id, stream, since, born) AS (
    SELECT id COLLATE "C", stream, since, -1::bigint
    FROM json_array_elements_text(%(ids)s::json) AS asked (id), {judge}
    UNION ALL
    SELECT id, stream, since, next.born FROM node, LATERAL (
        SELECT (body ->> 'born')::bigint AS born
        FROM {restricted_versions} AND (body ->> 'born')::bigint > node.born ORDER BY born LIMIT 1
    ) AS next
)
SELECT node.id, {permissions} FROM node, LATERAL (
    SELECT body, valid_to FROM {restricted_versions} AND (body ->> 'born')::bigint = node.born
        AND valid_to > node.since AND valid_from <= %(position)s
    ORDER BY valid_to DESC FETCH FIRST ROW WITH TIES
) AS version
WHERE NOT EXISTS (
    SELECT FROM {schema}.nodes AS later
    WHERE aggregate = node.id AND stream = node.stream AND era >= version.valid_to
        AND later.valid_to > version.valid_to AND valid_from <= %(position)s
        AND later.body ->> 'born' = version.body ->> 'born'
    OFFSET 0
)

-- name: last_ancestry
-- Pairs of a parent and its child, from these aggregates upwards: where each lies, or lay when it
-- was removed.
WITH RECURSIVE edge (parent, child) AS (
    SELECT json_array_elements_text(%(ids)s::json) COLLATE "C", '' COLLATE "C"
    UNION
    SELECT version.parent, edge.parent FROM edge, {judge}, LATERAL (
        SELECT parent, valid_to, lead(valid_from) OVER (PARTITION BY point ORDER BY valid_from)
        FROM {schema}.placements
        WHERE aggregate = edge.parent AND stream = judge.stream AND origin IS NOT NULL
            AND era >= judge.since AND valid_to > judge.since AND valid_from <= %(position)s
    ) AS version (parent, valid_to, next_from)
    WHERE version.parent <> '' AND valid_to IS DISTINCT FROM next_from
)
SELECT parent, child FROM edge WHERE child <> ''

-- name: ancestry
-- Pairs of a parent and its child, from these aggregates upwards, at any mix of points.
WITH RECURSIVE layer AS (
    SELECT * FROM unnest(%(streams)s::bigint[], %(positions)s::bigint[]) AS _ (stream, position)
), edge (parent, child) AS (
    SELECT json_array_elements_text(%(ids)s::json) COLLATE "C", '' COLLATE "C"
    UNION
    SELECT above.parent, edge.parent FROM edge, LATERAL (
        SELECT DISTINCT ON (point) parent FROM layer, LATERAL (
            SELECT point, parent, valid_from FROM {schema}.placements AS version
            WHERE aggregate = edge.parent AND version.stream = layer.stream
                AND version.valid_to > layer.position AND version.valid_from <= layer.position
            OFFSET 0
        ) AS version
        ORDER BY point, valid_from DESC
    ) AS above
    WHERE above.parent <> ''
)
SELECT parent, child FROM edge WHERE child <> ''
