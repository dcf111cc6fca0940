-- name: head
SELECT position, {stamp} FROM {schema}.head

-- name: stamp_at
SELECT {stamp} FROM {schema}.events WHERE position = %s

-- name: last_stamped_until
SELECT position FROM {schema}.events WHERE position < %(position)s AND {stamp} <= %(stamp)s
ORDER BY position DESC LIMIT 1

-- name: lock_head
-- Time never runs backwards in the log, so a time can be turned into a position.
SELECT position, {stamp}, greatest(recorded_at, clock_timestamp(), %s::timestamptz)
FROM {schema}.head FOR UPDATE

-- name: advance_head
-- A notification would wake each listening session in the database, so a lone replica sends none.
UPDATE {schema}.head SET position = %s, recorded_at = %s
RETURNING (SELECT pg_notify(%s, %s) FROM treering_command.processes WHERE id <> %s LIMIT 1)

-- name: end_request
UPDATE {schema}.events SET ends_request = true WHERE position = %s

-- name: within_size
-- At least one event, and then as many as fit.
SELECT position, id, type, payload::text, metadata::text, recorded_at, request_id, ends_request
FROM (SELECT *, sum(size) OVER (ORDER BY position) AS total FROM next) AS measured
WHERE total <= %(bytes)s OR total = size
ORDER BY position

-- name: events_after
WITH next AS (
    SELECT * FROM {schema}.events WHERE position > %(after)s ORDER BY position LIMIT %(limit)s
)
{within_size}

-- name: continuation
-- At least one row.
SELECT head.position, log_id, there.id, there.stamp, following.*
FROM {schema}.head
LEFT JOIN (SELECT id, {stamp} AS stamp FROM {schema}.events WHERE position = %(after)s) AS there
    ON true
LEFT JOIN ({events_after}) AS following ON true
ORDER BY following.position

-- name: stream_events
WITH next AS (
    SELECT * FROM {schema}.events
    WHERE (stream, position) > (%(stream)s, %(after)s)
        AND (stream, position) <= (%(stream)s, %(until)s) AND stream IS NOT NULL
        AND (superseded_at <= %(until)s) IS NOT TRUE
    ORDER BY stream, position LIMIT %(limit)s
)
{within_size}

-- name: in_a_layer
EXISTS (
    SELECT FROM unnest(%(streams)s::bigint[], %(positions)s::bigint[]) AS layer (stream, position)
    WHERE layer.stream = events.stream AND layer.position >= events.position
        AND (events.superseded_at <= layer.position) IS NOT TRUE
    OFFSET 0
)

-- name: node_events
WITH next AS (
    SELECT * FROM {schema}.events
    WHERE (aggregate, position) > (%(aggregate)s, %(after)s) AND aggregate <= %(aggregate)s
        AND {in_a_layer}
    ORDER BY aggregate, position LIMIT %(limit)s
)
{within_size}

-- name: last_tagging
SELECT position, id, type, payload::text, metadata::text, recorded_at, request_id, ends_request
FROM {schema}.events
WHERE (aggregate, position) < (%(aggregate)s, %(before)s) AND aggregate >= %(aggregate)s
    AND type = 'SubtreeWasTagged' AND {in_a_layer}
ORDER BY aggregate DESC, position DESC LIMIT 1

-- name: columns
position, id, type, payload::text, metadata::text, recorded_at, request_id, ends_request

-- name: event_at
SELECT {columns} FROM {schema}.events WHERE position = %(position)s

-- name: earlier_events
SELECT {columns} FROM {schema}.events
WHERE (aggregate, position) < (%(aggregate)s, %(before)s) AND aggregate >= %(aggregate)s
    AND {in_a_layer}
    AND (aggregate = '' OR type LIKE '%%WasCreated' OR strpos(payload::text, %(name)s) > 0)
ORDER BY aggregate DESC, position DESC LIMIT %(limit)s

-- name: any_contested
SELECT FROM {schema}.events
WHERE stream + 0 = %s AND strpos(metadata::text, '"contested":[{"origin":') > 0
    AND superseded_at IS NULL
LIMIT 1

-- name: last_node_events
SELECT asked.id, (
    SELECT position FROM {schema}.events
    WHERE aggregate >= asked.id AND aggregate <= asked.id AND %(type)s IN ('', type)
        AND {in_a_layer}
    ORDER BY aggregate DESC, position DESC LIMIT 1
)
FROM json_array_elements_text(%(ids)s::json) AS asked (id)

-- name: known_requests
SELECT known.* FROM json_array_elements_text(%s::json) AS asked (id), LATERAL (
    SELECT id, position, event_count, skipped::text,
        coalesce((SELECT {stamp} FROM {schema}.events WHERE position = requests.position), 0)
    FROM {schema}.requests
    WHERE id = asked.id OFFSET 0
) AS known

-- name: forget_requests
DELETE FROM {schema}.requests WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM {schema}.requests WHERE recorded_at < now() - %s::interval LIMIT 1000
))

-- name: stream_length
SELECT count(*) FROM {schema}.events WHERE stream = %s AND position <= %s

-- name: request_beginnings
-- A request may end in another stream, as a publish does.
SELECT asked FROM unnest(%(positions)s::bigint[]) AS asked
WHERE (
    SELECT ends_request FROM {schema}.events
    WHERE position < asked AND (ends_request OR stream IS NOT DISTINCT FROM %(stream)s)
    ORDER BY position DESC LIMIT 1
)

-- name: registered
-- Here and below, `+ 0` keeps the planner from the index of positions.
SELECT asked.key, last.* FROM json_array_elements_text(%(keys)s::json) AS asked (key), LATERAL (
    SELECT type, payload::text FROM {schema}.events
    WHERE aggregate >= asked.key AND aggregate <= asked.key
        AND position + 0 BETWEEN %(after)s + 1 AND %(until)s
    ORDER BY aggregate DESC, position DESC LIMIT 1
) AS last

-- name: registered_between
SELECT DISTINCT ON (aggregate) position, type, payload::text FROM {schema}.events
WHERE aggregate > %s AND aggregate < %s
ORDER BY aggregate DESC, position DESC

-- name: erased_after
SELECT json_array_elements(payload -> 'nodes') ->> 'nodeAggregateId' FROM {schema}.events
WHERE (aggregate, position) > (%s, %s) AND aggregate < ':f'

-- name: registered_assets
SELECT DISTINCT ON (aggregate) type, payload::text FROM {schema}.events
WHERE aggregate > ':asset:' AND aggregate < ':asset;' AND position + 0 <= %s
ORDER BY aggregate DESC, position DESC
