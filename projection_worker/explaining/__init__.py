"""What a request has caused in the worker, for `treering explain`."""
