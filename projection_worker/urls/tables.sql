-- name: ids_with_segments
-- Steps from each id to the next, past its versions.
SELECT asked.segment, found.aggregate
FROM json_array_elements_text(%(segments)s::json) AS asked (segment), LATERAL (
    WITH RECURSIVE holder (aggregate) AS (
        SELECT '' COLLATE "C"
        UNION ALL
        SELECT next.aggregate FROM holder, LATERAL (
            SELECT aggregate FROM {schema}.nodes
            WHERE normalize(body -> 'properties' ->> 'uriPathSegment') = normalize(asked.segment)
                AND body -> 'properties' ->> 'uriPathSegment' IS NOT NULL
                AND aggregate || '' > holder.aggregate
            ORDER BY aggregate || '' LIMIT 1
        ) AS next
    )
    SELECT aggregate FROM holder OFFSET 1 LIMIT %(limit)s
) AS found

-- name: add_departures
COPY {schema}.departures (point, digest, position, aggregate, was_hidden, segments) FROM STDIN

-- name: copy_departures
INSERT INTO {schema}.departures
SELECT %(target)s, digest, position, aggregate, was_hidden, segments FROM {schema}.departures
WHERE point = %(source)s
ON CONFLICT DO NOTHING

-- name: used_segments
SELECT DISTINCT key, value FROM {schema}.departures, jsonb_each_text(segments)
WHERE segments ?| %(ids)s::text[] AND key = ANY (%(ids)s::text[])

-- name: forget_departures
-- A row that does not tell its segments goes if its page has ever been seen below one of these.
WITH RECURSIVE below (aggregate) AS (
    SELECT unnest(%(ids)s::text[]) COLLATE "C"
    UNION
    SELECT placements.aggregate FROM below JOIN {schema}.placements ON parent = below.aggregate
)
DELETE FROM {schema}.departures
WHERE CASE WHEN segments IS NULL THEN aggregate IN (TABLE below)
    ELSE segments @> ANY (%(erased)s::jsonb[])
END

-- name: former_holders
-- Steps from each page to the next, and takes only its last departures.
WITH RECURSIVE holder (digest, number, aggregate) AS (
    SELECT *, '' COLLATE "C" FROM unnest(%(digests)s::bytea[]) WITH ORDINALITY
    UNION ALL
    SELECT digest, number, next.aggregate FROM holder, LATERAL (
        SELECT aggregate FROM {schema}.departures
        WHERE point = %(point)s AND digest = holder.digest AND aggregate > holder.aggregate
        ORDER BY aggregate LIMIT 1
    ) AS next
)
SELECT aggregate FROM holder, unnest(ARRAY[false, true]) AS kind (was_hidden), LATERAL (
    SELECT position FROM {schema}.departures
    WHERE point = %(point)s AND digest = holder.digest AND aggregate = holder.aggregate
        AND was_hidden = kind.was_hidden AND position <= %(position)s
    ORDER BY position DESC LIMIT 1
) AS last
GROUP BY aggregate
ORDER BY min(number) > 1, max(position) FILTER (WHERE NOT was_hidden) DESC NULLS LAST,
    max(position) DESC, aggregate
LIMIT 10

-- name: add_imported_sites
INSERT INTO {schema}.imported_sites VALUES (%(position)s, %(stream)s, %(sites)s)

-- name: imported_sites
SELECT position, stream, sites::text FROM {schema}.imported_sites ORDER BY position DESC

-- name: served_by_0_1
SELECT position, upgraded_at FROM {schema}.urls_served_by_0_1 WHERE repository = %s
