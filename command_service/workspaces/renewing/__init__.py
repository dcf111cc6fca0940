"""Lets a long draft keep the changes that a rebase or a selection has nothing to do with."""
