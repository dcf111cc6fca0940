"""Takes erased values out of all that the worker keeps beside the projections' own tables."""
