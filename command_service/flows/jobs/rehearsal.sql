-- name: one_snapshot
-- Compaction may drop the versions on which the copies rest, and nobody else must move them.
SET TRANSACTION ISOLATION LEVEL REPEATABLE READ

-- name: tables
SELECT relname FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
WHERE nspname = %s AND relkind = 'r' AND relname !~ '^job'

-- name: own_table
CREATE TEMPORARY TABLE {table} (LIKE {schema}.{table} INCLUDING INDEXES)

-- name: shared_table
-- Versions are closed by their `ctid`, which a view has only if it says so.
CREATE TEMPORARY VIEW {table} AS SELECT ctid, * FROM {schema}.{table}

-- name: add_head
INSERT INTO pg_temp.head SELECT * FROM {schema}.head RETURNING position

-- name: set_head
UPDATE pg_temp.head SET position = %s, recorded_at = coalesce(%s, recorded_at)

-- name: add_workspace
INSERT INTO pg_temp.workspaces VALUES (%s, 0, 9223372036854775807, %s::json)
