-- name: named
-- A pooler hands the client's name to the session, and may add an address to it.
pg_stat_activity, unnest(%s::text[]) AS name WHERE split_part(application_name, ' ', 1) = name

-- name: end_sessions
SELECT pg_terminate_backend(pid) FROM {named} AND xact_start IS NOT NULL

-- name: working_sessions
SELECT name FROM {named} AND state NOT LIKE 'idle%%' AND wait_event_type IS DISTINCT FROM 'Client'
