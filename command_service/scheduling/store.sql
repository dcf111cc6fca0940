-- name: columns
id, due_at, status, token_name, author, request_id, commands::text, preconditions::text, created_at,
ended_at, position, refusal::text, is_dismissed, number, revision

-- name: is_waiting
status = 'waiting' AND is_dismissed = false

-- name: is_visible
(%(owner)s::text IS NULL OR token_name = %(owner)s)

-- name: add
INSERT INTO {schema}.scheduled_requests (
    id, own_id, due_at, token_name, author, request_id, commands, preconditions, reviews,
    created_at, copied_at
) VALUES (
    %(id)s, nullif(%(own_id)s, ''), %(at)s, %(token_name)s, %(author)s, %(request_id)s,
    %(commands)s::json, %(preconditions)s::json, %(reviews)s::json, %(created_at)s, %(copied_at)s
)

-- name: repeated
-- What was canceled or refused may be scheduled again for another time.
SELECT {columns} FROM {schema}.scheduled_requests
WHERE own_id = %(own_id)s
    AND (status || '' IN ('waiting', 'done') OR due_at = %(at)s AND ended_at > now() - interval '1 min')
ORDER BY number + 0 DESC LIMIT 1

-- name: get
SELECT {columns} FROM {schema}.scheduled_requests WHERE id = %(id)s AND {is_visible}

-- name: page
-- At least one request, and then as many as fit.
SELECT {columns} FROM (
    SELECT *, sum(size) OVER (ORDER BY due_at, number) AS total FROM (
        SELECT found.*, octet_length(commands::text) AS size
        FROM unnest(%(statuses)s::text[], %(dismissed)s::boolean[]) AS asked (status, is_dismissed),
        LATERAL (
            SELECT * FROM {schema}.scheduled_requests
            WHERE status = asked.status AND is_dismissed = asked.is_dismissed AND {is_visible}
                AND (due_at, number) > (%(after)s, %(number)s)
                AND due_at <= CASE WHEN %(only_due)s THEN now() ELSE 'infinity' END
            ORDER BY due_at, number LIMIT %(limit)s
        ) AS found
        ORDER BY due_at, number LIMIT %(limit)s
    ) AS next
) AS measured
WHERE total <= %(bytes)s OR total = size
ORDER BY due_at, number

-- name: seconds_until_due
SELECT extract(epoch FROM due_at - clock_timestamp())::double precision
FROM {schema}.scheduled_requests WHERE {is_waiting} ORDER BY due_at LIMIT 1

-- name: take_turn
SELECT pg_try_advisory_xact_lock(hashtextextended(%(name)s, 0))

-- name: lock
SELECT status, revision, reviews::text FROM {schema}.scheduled_requests WHERE id = %(id)s FOR UPDATE

-- name: end
UPDATE {schema}.scheduled_requests
SET status = %(status)s, ended_at = %(now)s, position = %(position)s, refusal = %(refusal)s::json
WHERE id = %(id)s

-- name: has_earlier_work_in
SELECT FROM {schema}.scheduled_requests
WHERE {is_waiting} AND due_at <= %(at)s AND token_name = %(token_name)s AND author = %(author)s
    AND commands::jsonb @> %(pattern)s::jsonb
LIMIT 1

-- name: forerunners
SELECT DISTINCT greatest(due_at, created_at), reviews::text FROM {schema}.scheduled_requests
WHERE ended_at >= %(created_at)s AND status || '' = 'done' AND number + 0 < %(number)s
    AND token_name = %(token_name)s AND author = %(author)s

-- name: cancel
UPDATE {schema}.scheduled_requests SET status = 'canceled', ended_at = now()
WHERE id = %(id)s AND {is_visible} AND status || '' = 'waiting'

-- name: cancel_unless_from_copy
UPDATE {schema}.scheduled_requests SET status = 'canceled', ended_at = now()
WHERE {is_waiting} AND copied_at IS DISTINCT FROM %(copied_at)s

-- name: dismiss
UPDATE {schema}.scheduled_requests SET is_dismissed = true
WHERE status = 'refused' AND is_dismissed = false AND {is_visible}
    AND (%(id)s::text IS NULL OR id = %(id)s)

-- name: backlog
SELECT count(*) FILTER (WHERE status = 'waiting'), count(*) FILTER (WHERE status = 'refused'),
    greatest(0, extract(epoch FROM now() - min(due_at) FILTER (WHERE status = 'waiting')))::float
FROM {schema}.scheduled_requests WHERE status IN ('waiting', 'refused') AND is_dismissed = false

-- name: forget_old
DELETE FROM {schema}.scheduled_requests WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM {schema}.scheduled_requests
    WHERE ended_at < now() - %(lifetime)s::interval AND (status <> 'refused' OR is_dismissed)
    LIMIT 1000
))
