-- pg_dump finds tables by name, long after it has listed them. So each copy's schema keeps one name
-- for good, and the name that readers know becomes a schema of views on the serving copy.

-- The schemas that nothing uses any more. They are dropped when no backup needs them.
CREATE TABLE retired_schemas (
    name text PRIMARY KEY,
    repository text NOT NULL,
    subscription text NOT NULL
);

-- Makes the views that are missing or lack a column. Whoever may use a table may use its view.
CREATE FUNCTION complete_views(views text, tables text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    source record;
    allowed record;
BEGIN
    IF to_regnamespace(quote_ident(views)) IS NULL THEN
        EXECUTE format('CREATE SCHEMA %I', views);
        FOR allowed IN
            SELECT grantee FROM pg_namespace, aclexplode(nspacl)
            WHERE nspname = tables AND privilege_type = 'USAGE' AND grantee <> nspowner
        LOOP
            EXECUTE format(
                'GRANT USAGE ON SCHEMA %I TO %s',
                views, coalesce(nullif(allowed.grantee, 0)::regrole::text, 'PUBLIC')
            );
        END LOOP;
    END IF;

    FOR source IN
        SELECT oid, relname, relacl, relowner, relrowsecurity, shown.columns
        FROM pg_class, LATERAL (
            SELECT count(*), '(' || string_agg(quote_ident(attname), ', ' ORDER BY attnum) || ')'
            FROM pg_attribute WHERE attrelid = to_regclass(format('%I.%I', views, relname))
        ) AS shown (count, columns)
        WHERE relnamespace = to_regnamespace(quote_ident(tables))
            AND relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT relispartition
            AND shown.count < (
                SELECT count(*) FROM pg_attribute
                WHERE attrelid = pg_class.oid AND attnum > 0 AND NOT attisdropped
            )
    LOOP
        -- With its owner's rights, a view would show the rows that a policy hides.
        EXECUTE format(
            'CREATE OR REPLACE VIEW %1$I.%3$I %4$s WITH (security_invoker = %5$L) AS TABLE %2$I.%3$I',
            views, tables, source.relname, source.columns, source.relrowsecurity
        );
        FOR allowed IN
            SELECT * FROM (
                SELECT grantee, privilege_type, '' AS scope FROM aclexplode(source.relacl)
                UNION ALL
                SELECT grantee, privilege_type, format('(%I)', attname)
                FROM pg_attribute, aclexplode(attacl)
                WHERE attrelid = source.oid AND attnum > 0 AND NOT attisdropped
            ) AS granted
            WHERE grantee <> source.relowner AND source.columns IS NULL
        LOOP
            EXECUTE format(
                'GRANT %s %s ON %I.%I TO %s', allowed.privilege_type, allowed.scope, views,
                source.relname, coalesce(nullif(allowed.grantee, 0)::regrole::text, 'PUBLIC')
            );
        END LOOP;
    END LOOP;
END $$;

DO $$
DECLARE
    moved record;
    locked regclass;
BEGIN
    FOR moved IN
        SELECT nspname, pg_namespace.oid, known.*, base || '__' || id AS new_name
        FROM (
            SELECT repository, subscription, id, CASE WHEN is_serving THEN '' ELSE '__rebuild' END
            FROM copies
            UNION SELECT repository, subscription, 0, '__retired' FROM copies
        ) AS known (repository, subscription, id, suffix),
            concat('treering_', repository, '_', lower(subscription COLLATE "C")) AS base,
            pg_namespace
        WHERE nspname = base || suffix
    LOOP
        -- This last renaming waits for a backup that is under way.
        FOR locked IN SELECT oid FROM pg_class WHERE relnamespace = moved.oid AND relkind = 'r' LOOP
            EXECUTE format('LOCK TABLE %s', locked);
        END LOOP;
        EXECUTE format('ALTER SCHEMA %I RENAME TO %I', moved.nspname, moved.new_name);
        IF moved.suffix = '' THEN
            PERFORM complete_views(moved.nspname, moved.new_name);
        ELSIF moved.suffix = '__retired' THEN
            INSERT INTO retired_schemas VALUES (moved.new_name, moved.repository, moved.subscription);
        END IF;
    END LOOP;
END $$;
