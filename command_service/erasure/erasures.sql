-- name: add
INSERT INTO {schema}.erasures (id, assignment, report)
VALUES (%(id)s, %(assignment)s::json, %(report)s::json) ON CONFLICT DO NOTHING

-- name: find
SELECT report::text, ended_at IS NOT NULL FROM {schema}.erasures WHERE id = %(id)s

-- name: next
SELECT id, owner, steps FROM {schema}.erasures WHERE ended_at IS NULL ORDER BY number LIMIT 1

-- name: claim
UPDATE {schema}.erasures SET owner = %(owner)s, steps = steps + 1
WHERE id = %(id)s AND steps = %(steps)s
RETURNING assignment::text, report::text, steps

-- name: save
UPDATE {schema}.erasures
SET assignment = %(assignment)s::json, report = %(report)s::json, steps = steps + 1,
    ended_at = CASE WHEN %(assignment)s::json IS NULL THEN now() END
WHERE id = %(id)s AND steps = %(steps)s AND owner = %(owner)s

-- name: forget_old
DELETE FROM {schema}.erasures WHERE ended_at < now() - %(lifetime)s::interval
