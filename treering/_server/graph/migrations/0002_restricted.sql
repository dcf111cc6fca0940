-- The versions of documents that have permissions. Other rows are told by their text, unparsed.
-- `|| ''` keeps the planner from taking the index of all ids in its place.
CREATE INDEX nodes_with_permissions
ON nodes (stream, (aggregate || ''), ((body ->> 'born')::bigint), valid_to) WHERE CASE
    WHEN strpos(body::text, '"flowPermissions"') > 0
    THEN body -> 'properties' ->> 'flowPermissions' <> '{}'
END;
