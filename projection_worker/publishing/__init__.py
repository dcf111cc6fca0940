"""What a transaction publishes with its commit: flushes, and items for the queue."""
