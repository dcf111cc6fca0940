-- A workspace is a list of layers, and of a key's versions the newest that is valid in one of
-- them counts. Lateral subqueries that end in LIMIT or OFFSET 0 fix the order of each join, so
-- that a plan made on an empty table is still right on a large one.

-- name: layer
layer AS (
    SELECT * FROM unnest(%(streams)s::bigint[], %(positions)s::bigint[]) AS _ (stream, position)
)

-- name: ended_later
valid_to < 9223372036854775807 AND valid_to > layer.position

-- name: eras
-- Those that can hold a version that is valid at the layer's position; see the migration `eras`.
-- If none has ended since, that is the one of the present versions.
LATERAL (
    SELECT DISTINCT layer.position | mask
    FROM unnest('{63,4095,262143,16777215,1073741823,9223372036854775807}'::bigint[]) AS mask
    WHERE mask = 9223372036854775807 OR mask >> 6 < ended.last
) AS eras (era)

-- name: node_slice
-- A slice is an era of a layer.
node_slice AS MATERIALIZED (
    SELECT stream, position, era FROM layer,
        LATERAL (SELECT max(valid_to) FROM {schema}.nodes WHERE {ended_later}) AS ended (last), {eras}
)

-- name: placement_slice
placement_slice AS MATERIALIZED (
    SELECT stream, position, era FROM layer,
        LATERAL (SELECT max(valid_to) FROM {schema}.placements WHERE {ended_later}) AS ended (last),
        {eras}
)

-- name: field_slice
field_slice AS MATERIALIZED (
    SELECT stream, position, era FROM layer,
        LATERAL (SELECT max(valid_to) FROM {schema}.fields WHERE {ended_later}) AS ended (last), {eras}
)

-- name: valid
version.stream = slice.stream AND version.era = slice.era
AND version.valid_to > slice.position AND version.valid_from <= slice.position

-- name: workspace
SELECT body::text FROM (
    SELECT * FROM {schema}.workspaces WHERE name = %(name)s AND valid_to > %(position)s
    ORDER BY valid_to LIMIT 1
) AS next
WHERE valid_from <= %(position)s

-- name: workspaces
-- Steps from each name to the next.
WITH RECURSIVE named (name) AS (
    SELECT min(name) FROM {schema}.workspaces
    UNION ALL
    SELECT (SELECT min(name) FROM {schema}.workspaces WHERE name > named.name)
    FROM named WHERE name IS NOT NULL
)
SELECT body::text FROM named, LATERAL (
    SELECT * FROM {schema}.workspaces WHERE name = named.name AND valid_to > %(position)s
    ORDER BY valid_to LIMIT 1
) AS next
WHERE valid_from <= %(position)s
ORDER BY named.name

-- name: aggregates
WITH {layer}, {node_slice}, {placement_slice}
SELECT asked.id, found.point, found.body, found.origin, found.parent, found.name, found.sort_key,
    found.tags
FROM json_array_elements_text(%(ids)s::json) AS asked (id), LATERAL (
    SELECT valid_from, NULL AS point, body::text, origin, NULL AS parent, NULL AS name,
        NULL AS sort_key, NULL AS tags
    FROM node_slice AS slice, LATERAL (
        SELECT * FROM {schema}.nodes AS version WHERE aggregate = asked.id AND {valid} OFFSET 0
    ) AS version
    UNION ALL
    SELECT valid_from, point, NULL, origin, parent, name, sort_key, tags
    FROM placement_slice AS slice, LATERAL (
        SELECT * FROM {schema}.placements AS version WHERE aggregate = asked.id AND {valid} OFFSET 0
    ) AS version
    OFFSET 0
) AS found
ORDER BY found.valid_from

-- name: placement_of_wanted
SELECT version.* FROM placement_slice AS slice, LATERAL (
    SELECT * FROM {schema}.placements AS version
    WHERE aggregate = wanted.id AND point = %(point)s AND {valid}
    OFFSET 0
) AS version
ORDER BY valid_from DESC LIMIT 1

-- name: line
line AS (
    SELECT aggregate, origin, parent, name, sort_key, tags
    FROM start AS wanted, LATERAL ({placement_of_wanted}) AS found
    UNION
    SELECT aggregate, origin, parent, name, sort_key, tags
    FROM (SELECT parent FROM line WHERE parent <> '') AS wanted (id),
        LATERAL ({placement_of_wanted}) AS found
)

-- name: lineages
WITH RECURSIVE {layer}, {placement_slice},
    start (id) AS (SELECT json_array_elements_text(%(ids)s::json)), {line}
SELECT * FROM line WHERE origin IS NOT NULL

-- name: body_of_wanted
SELECT body::text FROM node_slice AS slice, LATERAL (
    SELECT valid_from, body FROM {schema}.nodes AS version
    WHERE aggregate = wanted.aggregate AND origin = wanted.origin AND {valid} AND body IS NOT NULL
    ORDER BY valid_to LIMIT 1
) AS version
ORDER BY valid_from DESC LIMIT 1

-- name: nodes
WITH {layer}, {node_slice}
SELECT ({body_of_wanted}) FROM (
    SELECT key ->> 0 AS aggregate, key ->> 1 AS origin, number
    FROM json_array_elements(%(keys)s::json) WITH ORDINALITY AS asked (key, number)
) AS wanted
ORDER BY number

-- name: is_newer
-- Than the version, and valid in another layer. The numbers of streams do not tell their order.
above.stream <> version.stream AND above.position >= version.valid_from
AND newer.stream = above.stream AND newer.era = above.era
AND newer.valid_to > above.position AND newer.valid_from <= above.position
AND (newer.valid_from, above.stream) > (version.valid_from, version.stream)

-- name: not_replaced_above
NOT EXISTS (
    SELECT FROM placement_slice AS above, LATERAL (
        SELECT FROM {schema}.placements AS newer
        WHERE {is_newer}
            AND newer.aggregate = version.aggregate AND newer.point = version.point
        LIMIT 1
    ) AS newer
    OFFSET 0
)

-- name: next_children
-- Ordered by what is indexed and no more: to break ties, the planner would sort all siblings.
SELECT aggregate, origin, parent, name, sort_key, tags FROM {schema}.placements AS version
WHERE parent = asked.parent AND point = %(point)s AND {valid}
    AND left(sort_key, 256) >= left(asked.sort_key, 256) AND sort_key > asked.sort_key
    AND {not_replaced_above}
ORDER BY left(sort_key, 256) FETCH FIRST (%(limit)s) ROWS WITH TIES

-- name: children_forwards
WITH {layer}, {placement_slice}
SELECT child.* FROM json_each_text(%(after)s::json) AS asked (parent, sort_key),
    placement_slice AS slice, LATERAL ({next_children}) AS child

-- name: children_backwards
WITH {layer}, {placement_slice}
SELECT child.* FROM json_each_text(%(after)s::json) AS asked (parent, sort_key),
placement_slice AS slice, LATERAL (
    SELECT aggregate, origin, parent, name, sort_key, tags FROM {schema}.placements AS version
    WHERE parent = asked.parent AND point = %(point)s AND {valid}
        AND left(sort_key, 256) <= left(asked.sort_key, 256) AND sort_key < asked.sort_key
        AND {not_replaced_above}
    ORDER BY left(sort_key, 256) DESC FETCH FIRST (%(limit)s) ROWS WITH TIES
) AS child

-- name: newest_line
newest AS MATERIALIZED (
    SELECT position, (
        SELECT body FROM {schema}.workspaces
        WHERE name = %(workspace)s AND valid_to > position AND valid_from <= position
    ) AS workspace
    FROM (SELECT max(position) AS position FROM {schema}.moments) AS moment
), layer AS MATERIALIZED (
    SELECT (workspace ->> 'stream')::bigint AS stream, position FROM newest
    UNION ALL
    SELECT lower.* FROM newest,
        json_to_recordset(workspace -> 'inherited') AS lower (stream bigint, position bigint)
), {node_slice}, {placement_slice}, start (id) AS (SELECT %(id)s::text COLLATE "C"), {line}

-- name: node_with_surroundings
-- This statement and the next give at least one row.
WITH RECURSIVE {newest_line}
SELECT position, workspace::text, near.* FROM newest LEFT JOIN (
    SELECT false AS is_child, wanted.*, CASE WHEN aggregate = %(id)s THEN ({body_of_wanted}) END
    FROM line AS wanted WHERE origin IS NOT NULL
) AS near ON true

-- name: children_with_surroundings
WITH RECURSIVE {newest_line}
SELECT position, workspace::text, near.* FROM newest LEFT JOIN (
    SELECT false AS is_child, *, NULL FROM line WHERE origin IS NOT NULL
    UNION ALL
    SELECT true, wanted.*, ({body_of_wanted})
    FROM (SELECT id, '' FROM start) AS asked (parent, sort_key), placement_slice AS slice,
        LATERAL ({next_children}) AS wanted
) AS near ON true
