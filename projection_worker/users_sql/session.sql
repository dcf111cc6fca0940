-- name: settings
SELECT name, current_setting(name), is_set, pg_backend_pid() FROM (
    SELECT name, source = 'session' FROM pg_settings
    WHERE (source = 'session' OR name = ANY (%s))
        AND name NOT IN ('transaction_isolation', 'transaction_read_only', 'transaction_deferrable')
    UNION ALL SELECT 'role', current_setting('role') <> 'none'
) AS _ (name, is_set)

-- name: shadows
-- A temporary table comes before all others of its name, for whoever uses the session next.
SELECT CASE relkind WHEN 'v' THEN 'VIEW' WHEN 'S' THEN 'SEQUENCE' ELSE 'TABLE' END, relname
FROM pg_catalog.pg_class AS temporary
WHERE relnamespace = pg_my_temp_schema() AND relkind IN ('r', 'p', 'v', 'S') AND EXISTS (
    SELECT FROM pg_catalog.pg_namespace AS schema
    WHERE nspname = ANY (current_schemas(true)) AND schema.oid <> pg_my_temp_schema() AND (
        EXISTS (
            SELECT FROM pg_catalog.pg_class
            WHERE relname = temporary.relname AND relnamespace = schema.oid
        ) OR EXISTS (
            SELECT FROM pg_catalog.pg_type
            WHERE typname = temporary.relname AND typnamespace = schema.oid
        )
    )
)

-- name: reset_constraints
-- SET CONSTRAINTS has no DEFAULT. A constraint that becomes immediate is checked at once.
DO $$
DECLARE
    statement text;
BEGIN
    FOR statement IN
        SELECT format(
            'SET CONSTRAINTS %I.%I %s', nspname, conname,
            CASE WHEN bool_or(condeferred) THEN 'DEFERRED' ELSE 'IMMEDIATE' END
        )
        FROM pg_catalog.pg_constraint JOIN pg_catalog.pg_namespace AS s ON s.oid = connamespace
        WHERE nspname = ANY (current_schemas(false))
        GROUP BY nspname, conname HAVING bool_and(condeferrable)
    LOOP
        EXECUTE statement;
    END LOOP;
END $$
