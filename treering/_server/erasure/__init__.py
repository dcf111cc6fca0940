"""What both services need to find erased values in whatever they store."""
