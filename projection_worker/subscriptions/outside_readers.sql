-- name: retired
SELECT pg_namespace.oid FROM treering_worker.retired_schemas JOIN pg_namespace ON nspname = name
WHERE repository = %(repository)s AND subscription = %(subscription)s

-- name: uses
-- The views, functions and policies of other schemas that rest on a retired table or view.
SELECT used.oid AS used, used.relnamespace AS used_schema, refobjsubid AS used_column, reader.*
FROM pg_class AS used
JOIN pg_depend ON deptype = 'n' AND (refclassid, refobjid) IN (
    ('pg_class'::regclass, used.oid), ('pg_type'::regclass, used.reltype)
), LATERAL (
    SELECT 'pg_class'::regclass, oid, relnamespace FROM pg_class WHERE oid = CASE classid
        WHEN 'pg_rewrite'::regclass THEN (SELECT ev_class FROM pg_rewrite WHERE oid = objid)
        WHEN 'pg_policy'::regclass THEN (SELECT polrelid FROM pg_policy WHERE oid = objid)
    END
    UNION ALL
    SELECT classid, oid, pronamespace FROM pg_proc WHERE classid = tableoid AND oid = objid
) AS reader (catalog, reader, reader_schema)
WHERE used.relnamespace IN ({retired}) AND reader_schema <> used.relnamespace

-- name: left_behind
-- Those that read a retired copy's table, directly or through a former view.
WITH use AS ({uses})
SELECT DISTINCT (pg_identify_object(catalog, reader, 0)).identity FROM use
WHERE reader_schema NOT IN ({retired}) AND (
    used IN (SELECT reader FROM use) OR used_schema::regnamespace::text !~ 'v"?$'
)
ORDER BY 1

-- name: used_views
SELECT nspname, relname, array_agg(used_column)
FROM ({uses}) AS use JOIN pg_class ON pg_class.oid = used
JOIN pg_namespace ON pg_namespace.oid = used_schema
WHERE nspname ~ 'v$' GROUP BY 1, 2 ORDER BY 1, 2

-- name: is_used
SELECT FROM ({uses}) AS use WHERE used_schema = to_regnamespace(quote_ident(%(name)s)) LIMIT 1

-- name: unused_views
SELECT relname FROM pg_class
WHERE relnamespace = to_regnamespace(quote_ident(%(name)s)) AND %(name)s ~ 'v$' AND relkind = 'v'
    AND oid NOT IN (SELECT used FROM ({uses}) AS use)

-- name: columns
SELECT attname, format_type(atttypid, atttypmod), attcollation FROM pg_attribute
WHERE attrelid = to_regclass(%s) AND attnum > 0 ORDER BY attnum

-- name: source
-- The table that a view shows.
SELECT DISTINCT nspname, relrowsecurity FROM pg_rewrite
JOIN pg_depend ON classid = pg_rewrite.tableoid AND objid = pg_rewrite.oid AND refobjid <> ev_class
JOIN pg_class ON refclassid = pg_class.tableoid AND refobjid = pg_class.oid
JOIN pg_namespace ON pg_namespace.oid = relnamespace
WHERE ev_class = to_regclass(%s)

-- name: drop_view
DROP VIEW {schema}.{view}

-- name: move_view
ALTER VIEW {schema}.{view} SET SCHEMA {new}

-- name: set_patience
SELECT current_setting('lock_timeout'), set_config('lock_timeout', %s, true)
