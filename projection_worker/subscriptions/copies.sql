-- name: columns
id, repository, subscription, is_serving, versions, position, last_event_id, boot_until,
error::text, failed_attempts, coalesce(retry_at <= now(), true), hook_error_count,
last_stamp, log_id, fork_position, missed, (
    SELECT versions FROM treering_worker.copies AS rebuild
    WHERE (repository, subscription) = (copies.repository, copies.subscription) AND NOT is_serving
), EXISTS (
    SELECT FROM treering_worker.suspensions
    WHERE (repository, subscription) = (copies.repository, copies.subscription)
), erased_at

-- name: all
SELECT {columns} FROM treering_worker.copies WHERE repository = %s ORDER BY subscription, id

-- name: find
SELECT {columns} FROM treering_worker.copies
WHERE repository = %(repository)s AND subscription = %(subscription)s AND is_serving = %(is_serving)s

-- name: lock
{find} FOR UPDATE

-- name: enter
-- Not a part of `lock`, which does not see what was committed while it waited.
SELECT set_config('search_path', %(path)s, true), max(after_position),
    EXISTS (SELECT FROM treering_worker.timed_out_calls WHERE copy = %(id)s) OR EXISTS (
        SELECT FROM treering_worker.suspensions
        WHERE repository = %(repository)s AND subscription = %(subscription)s
    )
FROM treering_worker.queue_subscriptions WHERE repository = %(repository)s AND module = 'content'

-- name: add
INSERT INTO treering_worker.copies (repository, subscription, is_serving, versions)
VALUES (%(repository)s, %(subscription)s, %(is_serving)s, %(versions)s::jsonb)

-- name: remove
WITH timeouts AS (DELETE FROM treering_worker.timed_out_calls WHERE copy = %(id)s)
DELETE FROM treering_worker.copies WHERE id = %(id)s

-- name: advance
UPDATE treering_worker.copies
SET position = %(position)s, last_event_id = %(last_event_id)s, boot_until = %(boot_until)s,
    last_stamp = %(last_stamp)s, log_id = %(log_id)s, fork_position = NULL, erased_at = %(erased_at)s,
    versions = %(versions)s::jsonb, missed = %(missed)s::jsonb, is_serving = %(is_serving)s,
    hook_error_count = %(hook_error_count)s, error = NULL, failed_attempts = 0, retry_at = NULL
WHERE id = %(id)s
RETURNING (
    SELECT pg_notify(%(channel)s, %(notification)s) FROM treering_worker.processes
    WHERE id <> %(sender)s LIMIT 1
)

-- name: begin_boot
-- A batch that has the lock knows the head already.
UPDATE treering_worker.copies SET boot_until = %(head)s WHERE id = (
    SELECT id FROM treering_worker.copies
    WHERE id = %(id)s AND boot_until IS NULL FOR UPDATE SKIP LOCKED
)

-- name: park
-- Not if another replica has got further meanwhile.
UPDATE treering_worker.copies
SET error = %(error)s::jsonb, failed_attempts = greatest(failed_attempts + 1, %(attempts)s),
    retry_at = now() + %(pause)s * interval '1 second'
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
ORDER BY position, id LIMIT %(limit)s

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
