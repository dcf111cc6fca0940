-- name: adopt_upload
UPDATE {schema}.job_uploads SET job = %(job)s WHERE job = %(upload)s

-- name: jobs_of_token
SELECT number, (state -> 'job')::text FROM {schema}.jobs
WHERE number < %(before)s AND is_listed AND %(flow)s IN ('', flow)
    AND state -> 'caller' ->> 'tokenName' = %(token)s
ORDER BY number DESC LIMIT %(limit)s
