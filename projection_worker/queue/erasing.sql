-- name: lock_existing_content
SELECT FROM treering_worker.queue_subscriptions
WHERE repository = %(repository)s AND existing_cursor IS NOT NULL FOR UPDATE

-- name: subscribers
SELECT DISTINCT subscriber FROM treering_worker.queue_subscriptions
WHERE repository = %(repository)s ORDER BY 1

-- name: of_repository
repository || ' ' || status = ANY (ARRAY(
    SELECT %(repository)s || ' ' || unnest(ARRAY['queued', 'busy', 'error', 'done'])
))

-- name: publishers
SELECT DISTINCT publisher FROM treering_worker.queue_items WHERE {of_repository}

-- name: candidates
SELECT number, module, key, data, publisher, reason, trace, position, cause, created_at
FROM treering_worker.queue_items
WHERE {of_repository} AND (
    key IN (SELECT json_array_elements_text(%(ids)s::json)) OR publisher = ANY (%(authors)s::text[])
    OR module <> 'content' OR reason <> ''
)

-- name: rewrite
UPDATE treering_worker.queue_items
SET key = %s, data = %s, publisher = %s, reason = %s, trace = %s, erased_claim = claims
WHERE number = %s
