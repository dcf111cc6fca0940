-- name: drop_old
WITH dropped AS (
    DELETE FROM {schema}.command_notes WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM (
            SELECT ctid, request FROM {schema}.command_notes ORDER BY request LIMIT 1000
        ) AS oldest
        WHERE (SELECT recorded_at FROM {schema}.events WHERE position = request)
            < now() - %s::interval
    ))
    RETURNING request
)
UPDATE {schema}.notes_kept
SET dropped_until = greatest(dropped_until, (SELECT max(request) FROM dropped))
WHERE EXISTS (SELECT FROM dropped)

-- name: kept
SELECT began_after, dropped_until FROM {schema}.notes_kept

-- name: summary_at
SELECT first, last, summary::text FROM (
    SELECT * FROM {schema}.request_summaries WHERE last >= %(position)s ORDER BY last LIMIT 1
) AS next
WHERE first <= %(position)s

-- name: short_request_at
SELECT position, type, coalesce(payload ->> 'workspaceName', payload ->> 'sourceWorkspaceName')
FROM {schema}.events
WHERE position > coalesce((
    SELECT position FROM {schema}.events
    WHERE position < %(position)s AND ends_request ORDER BY position DESC LIMIT 1
), 0) AND position <= (
    SELECT position FROM {schema}.events
    WHERE position >= %(position)s AND ends_request ORDER BY position LIMIT 1
)
ORDER BY position

-- name: notes_from
SELECT command::text, until FROM {schema}.command_notes
WHERE request = %(request)s AND until >= %(until)s ORDER BY until, number LIMIT %(limit)s
