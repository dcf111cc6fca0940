-- A long draft keeps its stream through a rebase or a partial publish, which only takes the events
-- of some aggregates out of it. This is the position from which the event no longer counts there.
ALTER TABLE events ADD superseded_at bigint;

-- command_service/workspaces/renewing/drafted.sql reads these, and spells them alike.
CREATE INDEX events_in_drafts ON events ((stream + 0), (CASE
    WHEN type = 'NodePropertiesWereSet' AND strpos(payload::text, '"uriPathSegment"') = 0 THEN 0
    WHEN type = 'NodeReferencesWereSet' THEN 0
    ELSE 1
END), (aggregate || '')) WHERE stream + 0 > 0 AND superseded_at IS NULL;

CREATE INDEX events_with_targets ON events ((stream + 0))
    WHERE stream + 0 > 0 AND superseded_at IS NULL AND strpos(payload::text, '"target":') > 0;

CREATE INDEX events_contested ON events ((stream + 0))
    WHERE strpos(metadata::text, '"contested":[{"origin":') > 0 AND superseded_at IS NULL;
