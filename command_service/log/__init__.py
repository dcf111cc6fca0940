"""The event log: reading it, and appending to it under the lock."""
