"""The content model: records and pure functions, without I/O."""
