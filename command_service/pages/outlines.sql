-- The first four are spelled as the indexes have them.

-- name: is_arrival
(type = 'NodeAggregateWithNodeWasCreated'
    OR type = 'NodeAggregateWasMoved' AND payload ->> 'newParentNodeAggregateId' IS NOT NULL)

-- name: parent
(payload ->> CASE type
    WHEN 'NodeAggregateWasMoved' THEN 'newParentNodeAggregateId' ELSE 'parentNodeAggregateId'
END) COLLATE "C"

-- name: kind
(CASE
    WHEN type = 'NodeAggregateWasMoved' THEN '>'
    WHEN payload ->> 'nodeAggregateClassification' = 'tethered' THEN ''
    ELSE payload ->> 'nodeTypeName'
END) COLLATE "C"

-- name: is_in_outline
CASE
    WHEN type = 'NodePropertiesWereSet' THEN strpos(payload::text, '"flowPermissions"') > 0
    WHEN type = 'NodeAggregateWasMoved' THEN payload ->> 'newParentNodeAggregateId' IS NOT NULL
    ELSE stream IS NOT NULL
        AND type NOT IN ('NodeReferencesWereSet', 'SubtreeWasTagged', 'SubtreeWasUntagged')
END

-- name: layer
unnest(%(streams)s::bigint[], %(positions)s::bigint[]) AS layer (stream, position)

-- name: in_family
{is_arrival} AND {parent} = family.parent AND stream + 0 = family.stream

-- name: arrivals
-- Steps from each kind of child to the next, so that it need not read a page's subpages.
WITH RECURSIVE family (parent, stream, position, kind) AS (
    SELECT asked.id COLLATE "C", layer.stream, layer.position, '' COLLATE "C"
    FROM json_array_elements_text(%(ids)s::json) AS asked (id), {layer}
    UNION ALL
    SELECT parent, stream, position, next.kind FROM family, LATERAL (
        SELECT {kind} FROM {schema}.events WHERE {in_family} AND {kind} > family.kind
        ORDER BY 1 LIMIT 1
    ) AS next (kind)
    WHERE NOT %(only_tethered)s
)
SELECT DISTINCT aggregate FROM (
    SELECT * FROM family WHERE NOT %(documents)s::jsonb ? kind OFFSET 0
) AS family, LATERAL (
    SELECT aggregate FROM {schema}.events
    WHERE {in_family} AND {kind} = family.kind AND position + 0 <= family.position
    OFFSET 0
) AS arrival

-- name: outline_events
SELECT found.* FROM json_array_elements_text(%(ids)s::json) AS asked (id), {layer}, LATERAL (
    SELECT position, aggregate, type, payload::text FROM {schema}.events
    WHERE {is_in_outline} AND aggregate || '' = asked.id AND stream + 0 = layer.stream
        AND position + 0 <= layer.position AND (superseded_at <= layer.position) IS NOT TRUE
    OFFSET 0
) AS found
ORDER BY found.position

-- name: newest_in_span
SELECT position FROM {schema}.events
WHERE (aggregate, position) <= (span.id, span.until) AND (aggregate, position) >= (span.id, since)
    AND aggregate IS NOT NULL AND EXISTS (
        SELECT FROM {layer} WHERE layer.stream = events.stream AND layer.position >= events.position
            AND (events.superseded_at <= layer.position) IS NOT TRUE
        OFFSET 0
    )
ORDER BY aggregate DESC, position DESC

-- name: newest_events
-- Each span's newest event tells how far back the others can matter.
WITH latest AS MATERIALIZED (
    SELECT span.*, newest.position
    FROM json_to_recordset(%(spans)s::json) AS span (id text, since bigint, until bigint),
        LATERAL ({newest_in_span} LIMIT 1) AS newest
    ORDER BY newest.position DESC LIMIT %(limit)s
), wanted AS (
    SELECT found.position FROM (
        SELECT id, until, greatest(since, (
            SELECT min(position) FROM latest HAVING count(*) = %(limit)s
        )) AS since FROM latest
    ) AS span, LATERAL ({newest_in_span} LIMIT %(limit)s) AS found
    ORDER BY found.position DESC LIMIT %(limit)s
)
SELECT found.* FROM wanted, LATERAL (
    SELECT position, id, type, payload::text, metadata::text, recorded_at, request_id, ends_request
    FROM {schema}.events WHERE position = wanted.position OFFSET 0
) AS found
ORDER BY found.position DESC

-- name: request_ends
-- A long request has a summary, so no search for an end is long.
SELECT asked, coalesce((
    SELECT last FROM (
        SELECT first, last FROM {schema}.request_summaries WHERE last >= asked ORDER BY last LIMIT 1
    ) AS next
    WHERE first <= asked
), (
    SELECT position FROM {schema}.events WHERE position >= asked AND ends_request
    ORDER BY position LIMIT 1
))
FROM unnest(%(asked)s::bigint[]) AS asked

-- name: publish_after
SELECT metadata::text FROM {schema}.events
WHERE type IN ('WorkspaceWasPublished', 'WorkspaceWasPartiallyPublished')
    AND position + 0 BETWEEN %(since)s AND %(until)s
ORDER BY position + 0 LIMIT 1
