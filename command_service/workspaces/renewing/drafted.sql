-- The first three are spelled as the indexes have them.

-- name: is_pending
stream + 0 = %(stream)s AND stream + 0 > 0 AND superseded_at IS NULL

-- name: arranges
(CASE
    WHEN type = 'NodePropertiesWereSet' AND strpos(payload::text, '"uriPathSegment"') = 0 THEN 0
    WHEN type = 'NodeReferencesWereSet' THEN 0
    ELSE 1
END)

-- name: arrives_below_asked
(type = 'NodeAggregateWithNodeWasCreated'
    OR type = 'NodeAggregateWasMoved' AND payload ->> 'newParentNodeAggregateId' IS NOT NULL)
AND (payload ->> CASE type
    WHEN 'NodeAggregateWasMoved' THEN 'newParentNodeAggregateId' ELSE 'parentNodeAggregateId'
END) COLLATE "C" = asked.id

-- name: asked
json_array_elements_text(%(ids)s::json) AS asked (id)

-- name: is_of_asked
{is_pending} AND {arranges} IN (0, 1) AND aggregate || '' = asked.id

-- name: count_until
SELECT count(*) FROM (SELECT FROM {schema}.events WHERE {is_pending} LIMIT %(limit)s) AS counted

-- name: events_of
SELECT found.* FROM {asked}, LATERAL (
    SELECT position, id, type, payload::text, metadata::text, recorded_at, request_id, ends_request
    FROM {schema}.events WHERE {is_of_asked} OFFSET 0
) AS found
LIMIT %(limit)s

-- name: arrangements
SELECT asked.id, found.type FROM {asked}, LATERAL (
    SELECT DISTINCT type FROM {schema}.events
    WHERE {is_pending} AND {arranges} = 1 AND aggregate || '' = asked.id
) AS found

-- name: is_touched
EXISTS (SELECT FROM {schema}.nodes WHERE aggregate = asked.id AND stream = %(stream)s OFFSET 0)
OR EXISTS (
    SELECT FROM {schema}.placements WHERE aggregate = asked.id AND stream = %(stream)s OFFSET 0
) OR EXISTS (SELECT FROM {schema}.events WHERE {is_of_asked} OFFSET 0)

-- name: touched
SELECT id FROM {asked} WHERE {is_touched}

-- name: contested
SELECT DISTINCT aggregate FROM {schema}.events
WHERE stream + 0 = %(stream)s AND strpos(metadata::text, '"contested":[{"origin":') > 0
    AND superseded_at IS NULL

-- name: referring_to
SELECT DISTINCT aggregate FROM (
    SELECT aggregate, coalesce(payload -> 'references', payload -> 'nodeReferences') AS lists
    FROM {schema}.events WHERE {is_pending} AND strpos(payload::text, '"target":') > 0 OFFSET 0
) AS event, json_array_elements(lists) AS list, json_array_elements(list -> 'references') AS reference
WHERE %(ids)s::jsonb ? (reference ->> 'target')

-- name: begins_command
metadata ->> 'commandClass' IS NOT NULL

-- name: in_commands_at
-- A command's events follow one another, and only the first one names it.
SELECT DISTINCT aggregate FROM unnest(%(positions)s::bigint[]) AS asked, LATERAL (
    SELECT aggregate FROM {schema}.events
    WHERE position >= (
        SELECT position FROM {schema}.events WHERE position <= asked AND {begins_command}
        ORDER BY position DESC LIMIT 1
    ) AND position < coalesce((
        SELECT position FROM {schema}.events
        WHERE position > asked AND (stream IS DISTINCT FROM %(stream)s OR {begins_command})
        ORDER BY position LIMIT 1
    ), 9223372036854775807)
    OFFSET 0
) AS found

-- name: supersede
UPDATE {schema}.events SET superseded_at = %(position)s
WHERE position = ANY (%(positions)s::bigint[])

-- name: changes_in_base
-- A value matters only where the draft has touched its aggregate. So does a tag, which no rule
-- asks about elsewhere. A tethered child that comes late changes what its parent's commands do.
SELECT id, type, owner FROM (
    SELECT DISTINCT aggregate AS id, type, CASE
        WHEN type = 'NodeAggregateWithNodeWasCreated' AND strpos(payload::text, '"tethered"') > 0
        THEN payload ->> 'parentNodeAggregateId'
    END AS owner
    FROM {schema}.events WHERE stream = %(base)s AND position > %(after)s
    OFFSET 0
) AS asked
WHERE type NOT IN (
    'NodePropertiesWereSet', 'NodeReferencesWereSet', 'SubtreeWasTagged', 'SubtreeWasUntagged'
) OR {is_touched}

-- name: is_recent
stream = ANY (%(streams)s::bigint[])
AND valid_to > (%(positions)s::bigint[])[array_position(%(streams)s::bigint[], stream)]

-- name: parents
SELECT DISTINCT parent FROM {asked}, LATERAL (
    SELECT parent FROM {schema}.placements WHERE aggregate = asked.id AND {is_recent} OFFSET 0
) AS found
WHERE parent IS NOT NULL

-- name: children
SELECT asked.id, found.aggregate FROM {asked}, LATERAL (
    SELECT aggregate FROM {schema}.placements WHERE parent = asked.id AND {is_recent}
    UNION
    SELECT aggregate FROM {schema}.events
    WHERE {arrives_below_asked} AND stream + 0 = %(stream)s AND superseded_at IS NULL
) AS found
LIMIT %(limit)s
