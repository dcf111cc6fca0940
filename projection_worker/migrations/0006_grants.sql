-- These copies' tables once had the names that readers know. So a grant on one may be an
-- operator's, and a switch carries it over like one on the view.
CREATE TABLE formerly_public_schemas (name text PRIMARY KEY);

INSERT INTO formerly_public_schemas
SELECT concat('treering_', repository, '_', lower(subscription COLLATE "C"), '__', id)
FROM copies WHERE is_serving;
