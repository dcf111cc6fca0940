-- name: this_one
repository = %(repository)s AND name = %(name)s

-- name: set_up
INSERT INTO treering_worker.purgers (repository, name, purged, repeated, repeat_until)
VALUES (%(repository)s, %(name)s, %(sequence)s, %(sequence)s, %(sequence)s) ON CONFLICT DO NOTHING

-- name: read
SELECT purged, repeated, repeat_until, extract(epoch FROM repeat_at - now())::float,
    CASE WHEN stopped_at IS NOT NULL THEN 'infinity' ELSE extract(epoch FROM
        greatest(retry_at, CASE WHEN holder <> %(process)s THEN held_until END) - now()
    )::float END,
    failures, error, failing_since, stopped_at
FROM treering_worker.purgers WHERE {this_one}

-- name: hold
UPDATE treering_worker.purgers SET holder = %(process)s, held_until = now() + %(lease)s
WHERE {this_one} AND stopped_at IS NULL AND (holder = %(process)s OR held_until <= now())

-- name: let_go
UPDATE treering_worker.purgers SET held_until = now() WHERE {this_one} AND holder = %(process)s

-- name: purged
-- This and the next change nothing if the feed has skipped ahead during the call.
UPDATE treering_worker.purgers
SET purged = %(sequence)s, error = '', failures = 0, failing_since = NULL,
    repeat_at = CASE WHEN repeated < repeat_until THEN repeat_at ELSE now() + %(delay)s END,
    repeat_until = CASE WHEN repeated < repeat_until THEN repeat_until ELSE %(sequence)s END
WHERE {this_one} AND holder = %(process)s AND purged <= %(sequence)s

-- name: repeated
UPDATE treering_worker.purgers
SET repeated = %(sequence)s, error = '', failures = 0, failing_since = NULL,
    repeat_at = CASE WHEN %(sequence)s < repeat_until THEN repeat_at ELSE now() + %(delay)s END,
    repeat_until = CASE WHEN %(sequence)s < repeat_until THEN repeat_until ELSE purged END
WHERE {this_one} AND holder = %(process)s AND repeated <= %(sequence)s

-- name: failed
UPDATE treering_worker.purgers
SET error = %(error)s, failures = failures + 1, retry_at = now() + %(delay)s,
    failing_since = coalesce(failing_since, now()), stopped_at = CASE WHEN %(stops)s THEN now() END
WHERE {this_one} AND holder = %(process)s

-- name: resume
UPDATE treering_worker.purgers SET stopped_at = NULL, retry_at = now()
WHERE {this_one} AND stopped_at IS NOT NULL
