-- Lookups step from one page to the next, however often each has changed or has left a URL.

-- `|| ''` keeps the planner from taking the index of all ids for such a step.
DROP INDEX nodes_by_segment;
CREATE INDEX nodes_by_segment
    ON nodes (normalize(body -> 'properties' ->> 'uriPathSegment'), (aggregate || ''))
    WHERE body -> 'properties' ->> 'uriPathSegment' IS NOT NULL;

ALTER TABLE departures
    DROP CONSTRAINT departures_pkey,
    ADD PRIMARY KEY (point, digest, aggregate, was_hidden, position);
