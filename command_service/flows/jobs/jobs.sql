-- name: add_job
INSERT INTO {schema}.jobs (id, flow, is_listed, file_names, state)
VALUES (%(job)s, %(flow)s, %(is_listed)s, %(file_names)s::json, %(state)s::json)

-- name: file_names
SELECT file_names FROM {schema}.jobs WHERE id = %(job)s

-- name: job
SELECT state::text, version FROM {schema}.jobs WHERE id = %(job)s

-- name: lock_job
{job} FOR UPDATE

-- name: held_job
-- After a failover, another process may have brought it to the same version again.
SELECT FROM {schema}.jobs WHERE id = %(job)s AND version = %(version)s AND owner = %(owner)s

-- name: lock_held_job
{held_job} FOR UPDATE

-- name: count_change
UPDATE {schema}.jobs SET version = version + 1 WHERE id = %(job)s

-- name: save_job
UPDATE {schema}.jobs
SET state = %(state)s::json, version = version + 1, ended_at = %(ended_at)s::timestamptz,
    owner = CASE WHEN %(ended_at)s::timestamptz IS NULL THEN owner END
WHERE id = %(job)s

-- name: next_job
SELECT id, owner, version FROM {schema}.jobs
WHERE has_scratch AND ended_at IS NULL
ORDER BY owner IS NULL, number LIMIT 1

-- name: claim_job
UPDATE {schema}.jobs SET owner = %(owner)s, version = version + 1
WHERE id = %(job)s AND version = %(version)s
RETURNING state::text, version

-- name: list_jobs
SELECT number, (state -> 'job')::text FROM {schema}.jobs
WHERE number < %(before)s AND is_listed AND %(flow)s IN ('', flow)
    AND (%(token)s::text IS NULL OR state -> 'caller' ->> 'tokenName' = %(token)s)
ORDER BY number DESC LIMIT %(limit)s

-- name: copy_records
COPY {schema}.job_records (job, kind, body) FROM STDIN

-- name: list_records
SELECT number, body::text FROM {schema}.job_records
WHERE job = %(job)s AND kind = %(kind)s AND number > %(after)s
ORDER BY number LIMIT %(limit)s

-- name: ended_jobs_with_scratch
SELECT id FROM {schema}.jobs WHERE has_scratch AND ended_at IS NOT NULL

-- name: drop_scratch
WITH uploads AS (DELETE FROM {schema}.job_uploads WHERE job = %(job)s),
    items AS (DELETE FROM {schema}.job_items WHERE job = %(job)s),
    keys AS (DELETE FROM {schema}.job_keys WHERE job = %(job)s),
    marks AS (DELETE FROM {schema}.job_marks WHERE job = %(job)s)
UPDATE {schema}.jobs SET has_scratch = false WHERE id = %(job)s

-- name: drop_results
WITH marks AS (DELETE FROM {schema}.job_marks WHERE job = %(job)s)
DELETE FROM {schema}.job_records WHERE job = %(job)s

-- name: forget_old
WITH abandoned AS (
    DELETE FROM {schema}.job_uploads
    WHERE stored_at < now() - interval '1 day'
        AND NOT EXISTS (SELECT FROM {schema}.jobs WHERE id = job)
)
DELETE FROM {schema}.jobs WHERE ended_at < now() - %(lifetime)s::interval AND NOT has_scratch

-- name: add_piece
INSERT INTO {schema}.job_uploads (job, file, piece, data)
VALUES (%(job)s, %(file)s, %(piece)s, %(data)b)

-- name: adopt_upload
UPDATE {schema}.job_uploads SET job = %(job)s WHERE job = %(upload)s

-- name: piece
SELECT data FROM {schema}.job_uploads WHERE job = %(job)s AND file = %(file)s AND piece = %(piece)s

-- name: copy_items
COPY {schema}.job_items (job, plan, turn, body) FROM STDIN

-- name: copy_keys
COPY {schema}.job_keys (job, key, item, body) FROM STDIN

-- name: next_item
SELECT turn, body::text FROM {schema}.job_items
WHERE job = %(job)s AND plan = %(plan)s AND turn > taken.turn AND turn <= %(until)s
ORDER BY turn LIMIT 1

-- name: items
-- One after another, so that no large record is read before its batch.
WITH RECURSIVE taken (turn, body, count, bytes) AS (
    SELECT %(after)s::bigint, '', 0, 0
    UNION ALL
    SELECT next.turn, next.body, count + 1, bytes + octet_length(next.body)
    FROM taken, LATERAL ({next_item}) AS next
    WHERE count < %(limit)s AND bytes < %(bytes)s
)
SELECT turn, body FROM taken WHERE count > 0 ORDER BY turn

-- name: defer_item
UPDATE {schema}.job_items SET turn = %(later)s
WHERE job = %(job)s AND plan = %(plan)s AND turn = %(turn)s

-- name: asked
json_array_elements_text(%(keys)s::json) WITH ORDINALITY AS asked (key, number)

-- name: key_bodies
SELECT asked.number - 1, found.body::text FROM {asked}, LATERAL (
    SELECT body FROM {schema}.job_keys WHERE job = %(job)s AND key = asked.key ORDER BY item OFFSET 0
) AS found

-- name: last_items
SELECT asked.number - 1, found.item FROM {asked}, LATERAL (
    SELECT item FROM {schema}.job_keys WHERE job = %(job)s AND key = asked.key
    ORDER BY item DESC LIMIT 1
) AS found

-- name: marked
SELECT asked.number - 1, true FROM {asked}, LATERAL (
    SELECT FROM {schema}.job_marks WHERE job = %(job)s AND key = asked.key LIMIT 1
) AS found

-- name: add_marks
INSERT INTO {schema}.job_marks SELECT %(job)s, asked.key FROM {asked} ON CONFLICT DO NOTHING
