"""Takes the flush feed to caches outside Treering."""
