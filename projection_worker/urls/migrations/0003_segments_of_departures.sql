-- By the id of the page and of each one above it, the segment that the URL had from it, so that an
-- erasure finds the row. Null in rows from before.
ALTER TABLE departures ADD segments jsonb;
