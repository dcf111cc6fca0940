-- Candidates for lists. They build on `reads.sql`, and most need the columns of `listed.py`.

-- name: node_types
-- Steps from each type that is stored to the next.
WITH RECURSIVE {layer}, {node_slice}, used (stream, era, node_type) AS (
    SELECT stream, era, '' COLLATE "C" FROM node_slice
    UNION ALL
    SELECT stream, era, next.node_type FROM used, LATERAL (
        SELECT node_type FROM {schema}.nodes AS version
        WHERE {by_type} AND stream = used.stream AND era = used.era AND node_type > used.node_type
        ORDER BY node_type LIMIT 1
    ) AS next
)
SELECT DISTINCT node_type FROM used WHERE node_type <> ''

-- name: typed_slice
typed_slice AS (
    SELECT * FROM node_slice, unnest(%(types)s::text[]) AS asked (node_type)
)

-- name: valid_of_type
version.node_type = slice.node_type AND {valid}

-- name: placed_entries
-- Each with its type, unless a higher layer has changed the node, and its placement, if the point
-- shows the node.
SELECT kind, number, text, (
    SELECT CASE WHEN slice.stream = wanted.stream THEN node_type END FROM node_slice AS slice, LATERAL (
        SELECT valid_from, node_type FROM {schema}.nodes AS version
        WHERE aggregate = wanted.id AND origin = wanted.origin AND {valid} OFFSET 0
    ) AS version
    WHERE placed.origin IS NOT NULL
    ORDER BY valid_from DESC LIMIT 1
), id, placed.origin, parent, name, sort_key, tags
FROM entry AS wanted LEFT JOIN LATERAL ({placement_of_wanted}) AS placed
    ON placed.origin = wanted.origin

-- name: values
SELECT kind, number, text, stream, aggregate AS id, origin
FROM {schema}.fields AS version WHERE name = %(name)s AND {valid}

-- name: given_key
(%(kind)s::smallint, %(number)s::double precision, %(text)s)

-- name: values_above
WITH {layer}, {field_slice}, {node_slice}, {placement_slice}, entry AS (
    SELECT found.* FROM field_slice AS slice, LATERAL (
        {values} AND (kind, number, text) > {given_key} ORDER BY 1, 2, 3 LIMIT %(limit)s
    ) AS found
    ORDER BY 1, 2, 3 LIMIT %(limit)s
)
{placed_entries}

-- name: values_below
WITH {layer}, {field_slice}, {node_slice}, {placement_slice}, entry AS (
    SELECT found.* FROM field_slice AS slice, LATERAL (
        {values} AND (kind, number, text) < {given_key}
        ORDER BY 1 DESC, 2 DESC, 3 DESC LIMIT %(limit)s
    ) AS found
    ORDER BY 1 DESC, 2 DESC, 3 DESC LIMIT %(limit)s
)
{placed_entries}

-- name: values_at
WITH {layer}, {field_slice}, {node_slice}, {placement_slice}, entry AS (
    SELECT found.* FROM field_slice AS slice,
        LATERAL ({values} AND (kind, number, text) = {given_key} OFFSET 0) AS found
    LIMIT %(limit)s
)
{placed_entries}

-- name: times
SELECT 3 AS kind, {column} AS number, '' AS text, stream, aggregate AS id, origin
FROM {schema}.nodes AS version WHERE {valid_of_type}

-- name: times_above
WITH {layer}, {node_slice}, {typed_slice}, {placement_slice}, entry AS (
    SELECT found.* FROM typed_slice AS slice, LATERAL (
        {times} AND {column} > %(number)s::double precision ORDER BY number LIMIT %(limit)s
    ) AS found
    ORDER BY number LIMIT %(limit)s
)
{placed_entries}

-- name: times_below
WITH {layer}, {node_slice}, {typed_slice}, {placement_slice}, entry AS (
    SELECT found.* FROM typed_slice AS slice, LATERAL (
        {times} AND {column} < %(number)s::double precision ORDER BY number DESC LIMIT %(limit)s
    ) AS found
    ORDER BY number DESC LIMIT %(limit)s
)
{placed_entries}

-- name: times_at
WITH {layer}, {node_slice}, {typed_slice}, {placement_slice}, entry AS (
    SELECT found.* FROM typed_slice AS slice,
        LATERAL ({times} AND {column} = %(number)s::double precision OFFSET 0) AS found
    LIMIT %(limit)s
)
{placed_entries}

-- name: lacking
-- Steps from each shape to the next, and learns from one node of each whether they lack the
-- property or, without a name, a time of modification.
WITH RECURSIVE {layer}, {node_slice}, {typed_slice}, {placement_slice}, used AS (
    SELECT *, '-9223372036854775808'::bigint AS shape, false AS lacks_it FROM typed_slice
    UNION ALL
    SELECT stream, position, era, node_type, next.* FROM used, LATERAL (
        SELECT shape, CASE WHEN %(name)s::text IS NULL THEN last_modified IS NULL
            ELSE coalesce(json_typeof(body -> 'properties' -> %(name)s::text), 'null') = 'null'
        END
        FROM {schema}.nodes
        WHERE stream = used.stream AND era = used.era AND node_type = used.node_type
            AND shape > used.shape
        ORDER BY shape LIMIT 1
    ) AS next
), entry AS (
    SELECT found.* FROM (SELECT * FROM used WHERE lacks_it) AS slice, LATERAL (
        SELECT 0 AS kind, 0 AS number, '' AS text, stream, aggregate AS id, origin
        FROM {schema}.nodes AS version WHERE {valid_of_type} AND shape = slice.shape OFFSET 0
    ) AS found
    LIMIT %(limit)s
)
{placed_entries}

-- name: search
WITH {layer}, {node_slice}, {typed_slice}
SELECT count(*), json_agg(aggregate) FILTER (WHERE strpos(search_text, %(text)s) > 0) FROM (
    SELECT found.* FROM typed_slice AS slice, LATERAL (
        SELECT aggregate, search_text FROM {schema}.nodes AS version
        WHERE {valid_of_type} AND shape IS NOT NULL OFFSET 0
    ) AS found
    LIMIT %(limit)s
) AS scanned
