CREATE INDEX nodes_by_segment ON nodes ((body -> 'properties' ->> 'uriPathSegment'))
    WHERE body -> 'properties' ->> 'uriPathSegment' IS NOT NULL;

-- A page left a URL in live. A row names the page, not where it went, so redirects cannot form
-- chains or loops. Rows are only added, so a read at a position needs no snapshot.
CREATE TABLE departures (
    point text COLLATE "C" NOT NULL,
    -- Of site and path, because paths have no upper length and index entries do.
    digest bytea NOT NULL,
    position bigint NOT NULL,
    aggregate text COLLATE "C" NOT NULL,
    was_hidden boolean NOT NULL,
    PRIMARY KEY (point, digest, position)
);
