-- name: create
-- One of this name can only be left from a time before `treering_worker` was dropped.
DROP SCHEMA IF EXISTS {schema} CASCADE; CREATE SCHEMA {schema}

-- name: lock_views
SELECT pg_advisory_xact_lock(hashtextextended(%(views)s, 0))

-- name: has_views
SELECT FROM pg_namespace WHERE nspname = %(views)s

-- name: rename
DROP SCHEMA IF EXISTS {new} CASCADE; ALTER SCHEMA {schema} RENAME TO {new}

-- name: complete_views
SELECT treering_worker.complete_views(%(views)s, %(tables)s)

-- name: retire
INSERT INTO treering_worker.retired_schemas VALUES (%(name)s, %(repository)s, %(subscription)s)

-- name: retired
-- Views before the tables that they show.
SELECT name FROM treering_worker.retired_schemas
WHERE repository = %(repository)s AND subscription = %(subscription)s ORDER BY name !~ 'v$', name

-- name: take_retired
DELETE FROM treering_worker.retired_schemas WHERE name = %s

-- name: give_way
-- Long before a deadlock with a reader would be noticed. And the commit waits for no standby, since
-- a backup that began meanwhile would list tables that it cannot lock.
SET LOCAL lock_timeout = '100ms'; SET LOCAL synchronous_commit = local

-- name: drop
DROP SCHEMA IF EXISTS {schema} CASCADE

-- name: backups
-- Under whatever name it connects, pg_dump reads the list of extensions first.
SELECT FROM pg_stat_activity
WHERE datname = current_database() AND (
    application_name = 'pg_dump'
    OR pid IN (SELECT pid FROM pg_locks WHERE relation = 'pg_extension'::regclass)
)

-- name: forget_sessions
-- A transaction otherwise keeps its first look at them.
SELECT pg_stat_clear_snapshot()
