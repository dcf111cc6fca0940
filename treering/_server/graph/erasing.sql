-- name: versions
SELECT found.* FROM json_array_elements_text(%s::json) AS asked (id), LATERAL (
    SELECT aggregate, stream, origin, valid_from, body::text FROM {schema}.{table}
    WHERE aggregate = asked.id AND body IS NOT NULL OFFSET 0
) AS found

-- name: rewrite_versions
UPDATE {schema}.{table} SET body = rewritten.body
FROM (
    SELECT found.row_id, (version ->> 4)::json AS body
    FROM json_array_elements(%s::json) AS version, LATERAL (
        SELECT ctid AS row_id FROM {schema}.{table}
        WHERE aggregate = version ->> 0 AND stream = (version ->> 1)::bigint
            AND origin = version ->> 2 AND valid_from = (version ->> 3)::bigint
            AND body IS NOT NULL
        OFFSET 0
    ) AS found
) AS rewritten
WHERE ctid = rewritten.row_id
RETURNING ctid::text, rewritten.body::text

-- name: drop_fields
-- Each comes with a position at which it is valid, and so lies in one of that position's eras.
DELETE FROM {schema}.fields WHERE ctid = ANY (ARRAY(
    SELECT found.row_id FROM json_array_elements(%s::json) AS key,
        LATERAL (SELECT (key ->> 2)::bigint) AS layer (position),
        (SELECT 9223372036854775807) AS ended (last), {eras}, LATERAL (
        SELECT ctid AS row_id FROM {schema}.fields
        WHERE aggregate = key ->> 0 AND stream = (key ->> 1)::bigint AND era = eras.era
            AND name = key ->> 3 AND kind = (key ->> 4)::smallint
            AND number = (key ->> 5)::double precision AND text = key ->> 6
        OFFSET 0
    ) AS found
))

-- name: are_held_elsewhere
SELECT EXISTS (
    SELECT FROM {schema}.nodes WHERE (body -> 'properties')::jsonb @> asked.pattern
        AND aggregate NOT IN (SELECT json_array_elements_text(%(ids)s::json))
    OFFSET 0
)
FROM jsonb_array_elements(%(patterns)s::jsonb) WITH ORDINALITY AS asked (pattern, number)
ORDER BY number
