"""The command service: decides commands, and keeps and streams the event log."""
