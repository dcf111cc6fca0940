-- name: set_up
INSERT INTO treering_worker.flush_heads (repository, fingerprint)
VALUES (%(repository)s, %(fingerprint)s) ON CONFLICT DO NOTHING

-- name: change_fingerprint
UPDATE treering_worker.flush_heads SET fingerprint = %(fingerprint)s
WHERE repository = %(repository)s AND fingerprint <> %(fingerprint)s

-- name: table_id
SELECT 'treering_worker.flush_heads'::regclass::oid::text

-- name: server_and_timeline
SELECT system_identifier || '/' || left(pg_walfile_name(pg_current_wal_lsn()), 8)
FROM pg_control_system()

-- name: lock_lineage
SELECT lineage FROM treering_worker.flush_heads WHERE repository = %(repository)s FOR UPDATE

-- name: set_lineage
UPDATE treering_worker.flush_heads SET lineage = %(lineage)s WHERE repository = %(repository)s

-- name: skip_lost_sequences
-- Nothing here knows how far the feed had got, but not as far as the clock's microseconds.
WITH next AS (
    SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint AS start
), head AS (
    UPDATE treering_worker.flush_heads
    SET sequence = greatest(sequence, start), dropped_sequence = greatest(sequence, start)
    FROM next WHERE repository = %(repository)s RETURNING sequence
)
UPDATE treering_worker.purgers SET purged = sequence, repeated = sequence, repeat_until = sequence
FROM head WHERE repository = %(repository)s

-- name: publish
WITH head AS (
    UPDATE treering_worker.flush_heads SET sequence = sequence + %(count)s
    WHERE repository = %(repository)s RETURNING sequence - %(count)s AS previous
), published AS (
    INSERT INTO treering_worker.flushes (repository, sequence, position, tags, traceparent)
    SELECT %(repository)s, previous + number, (entry ->> 0)::bigint, entry ->> 1, entry ->> 2
    FROM head, jsonb_array_elements(%(flushes)s::jsonb) WITH ORDINALITY AS _ (entry, number)
)
SELECT previous + %(count)s FROM head

-- name: announce
SELECT pg_notify(%(channel)s, %(notification)s)

-- name: head
SELECT sequence, dropped_position FROM treering_worker.flush_heads WHERE repository = %s

-- name: flushes_after
-- At least one row.
SELECT head.sequence, dropped_sequence, measured.sequence, position, tags, traceparent
FROM treering_worker.flush_heads AS head LEFT JOIN (
    SELECT *, sum(octet_length(tags)) OVER (ORDER BY sequence) AS total FROM (
        SELECT * FROM treering_worker.flushes
        WHERE repository = %(repository)s AND sequence > %(after)s ORDER BY sequence LIMIT 1000
    ) AS next
) AS measured ON total <= 1048576
WHERE head.repository = %(repository)s ORDER BY measured.sequence

-- name: before_first_above
SELECT min(sequence) - 1 FROM treering_worker.flushes
WHERE repository = %(repository)s AND position > %(position)s

-- name: drop_old
WITH oldest AS (
    SELECT sequence, published_at FROM treering_worker.flushes
    WHERE repository = %(repository)s ORDER BY sequence LIMIT 1000
), dropped AS (
    DELETE FROM treering_worker.flushes
    WHERE repository = %(repository)s
        AND sequence <= (SELECT max(sequence) FROM oldest WHERE published_at < now() - %(lifetime)s)
    RETURNING sequence, position
)
UPDATE treering_worker.flush_heads
SET dropped_sequence = greatest(dropped_sequence, (SELECT max(sequence) FROM dropped)),
    dropped_position = greatest(dropped_position, (SELECT max(position) FROM dropped))
WHERE repository = %(repository)s AND EXISTS (SELECT FROM dropped)
