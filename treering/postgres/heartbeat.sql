-- name: beat
INSERT INTO {schema}.processes VALUES (%(id)s, now(), %(report)s::jsonb)
ON CONFLICT (id) DO UPDATE SET seen_at = now(), report = excluded.report

-- name: end_silent_holders
SELECT holder.application_name, pg_terminate_backend(holder.pid)
FROM (
    SELECT DISTINCT holder.pid, holder.application_name
    FROM pg_stat_activity AS waiter
    JOIN pg_stat_activity AS holder ON holder.pid = ANY (pg_blocking_pids(waiter.pid))
    JOIN {schema}.processes ON processes.id = holder.application_name
    WHERE waiter.application_name = %(id)s AND waiter.wait_event_type = 'Lock'
        AND processes.seen_at < now() - %(silence)s
    OFFSET 0
) AS holder

-- name: reports
SELECT id, report FROM {schema}.processes WHERE seen_at >= now() - %(silence)s ORDER BY id

-- name: leave
DELETE FROM {schema}.processes WHERE id = %(id)s OR seen_at < now() - interval '7 days'
