-- name: in_use
SELECT 1 FROM pg_stat_activity
WHERE datname = current_database() AND starts_with(application_name, 'treering-')
    AND NOT starts_with(application_name, %s)
LIMIT 1

-- name: unmark
DROP SCHEMA IF EXISTS treering_copy CASCADE

-- name: mark
CREATE SCHEMA treering_copy;
CREATE TABLE treering_copy.mark AS SELECT now() AS marked_at;
-- The services may have roles of their own.
GRANT USAGE ON SCHEMA treering_copy TO PUBLIC;
GRANT SELECT ON treering_copy.mark TO PUBLIC

-- name: is_marked
SELECT to_regclass('treering_copy.mark') IS NOT NULL

-- name: marked_at
SELECT marked_at FROM treering_copy.mark
