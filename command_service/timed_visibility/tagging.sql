-- name: events_that_bear_on_dates
-- The aggregate '' has the events that change a whole dimension.
SELECT asked.id, found.* FROM json_array_elements_text(%(ids)s::json) AS asked (id), LATERAL (
    SELECT position, type, payload::text, metadata::text, recorded_at FROM {schema}.events
    WHERE aggregate >= asked.id AND aggregate <= asked.id AND stream + 0 = %(stream)s
        AND (type <> 'NodePropertiesWereSet' OR strpos(payload::text, 'ableAfterDateTime"') > 0)
    OFFSET 0
) AS found
ORDER BY position
