-- name: touched_at
WITH touched (position) AS (
    SELECT found.position FROM json_array_elements_text(%s::json) AS asked (id), LATERAL (
        SELECT unnest(ARRAY[valid_from, valid_to]) FROM {schema}.nodes WHERE aggregate = asked.id
        UNION
        SELECT unnest(ARRAY[valid_from, valid_to]) FROM {schema}.placements WHERE aggregate = asked.id
    ) AS found (position)
    WHERE found.position < 9223372036854775807
)
TABLE touched
UNION
SELECT (SELECT min(position) FROM {schema}.moments WHERE position >= touched.position) FROM touched

-- name: oldest_moment
SELECT position, CASE WHEN position > 0 THEN recorded_at END FROM {schema}.moments
ORDER BY position LIMIT 1

-- name: lock
SELECT pg_advisory_xact_lock(hashtextextended('erasures ' || %(repository)s, 0))

-- name: note
INSERT INTO treering_worker.erasures (repository, event_id, awaited, erased)
SELECT %(repository)s, %(event_id)s, awaited, CASE WHEN awaited <> '{}' THEN %(erased)s::json END
FROM (SELECT ARRAY(
    SELECT id FROM treering_worker.copies
    WHERE repository = %(repository)s AND id <> %(copy)s AND position < %(position)s
        AND subscription = ANY (%(subscriptions)s::text[])
) AS awaited) AS behind
ON CONFLICT DO NOTHING

-- name: noted
SELECT erased::text FROM treering_worker.erasures
WHERE repository = %(repository)s AND event_id = %(event_id)s AND %(copy)s = ANY (awaited)
    AND erased IS NOT NULL

-- name: reach
UPDATE treering_worker.erasures
SET awaited = array_remove(awaited, %(copy)s::bigint),
    erased = CASE WHEN awaited <> ARRAY[%(copy)s::bigint] THEN erased END
WHERE repository = %(repository)s AND event_id = %(event_id)s

-- name: any
SELECT FROM treering_worker.erasures WHERE repository = %(repository)s LIMIT 1

-- name: stop_waiting
UPDATE treering_worker.erasures SET erased = NULL
WHERE repository = %(repository)s AND erased IS NOT NULL AND (
    noted_at < now() - interval '1 day'
    OR NOT EXISTS (SELECT FROM treering_worker.copies WHERE id = ANY (awaited))
)
