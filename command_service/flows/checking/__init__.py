"""Every setting works or is refused, and one start shows all that are refused."""
