"""What PostgreSQL keeps of a job, and the lease under which a process changes it."""
