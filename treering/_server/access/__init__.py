"""Who calls, what they may do, and what they may see. docs/access.md is the manual."""
