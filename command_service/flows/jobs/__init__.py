"""Running flows: the queue of jobs, their batches, and custom hooks."""
