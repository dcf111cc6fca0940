-- name: state
-- A copy is in step if it has finished its first fill, and has neither failed nor lost its log.
copy.id, erased_at, error IS NULL AND copy.position >= boot_until AS is_in_step, last_stamp,
{stamp} AS stamp

-- name: copy_and_newest
(SELECT * FROM {schema}.moments ORDER BY position DESC LIMIT 1) AS newest
LEFT JOIN treering_worker.copies AS copy
    ON repository = %(repository)s AND subscription = %(subscription)s AND is_serving

-- name: newest
SELECT {state}, newest.position FROM {copy_and_newest}

-- name: newest_with_surroundings
SELECT state.*, preloaded.*
FROM (SELECT {state} FROM {copy_and_newest} OFFSET 0) AS state, preloaded

-- name: present
-- The newest state of a root workspace is just its present versions, which are found in half the
-- time. For any other workspace, and in the middle of a request, these statements give no row.
present AS MATERIALIZED (
    SELECT {state}, newest.position, body::text AS workspace, (body ->> 'stream')::bigint AS stream
    FROM {copy_and_newest}
    JOIN {schema}.workspaces ON name = %(workspace)s AND valid_to = 9223372036854775807
    WHERE copy.position = newest.position AND body -> 'inherited' ->> 0 IS NULL
)

-- name: is_present
stream = (SELECT stream FROM present)
AND era = 9223372036854775807 AND valid_to = 9223372036854775807

-- name: present_places
SELECT aggregate, origin, parent, name, sort_key, tags FROM {schema}.placements
WHERE point = %(point)s AND {is_present} AND origin IS NOT NULL

-- name: present_line
line AS (
    ({present_places} AND aggregate = %(id)s LIMIT 1)
    UNION
    SELECT above.* FROM line, LATERAL ({present_places} AND aggregate = line.parent LIMIT 1) AS above
)

-- name: present_body
SELECT body::text FROM {schema}.nodes
WHERE aggregate = wanted.aggregate AND origin = wanted.origin AND {is_present} LIMIT 1

-- name: from_present
SELECT id, erased_at, is_in_step, last_stamp, stamp, position, workspace, near.* FROM present

-- name: root_node_with_surroundings
WITH RECURSIVE {present}, {present_line}
{from_present} LEFT JOIN (
    SELECT false, *, CASE WHEN aggregate = %(id)s THEN ({present_body}) END FROM line AS wanted
) AS near ON true

-- name: root_children_with_surroundings
WITH RECURSIVE {present}, {present_line}
{from_present} LEFT JOIN (
    SELECT false, *, NULL FROM line
    UNION ALL
    SELECT true, *, ({present_body}) FROM (
        {present_places} AND parent = %(id)s
        ORDER BY left(sort_key, 256) FETCH FIRST (%(limit)s) ROWS WITH TIES
    ) AS wanted
) AS near ON true
