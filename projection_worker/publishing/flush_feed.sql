-- name: lineage
-- Names this run of this server, and this very table. No backup, snapshot or standby has that.
concat_ws(
    '/', extract(epoch FROM pg_postmaster_start_time()), pg_relation_filenode(head.tableoid),
    (SELECT oid FROM pg_database WHERE datname = current_database())
)

-- name: readable_position
SELECT coalesce(max(least(position, fork_position)), 0) FROM treering_worker.copies
WHERE repository = %(repository)s AND subscription = 'contentGraph' AND is_serving

-- name: set_up
INSERT INTO treering_worker.flush_heads (repository, fingerprint)
VALUES (%(repository)s, %(fingerprint)s) ON CONFLICT DO NOTHING

-- name: set_first_lineage
UPDATE treering_worker.flush_heads AS head SET lineage = {lineage}
WHERE repository = %(repository)s AND lineage IS NULL

-- name: change_fingerprints
UPDATE treering_worker.flush_heads SET fingerprint = %(fingerprints)s
WHERE repository = %(repository)s AND fingerprint <> %(fingerprints)s

-- name: skip_lost_sequences
-- Nothing here knows how far the feed had got, but not as far as the clock's microseconds.
WITH next AS (
    SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint AS start
), skipped AS (
    UPDATE treering_worker.flush_heads AS head
    SET sequence = greatest(sequence, start), dropped_sequence = greatest(sequence, start),
        lineage = {lineage}
    FROM next WHERE repository = %(repository)s AND lineage IS DISTINCT FROM {lineage}
    RETURNING sequence
), purgers AS (
    UPDATE treering_worker.purgers
    SET purged = sequence, repeated = sequence, repeat_until = sequence
    FROM skipped WHERE repository = %(repository)s
)
SELECT FROM skipped

-- name: publish
-- While replicas differ, one's tags say nothing about another's answers.
WITH numbered AS (
    UPDATE treering_worker.flush_heads AS head SET sequence = sequence + %(count)s
    WHERE repository = %(repository)s AND lineage = {lineage}
    RETURNING sequence - %(count)s AS previous, fingerprint LIKE '%% %%' AS replicas_differ
), published AS (
    INSERT INTO treering_worker.flushes (repository, sequence, position, tags, traceparent, cause)
    SELECT %(repository)s, previous + number, (entry ->> 0)::bigint,
        concat_ws(
            ' ', tags,
            CASE WHEN replicas_differ AND tags <> %(everything)s THEN %(everything)s END
        ),
        entry ->> 1, CASE WHEN %(are_caused)s THEN (entry ->> 0)::bigint END
    FROM numbered,
        ROWS FROM (jsonb_array_elements(%(flushes)s::jsonb), string_to_table(%(tags)s, E'\n'))
        WITH ORDINALITY AS _ (entry, tags, number)
)
SELECT previous + %(count)s FROM numbered

-- name: announce
SELECT pg_notify(%(channel)s, %(notification)s)

-- name: head
SELECT sequence, dropped_position FROM treering_worker.flush_heads WHERE repository = %s

-- name: flushes_after
-- At least one row.
SELECT lineage = {lineage}, head.sequence, dropped_sequence,
    measured.sequence, position, tags, traceparent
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
