-- name: state
-- A copy is in step if it has finished its first fill, and has neither failed nor lost its log.
copy.id, erased_at, error IS NULL AND copy.position >= boot_until, last_stamp,
(extract(epoch FROM greatest(newest.recorded_at, 'epoch')) * 1000000)::bigint

-- name: copy_and_newest
(SELECT * FROM {schema}.moments ORDER BY position DESC LIMIT 1) AS newest
LEFT JOIN treering_worker.copies AS copy
    ON repository = %(repository)s AND subscription = %(subscription)s AND is_serving

-- name: newest
SELECT {state}, newest.position FROM {copy_and_newest}

-- name: newest_with_surroundings
SELECT state.*, preloaded.*
FROM (SELECT {state} FROM {copy_and_newest} OFFSET 0) AS state, preloaded
