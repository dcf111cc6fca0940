"""The flush feed, and the hook that fills it."""
