-- Names the server, its timeline and this very table. A restore brings the old name along.
ALTER TABLE flush_heads ADD COLUMN lineage text;
