-- name: add
INSERT INTO treering_worker.timed_out_calls (copy, occasion, failure) VALUES (%s, %s, %s::jsonb)

-- name: of_copy
SELECT id, occasion, failure::text, is_reported FROM treering_worker.timed_out_calls
WHERE copy = %s ORDER BY id

-- name: report
UPDATE treering_worker.timed_out_calls SET is_reported = true WHERE id = ANY (%s::bigint[])

-- name: forget
DELETE FROM treering_worker.timed_out_calls WHERE id = ANY (%s::bigint[])
