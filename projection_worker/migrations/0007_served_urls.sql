-- How far 0.1 had got with URLs. It gave a contested URL to the older page, and a rebuild must do
-- the same for those events. The time tells them from later ones at the same positions.
CREATE TABLE urls_served_by_0_1 (
    repository text PRIMARY KEY,
    position bigint NOT NULL,
    upgraded_at timestamptz NOT NULL
);

INSERT INTO urls_served_by_0_1
SELECT repository, max(position), now() FROM copies WHERE subscription = 'urls' GROUP BY repository;
