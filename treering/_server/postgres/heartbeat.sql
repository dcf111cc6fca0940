-- name: beat
INSERT INTO {schema}.processes VALUES (%(id)s, now(), %(report)s::jsonb)
ON CONFLICT (id) DO UPDATE SET seen_at = now(), report = excluded.report

-- name: end_silent_holders
WITH sessions AS (
    -- A pooler hands the client's name to the session, and may add an address to it.
    SELECT pid, xact_start, wait_event_type,
        substring(application_name FROM '^treering-' || repeat('[0-9a-f]', 16)) AS process
    FROM pg_stat_activity
)
SELECT holder.process, pg_terminate_backend(holder.pid)
FROM (
    SELECT DISTINCT holder.pid, holder.process
    FROM sessions AS waiter
    JOIN sessions AS holder ON holder.pid = ANY (pg_blocking_pids(waiter.pid))
    LEFT JOIN {schema}.processes ON processes.id = holder.process
    WHERE waiter.process = %(id)s AND waiter.wait_event_type = 'Lock'
        AND holder.process IS NOT NULL
        -- A process has no row before its first beat, or its first since the server crashed.
        AND coalesce(processes.seen_at, holder.xact_start) < now() - %(silence)s
    OFFSET 0
) AS holder

-- name: reports
SELECT id, report FROM {schema}.processes WHERE seen_at >= now() - %(silence)s ORDER BY id

-- name: leave
DELETE FROM {schema}.processes WHERE id = %(id)s OR seen_at < now() - interval '7 days'
