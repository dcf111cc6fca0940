-- For a page's history; command_service/pages/outlines.sql reads them. An ordinary edit is in none.
-- `+ 0` and `|| ''` keep those statements from the other indexes.

-- What has ever been put below a node, by kind: '' if tethered, '>' if moved, else its node type.
CREATE INDEX events_by_parent ON events (
    ((payload ->> CASE type
        WHEN 'NodeAggregateWasMoved' THEN 'newParentNodeAggregateId' ELSE 'parentNodeAggregateId'
    END) COLLATE "C"),
    (stream + 0),
    ((CASE
        WHEN type = 'NodeAggregateWasMoved' THEN '>'
        WHEN payload ->> 'nodeAggregateClassification' = 'tethered' THEN ''
        ELSE payload ->> 'nodeTypeName'
    END) COLLATE "C")
) WHERE type = 'NodeAggregateWithNodeWasCreated'
    OR type = 'NodeAggregateWasMoved' AND payload ->> 'newParentNodeAggregateId' IS NOT NULL;

-- The events that tell where a node was, what it was, and who could read it.
CREATE INDEX events_in_outlines ON events ((aggregate || ''), (stream + 0)) WHERE CASE
    WHEN type = 'NodePropertiesWereSet' THEN strpos(payload::text, '"flowPermissions"') > 0
    WHEN type = 'NodeAggregateWasMoved' THEN payload ->> 'newParentNodeAggregateId' IS NOT NULL
    ELSE stream IS NOT NULL
        AND type NOT IN ('NodeReferencesWereSet', 'SubtreeWasTagged', 'SubtreeWasUntagged')
END;

CREATE INDEX events_of_publishes ON events ((position + 0))
    WHERE type IN ('WorkspaceWasPublished', 'WorkspaceWasPartiallyPublished');
