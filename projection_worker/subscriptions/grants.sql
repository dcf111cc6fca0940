-- name: role
coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC')

-- name: recipient
{role} || CASE WHEN is_grantable THEN ' WITH GRANT OPTION' ELSE '' END

-- name: granted
-- On the pg_class row `relation` and its columns.
SELECT grantee, privilege_type, is_grantable, NULL::name AS attname
FROM aclexplode(relation.relacl) WHERE grantee <> relation.relowner
UNION ALL
SELECT grantee, privilege_type, is_grantable, attname FROM pg_attribute, aclexplode(attacl)
WHERE attrelid = relation.oid AND NOT attisdropped AND grantee <> relation.relowner

-- name: grant
-- The row of `granted`, on `target`.
format(
    'GRANT %%s %%s ON %%s TO %%s',
    privilege_type, '(' || quote_ident(attname) || ')', target.oid::regclass, {recipient}
)

-- name: fits
(attname IS NULL OR attname IN (SELECT attname FROM pg_attribute WHERE attrelid = target.oid))

-- name: defaults
SELECT defaclrole, granted.*
FROM pg_default_acl JOIN pg_namespace ON pg_namespace.oid = defaclnamespace,
    aclexplode(defaclacl) AS granted
WHERE nspname = %(former)s AND defaclobjtype = 'r'

-- name: carry_to_schema
SELECT format('GRANT %%s ON SCHEMA %%I TO %%s', privilege_type, %(views)s::text, {recipient})
FROM pg_namespace, aclexplode(nspacl) WHERE nspname = %(former)s AND grantee <> nspowner
UNION ALL
SELECT format(
    'ALTER DEFAULT PRIVILEGES FOR ROLE %%s IN SCHEMA %%I GRANT %%s ON TABLES TO %%s',
    defaclrole::regrole, %(views)s::text, privilege_type, {recipient}
)
FROM ({defaults}) AS defaults WHERE pg_has_role(defaclrole, 'USAGE')

-- name: carry_to_views
-- Not what a former view had from its table: that is for the new table to give or withhold.
SELECT {grant}
FROM pg_class AS target,
    to_regclass(format('%%I.%%I', %(former)s::text, target.relname)) AS former, LATERAL (
        SELECT granted.* FROM pg_class AS relation, LATERAL ({granted}) AS granted
        WHERE relation.oid = former
        EXCEPT
        SELECT granted.* FROM pg_rewrite
        JOIN pg_depend ON classid = pg_rewrite.tableoid AND objid = pg_rewrite.oid
        JOIN pg_class AS relation ON refclassid = relation.tableoid AND refobjid = relation.oid,
            LATERAL ({granted}) AS granted
        WHERE ev_class = former AND relation.oid <> former AND relnamespace::regnamespace::text
            NOT IN (SELECT quote_ident(name) FROM treering_worker.formerly_public_schemas)
        UNION
        SELECT grantee, privilege_type, is_grantable, NULL FROM ({defaults}) AS defaults
        WHERE former IS NULL AND defaclrole = target.relowner
    ) AS granted
WHERE target.relnamespace = to_regnamespace(quote_ident(%(views)s)) AND {fits}

-- name: revoke_all
SELECT DISTINCT format('REVOKE ALL ON %%s FROM %%s CASCADE', relation.oid::regclass, {role})
FROM pg_class AS relation, LATERAL ({granted}) AS granted WHERE relation.oid = %(view)s::regclass

-- name: grant_alike
SELECT {grant} FROM pg_class AS target, pg_class AS relation, LATERAL ({granted}) AS granted
WHERE target.oid = %(view)s::regclass AND relation.oid = %(model)s::regclass AND {fits}
