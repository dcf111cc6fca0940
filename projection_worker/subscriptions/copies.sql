-- name: columns
id, repository, subscription, is_serving, versions, position, last_event_id, boot_until,
error::text, failed_attempts, coalesce(retry_at <= now(), true), hook_error_count,
last_stamp, log_id, fork_position, missed, (
    SELECT versions FROM treering_worker.copies AS rebuild
    WHERE (repository, subscription) = (copies.repository, copies.subscription) AND NOT is_serving
)

-- name: all
SELECT {columns} FROM treering_worker.copies WHERE repository = %s ORDER BY subscription, id

-- name: find
SELECT {columns} FROM treering_worker.copies
WHERE repository = %(repository)s AND subscription = %(subscription)s AND is_serving = %(is_serving)s

-- name: lock
{find} FOR UPDATE

-- name: enter
SELECT set_config('search_path', %s, true), max(after_position)
FROM treering_worker.queue_subscriptions WHERE repository = %s AND module = 'content'

-- name: add
INSERT INTO treering_worker.copies (repository, subscription, is_serving, versions)
VALUES (%(repository)s, %(subscription)s, %(is_serving)s, %(versions)s::jsonb)

-- name: remove
DELETE FROM treering_worker.copies WHERE id = %s

-- name: advance
UPDATE treering_worker.copies
SET position = %(position)s, last_event_id = %(last_event_id)s, boot_until = %(boot_until)s,
    last_stamp = %(last_stamp)s, log_id = %(log_id)s, fork_position = NULL,
    versions = %(versions)s::jsonb, missed = %(missed)s::jsonb, is_serving = %(is_serving)s,
    hook_error_count = %(hook_error_count)s, error = NULL, failed_attempts = 0, retry_at = NULL
WHERE id = %(id)s
RETURNING pg_notify(%(channel)s, %(notification)s)

-- name: park
-- Not if another replica has got further meanwhile.
UPDATE treering_worker.copies
SET error = %(error)s::jsonb, failed_attempts = failed_attempts + 1,
    retry_at = now() + least(0.1 * 2 ^ least(failed_attempts, 10), 60) * interval '1 second'
WHERE id = %(id)s AND position = %(position)s

-- name: note_fork
-- It goes on looking, since the log may lose more, or come back whole.
UPDATE treering_worker.copies
SET error = %(error)s::jsonb, fork_position = %(fork_position)s, failed_attempts = 0,
    retry_at = now() + interval '1 second'
WHERE id = %(id)s AND last_event_id = %(last_event_id)s

-- name: reactivate
UPDATE treering_worker.copies SET failed_attempts = 0, retry_at = NULL
WHERE repository = %(repository)s AND subscription = %(subscription)s AND error IS NOT NULL

-- name: store_hook_errors
INSERT INTO treering_worker.hook_errors (repository, subscription, position, failure)
SELECT %(repository)s, %(subscription)s, (failure ->> 'position')::bigint, failure
FROM jsonb_array_elements(%(failures)s::jsonb) AS failure

-- name: count_hook_errors
UPDATE treering_worker.copies SET hook_error_count = hook_error_count + %(count)s WHERE id = %(id)s

-- name: newest_hook_errors
SELECT failure::text FROM treering_worker.hook_errors
WHERE repository = %(repository)s AND subscription = %(subscription)s ORDER BY id DESC LIMIT 10

-- name: hook_errors_between
SELECT failure::text FROM treering_worker.hook_errors
WHERE position > %(after)s AND position <= %(until)s AND repository || '' = %(repository)s
ORDER BY position, id LIMIT 100

-- name: forget_errors
DELETE FROM treering_worker.hook_errors
WHERE repository = %(repository)s AND subscription = %(subscription)s
    AND failure ->> 'hook' = ANY (%(hooks)s::text[])

-- name: forget_errors_after
DELETE FROM treering_worker.hook_errors
WHERE repository = %(repository)s AND subscription = %(subscription)s AND position > %(position)s

-- name: drop_old_hook_errors
DELETE FROM treering_worker.hook_errors
WHERE repository = %(repository)s AND subscription = %(subscription)s AND id <= (
    SELECT id FROM treering_worker.hook_errors
    WHERE repository = %(repository)s AND subscription = %(subscription)s
    ORDER BY id DESC OFFSET 10000 LIMIT 1
)
