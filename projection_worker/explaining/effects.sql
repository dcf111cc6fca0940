-- name: some_changed_ids
-- Each part stops early, in the order of its index.
(
    SELECT aggregate, valid_from AS position FROM {schema}.nodes
    WHERE valid_from > 0 AND stream = %(stream)s AND valid_from > %(after)s
        AND valid_from <= %(until)s
    ORDER BY stream, valid_from LIMIT %(limit)s
) UNION ALL (
    SELECT aggregate, valid_from FROM {schema}.placements
    WHERE valid_from > 0 AND stream = %(stream)s AND valid_from > %(after)s
        AND valid_from <= %(until)s
    ORDER BY stream, valid_from LIMIT %(limit)s
) UNION ALL (
    SELECT aggregate, valid_to FROM {schema}.placements
    WHERE valid_to < 9223372036854775807 AND %(is_root)s AND stream + 0 = %(stream)s
        AND valid_to > %(after)s AND valid_to <= %(until)s
    ORDER BY valid_to LIMIT %(limit)s
)
ORDER BY position, aggregate

-- name: caused
repository = %(repository)s AND cause BETWEEN %(first)s AND %(last)s

-- name: flushed_tags
SELECT tags FROM treering_worker.flushes WHERE {caused} ORDER BY cause LIMIT %(limit)s

-- name: has_dropped_flushes
SELECT dropped_position >= %(last)s FROM treering_worker.flush_heads
WHERE repository = %(repository)s
