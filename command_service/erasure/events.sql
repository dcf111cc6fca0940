-- name: columns
position, type, payload::text, metadata::text

-- name: is_amendment
starts_with(aggregate, ':migration:amendment:')

-- name: of_node
(
    SELECT {columns} FROM {schema}.events
    WHERE (aggregate, position) > (%(id)s, %(after)s) AND (aggregate, position) <= (%(id)s, %(until)s)
        AND aggregate IS NOT NULL
    ORDER BY aggregate, position LIMIT 256
) UNION ALL (
    SELECT {columns} FROM {schema}.events
    WHERE {is_amendment} AND split_part(aggregate, ':', 6) = %(id)s
        AND position + 0 BETWEEN %(after)s + 1 AND %(until)s
)
ORDER BY 1 LIMIT 256

-- name: amendments_with_commands
SELECT position FROM {schema}.events
WHERE {is_amendment} AND strpos(payload::text, '"commandPayload"') > 0

-- name: at_positions
SELECT found.* FROM unnest(%(positions)s::bigint[]) AS asked, LATERAL (
    SELECT {columns} FROM {schema}.events WHERE position = asked OFFSET 0
) AS found

-- name: following
SELECT {columns} FROM {schema}.events WHERE position > %(after)s ORDER BY position LIMIT 64

-- name: placings
SELECT position, coalesce(
    payload ->> 'parentNodeAggregateId', payload ->> 'newParentNodeAggregateId'
), strpos(metadata::text, '"nodeTreeToInsert"') > 0
FROM {schema}.events
WHERE aggregate = %(id)s AND type IN ('NodeAggregateWithNodeWasCreated', 'NodeAggregateWasMoved')

-- name: is_copy
strpos(metadata::text, 'CopyNodesRecursively"') > 0

-- name: copies_of
-- As the index spells it. A publish or rebase repeats a command, but not its time.
SELECT min(position) FROM {schema}.events
WHERE {is_copy} AND left(coalesce(
    metadata -> 'commandPayload' ->> 'sourceNodeAggregateId',
    metadata -> 'commandPayload' -> 'nodeTreeToInsert' ->> 'nodeAggregateId'
), 64) = %(id)s AND metadata ->> 'commandClass' LIKE '%%CopyNodesRecursively'
GROUP BY aggregate || '', metadata ->> 'initiatingTimestamp'

-- name: span
position > %(after)s AND position <= %(until)s

-- name: news
SELECT CASE WHEN {is_amendment} THEN split_part(aggregate, ':', 6) ELSE aggregate END,
    bool_or({is_copy})
FROM {schema}.events WHERE {span} GROUP BY 1

-- name: documents_with
SELECT DISTINCT aggregate || '' FROM {schema}.events
WHERE {span} AND aggregate || '' LIKE 'doc-%%' AND payload::text LIKE ANY (%(patterns)s::text[])

-- name: with_author
SELECT position, CASE WHEN is_stamped THEN aggregate END FROM (
    SELECT position, aggregate, strpos(metadata::text, %(name)s) > 0 AS is_named,
        CASE WHEN strpos(payload::text, %(name)s) > 0 THEN
            payload::text ~ '"(flowMetadata|flowEnvelope)"'
        END AS is_stamped
    FROM {schema}.events WHERE {span}
) AS event
WHERE is_named OR is_stamped ORDER BY position

-- name: asset_keys
SELECT DISTINCT aggregate FROM {schema}.events
WHERE aggregate > ':asset:file:' AND aggregate < ':asset:file;'

-- name: rewrite
UPDATE {schema}.events
SET payload = new.payload::json, metadata = new.metadata::json,
    size = octet_length(new.payload) + octet_length(new.metadata)
FROM (
    SELECT found.row_id, event ->> 2 AS payload, event ->> 3 AS metadata
    FROM json_array_elements(%(events)s::json) AS event, LATERAL (
        SELECT ctid AS row_id FROM {schema}.events WHERE position = (event ->> 0)::bigint OFFSET 0
    ) AS found
) AS new
WHERE ctid = new.row_id

-- name: answers_with_conflicts
SELECT id, skipped::text FROM {schema}.requests WHERE skipped::text <> '[]'

-- name: rewrite_answer
UPDATE {schema}.requests SET skipped = %s::json WHERE id = %s

-- name: tokens_with_answers
-- A token's requests are remembered as "NAME ID".
SELECT DISTINCT left(id, %(length)s) FROM {schema}.requests
WHERE substr(id, %(length)s + 1, 1) = ' '

-- name: forget_answers_of_token
DELETE FROM {schema}.requests WHERE id >= %s || ' ' AND id < %s || '!'

-- name: authors_of_notes
SELECT DISTINCT command ->> 'author' FROM {schema}.command_notes

-- name: notes
SELECT request, until, number, command::text FROM {schema}.command_notes
WHERE command ->> 'nodeAggregateId' IN (SELECT json_array_elements_text(%(ids)s::json))
    OR command ->> 'author' = ANY (%(authors)s::text[])
    OR command::text ~ '"error":"[^"]|"field":"(n|sourceN)odeAggregateId"'

-- name: rewrite_note
UPDATE {schema}.command_notes SET command = %s::json WHERE request = %s AND until = %s AND number = %s
