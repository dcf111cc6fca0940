-- name: request_id_at
SELECT request_id FROM {schema}.events WHERE position = %(position)s

-- name: stamped_job
SELECT found.job FROM {schema}.events,
    LATERAL (SELECT substring(payload::text FROM '"createdByJob":"([0-9a-f-]+)"')) AS found (job)
WHERE position > %(after)s AND position <= %(until)s AND found.job IS NOT NULL
ORDER BY position LIMIT 1

-- name: requests_of_job
SELECT position, request_id FROM {schema}.events
WHERE position > %(after)s AND position <= %(until)s AND ends_request
    AND starts_with(request_id, %(prefix)s)

-- name: events_stamped_by_job
SELECT position FROM {schema}.events
WHERE position > %(after)s AND position <= %(until)s AND request_id = ''
    AND strpos(payload::text, %(job)s) > 0 AND metadata ->> 'publishedFrom' IS NULL
