-- The claim that was the latest when an erasure changed the item.
ALTER TABLE queue_items ADD erased_claim integer;
