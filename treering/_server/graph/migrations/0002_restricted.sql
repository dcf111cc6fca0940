-- The versions of documents that have permissions. Other rows are told by their text, unparsed.
CREATE INDEX nodes_with_permissions ON nodes (stream) WHERE CASE
    WHEN strpos(body::text, '"flowPermissions"') > 0
    THEN body -> 'properties' ->> 'flowPermissions' <> '{}'
END;
