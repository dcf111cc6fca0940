-- Ids and counts, from all over a workspace. They build on `reads.sql`.

-- name: valid_in_a_layer
EXISTS (
    SELECT FROM layer WHERE version.stream = layer.stream
        AND version.valid_to > layer.position AND version.valid_from <= layer.position
    OFFSET 0
)

-- name: child_ids
WITH {layer}, {placement_slice}
SELECT DISTINCT aggregate FROM placement_slice AS slice, LATERAL (
    SELECT aggregate FROM {schema}.placements AS version WHERE parent = %(parent)s AND {valid}
    OFFSET 0
) AS found

-- name: named_child_ids
WITH {layer}, {placement_slice}
SELECT DISTINCT aggregate FROM placement_slice AS slice, LATERAL (
    SELECT aggregate FROM {schema}.placements AS version
    WHERE parent || '/' || name = %(path)s AND name IS NOT NULL AND {valid}
    OFFSET 0
) AS found

-- name: ids_with_properties
WITH {layer}
SELECT aggregate FROM {schema}.nodes AS version
WHERE (body -> 'properties')::jsonb @> %(properties)s::jsonb AND {valid_in_a_layer}
LIMIT %(limit)s

-- name: ids_with_value
WITH {layer}, {field_slice}
SELECT found.aggregate FROM field_slice AS slice, LATERAL (
    SELECT DISTINCT aggregate FROM (
        SELECT aggregate FROM {schema}.fields AS version
        WHERE name = %(name)s AND kind = %(kind)s::smallint
            AND number = %(number)s::double precision AND text = %(text)s AND {valid}
        ORDER BY aggregate OFFSET 0
    ) AS holder
    ORDER BY aggregate LIMIT %(limit)s
) AS found
LIMIT %(limit)s

-- name: ids_with_field
WITH {layer}, {field_slice}
SELECT found.aggregate FROM field_slice AS slice, LATERAL (
    SELECT aggregate FROM {schema}.fields AS version WHERE name = %(name)s AND {valid}
    ORDER BY kind, number, text LIMIT %(limit)s
) AS found

-- name: ids_with_any_field
WITH {layer}, {field_slice}
SELECT DISTINCT aggregate
FROM json_array_elements_text(%(names)s::json) AS asked (name), field_slice AS slice, LATERAL (
    SELECT aggregate FROM {schema}.fields AS version WHERE name = asked.name AND {valid} OFFSET 0
) AS found

-- name: next_referrers
WITH {layer}, {field_slice}
SELECT found.* FROM field_slice AS slice, LATERAL (
    SELECT text, aggregate FROM {schema}.fields AS version
    WHERE name = %(name)s AND kind = 0 AND number = 0 AND {valid}
        AND (text, aggregate) > (%(place)s, %(after)s)
    ORDER BY text, aggregate LIMIT %(limit)s
) AS found
ORDER BY text, aggregate LIMIT %(limit)s

-- name: next_ids
-- Of any stream and time. Steps from each id to the next.
WITH RECURSIVE stored (aggregate) AS (
    SELECT %(after)s::text COLLATE "C"
    UNION ALL
    SELECT next.aggregate FROM stored, LATERAL (
        SELECT aggregate FROM {schema}.nodes WHERE aggregate > stored.aggregate
        ORDER BY aggregate LIMIT 1
    ) AS next
)
SELECT aggregate FROM stored OFFSET 1 LIMIT %(limit)s

-- name: by_type
-- As the index `nodes_by_type` spells it.
version.node_type IS NOT NULL AND version.valid_to > 0

-- name: next_ids_of_type
WITH {layer}, {node_slice}
SELECT aggregate FROM node_slice AS slice, LATERAL (
    SELECT aggregate FROM {schema}.nodes AS version
    WHERE {by_type} AND node_type = %(node_type)s AND aggregate > %(after)s AND {valid}
    ORDER BY aggregate LIMIT %(limit)s
) AS found
ORDER BY aggregate LIMIT %(limit)s

-- name: next_ids_with_tag
-- Steps from each set of tags that is in use to the next, and reads those that may have the tag.
WITH RECURSIVE {layer}, {placement_slice}, used (stream, position, era, tags) AS (
    SELECT *, '{}'::text[] FROM placement_slice
    UNION ALL
    SELECT stream, position, era, next.tags FROM used, LATERAL (
        SELECT tags[1:16] AS tags FROM {schema}.placements
        WHERE stream = used.stream AND era = used.era AND tags[1:16] > used.tags AND tags <> '{}'
        ORDER BY tags[1:16] LIMIT 1
    ) AS next
)
SELECT found.aggregate
FROM (SELECT * FROM used WHERE %(tag)s = ANY (tags) OR cardinality(tags) = 16) AS slice, LATERAL (
    SELECT aggregate FROM {schema}.placements AS version
    WHERE tags[1:16] = slice.tags AND tags <> '{}' AND aggregate > %(after)s AND {valid}
    ORDER BY aggregate LIMIT %(limit)s
) AS found
ORDER BY aggregate LIMIT %(limit)s

-- name: all_nodes
-- Some may be replaced in a higher layer.
SELECT version.* FROM node_slice AS slice, LATERAL (
    SELECT stream, aggregate, origin, valid_from, node_type FROM {schema}.nodes AS version
    WHERE {by_type} AND {valid} OFFSET 0
) AS version

-- name: count_placements
WITH {layer}, {node_slice}, {placement_slice}
SELECT count(origin)
FROM (SELECT DISTINCT aggregate FROM ({all_nodes}) AS version) AS wanted (id),
    LATERAL ({placement_of_wanted}) AS found

-- name: count_nodes_by_type
WITH {layer}, {node_slice}
SELECT node_type, count(*) FROM ({all_nodes}) AS version
WHERE NOT EXISTS (
    SELECT FROM node_slice AS above, LATERAL (
        SELECT FROM {schema}.nodes AS newer
        WHERE {is_newer}
            AND newer.aggregate = version.aggregate AND newer.origin = version.origin
        LIMIT 1
    ) AS newer
    OFFSET 0
)
GROUP BY node_type

-- name: doubled_placements
-- It checks the table itself, and so looks at every row.
WITH {layer}
SELECT aggregate, point FROM {schema}.placements AS version
WHERE origin IS NOT NULL AND {valid_in_a_layer}
GROUP BY aggregate, point, stream HAVING count(*) > 1

-- name: began_between
valid_from > 0 AND stream = %(stream)s AND valid_from > %(after)s AND valid_from <= %(until)s

-- name: ended_between
-- Only a root stream removes without a tombstone.
valid_to < 9223372036854775807 AND %(is_root)s AND stream + 0 = %(stream)s
AND valid_to > %(after)s AND valid_to <= %(until)s

-- name: changed_ids
SELECT aggregate FROM {schema}.nodes WHERE {began_between}
UNION SELECT aggregate FROM {schema}.placements WHERE {began_between}
UNION SELECT aggregate FROM {schema}.placements WHERE {ended_between}
ORDER BY aggregate
