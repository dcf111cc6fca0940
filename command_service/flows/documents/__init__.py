"""Documents, which are nodes, in databases, which are workspaces."""
