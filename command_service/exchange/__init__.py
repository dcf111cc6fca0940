"""Import and export of events.jsonl."""
