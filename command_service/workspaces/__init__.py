"""Workspace commands: forking, publishing, and running recorded commands again."""
