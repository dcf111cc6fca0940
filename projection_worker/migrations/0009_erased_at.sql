-- The position of the last erasure whose values the copy may have seen.
ALTER TABLE copies ADD erased_at bigint NOT NULL DEFAULT 0;
