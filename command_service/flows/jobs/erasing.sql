-- name: interrupt
UPDATE {schema}.jobs SET version = version + 1 WHERE owner IS NOT NULL

-- name: with_scratch
SELECT id, file_names::text, ended_at IS NULL FROM {schema}.jobs WHERE has_scratch
UNION ALL
SELECT DISTINCT job, '[]', false FROM {schema}.job_uploads
WHERE NOT EXISTS (SELECT FROM {schema}.jobs WHERE id = job)

-- name: files
SELECT file, array_agg(piece ORDER BY piece) FROM {schema}.job_uploads WHERE job = %s GROUP BY file

-- name: scratch
SELECT body::text FROM {schema}.job_items WHERE job = %(job)s
UNION ALL
SELECT body::text FROM {schema}.job_keys WHERE job = %(job)s

-- name: next_jobs
SELECT number, id, file_names::text, state::text FROM {schema}.jobs
WHERE number > %s ORDER BY number LIMIT 100

-- name: rename_files
UPDATE {schema}.jobs SET file_names = %s::json WHERE id = %s

-- name: next_records
SELECT kind, number, body::text FROM {schema}.job_records
WHERE (job, kind, number) > (%(job)s, %(kind)s, %(number)s) AND job <= %(job)s
ORDER BY job, kind, number LIMIT 500

-- name: rewrite_record
UPDATE {schema}.job_records SET body = %s::json WHERE job = %s AND kind = %s AND number = %s
