-- A segment is found in any Unicode form.
DROP INDEX nodes_by_segment;
CREATE INDEX nodes_by_segment ON nodes (normalize(body -> 'properties' ->> 'uriPathSegment'))
    WHERE body -> 'properties' ->> 'uriPathSegment' IS NOT NULL;

-- So pages whose paths differ only in their form share a digest.
ALTER TABLE departures
    DROP CONSTRAINT departures_pkey,
    ADD PRIMARY KEY (point, digest, position, aggregate);

-- The sites that an import brought to the stream of a root workspace.
CREATE TABLE imported_sites (
    position bigint PRIMARY KEY,
    stream bigint NOT NULL,
    sites json NOT NULL
);
