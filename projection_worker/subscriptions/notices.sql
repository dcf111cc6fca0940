-- name: lock_copy
SELECT is_serving FROM treering_worker.copies WHERE id = %s FOR SHARE

-- name: hold
INSERT INTO treering_worker.held_notices (copy, kind, body) VALUES (%s, %s, %s)

-- name: next_held
-- About a megabyte, and at least one.
SELECT number, body FROM (
    SELECT *, sum(octet_length(body)) OVER (ORDER BY number) AS total FROM (
        SELECT number, body FROM treering_worker.held_notices
        WHERE copy = %s AND kind = %s AND number > %s ORDER BY number LIMIT 1000
    ) AS next
) AS measured
WHERE total - octet_length(body) < 1048576 ORDER BY number

-- name: drop_held
DELETE FROM treering_worker.held_notices WHERE copy = %s
