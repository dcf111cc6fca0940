-- name: ids_with_segments
SELECT asked.segment, found.aggregate
FROM json_array_elements_text(%(segments)s::json) AS asked (segment), LATERAL (
    SELECT aggregate FROM {schema}.nodes
    WHERE body -> 'properties' ->> 'uriPathSegment' = asked.segment
    LIMIT %(limit)s
) AS found

-- name: add_departures
COPY {schema}.departures (point, digest, position, aggregate, was_hidden) FROM STDIN

-- name: copy_departures
INSERT INTO {schema}.departures
SELECT %(target)s, digest, position, aggregate, was_hidden FROM {schema}.departures
WHERE point = %(source)s
ON CONFLICT DO NOTHING

-- name: former_holders
SELECT aggregate FROM {schema}.departures
WHERE point = %(point)s AND digest = %(digest)s AND position <= %(position)s
GROUP BY aggregate
ORDER BY max(position) FILTER (WHERE NOT was_hidden) DESC NULLS LAST, max(position) DESC
LIMIT 10
