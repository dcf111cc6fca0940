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

-- name: last_permissions
-- Those of an aggregate's newest version in each stream, even if it has been removed `since`.
SELECT asked.id, {permissions}
FROM json_array_elements_text(%(ids)s::json) AS asked (id),
    unnest(%(streams)s::bigint[]) AS base (stream),
    LATERAL (
        SELECT body FROM {schema}.nodes
        WHERE aggregate = asked.id AND stream = base.stream AND body IS NOT NULL
            AND valid_to > %(since)s AND valid_from <= %(position)s
        ORDER BY valid_to DESC FETCH FIRST ROW WITH TIES
    ) AS newest
WHERE {has_permissions}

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
