"""Restoring and undoing: what content is to become is worked out first, and then done in steps."""
