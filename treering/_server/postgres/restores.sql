-- name: instance
-- pg_restore makes indexes after it has filled all tables.
SELECT extract(epoch FROM pg_postmaster_start_time()) || '/' || oid || '/' || to_regclass(%s)::oid
FROM pg_database WHERE datname = current_database()

-- name: set_up_on
SELECT set_up_on FROM {schema}.format

-- name: note
UPDATE {schema}.format SET set_up_on = %s

-- name: newest
SELECT id FROM {schema}.processes WHERE seen_at >= now() - %s::interval
ORDER BY (report #>> '{process,startedAt}')::timestamptz DESC NULLS LAST, id LIMIT 1
