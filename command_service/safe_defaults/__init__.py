"""The command hooks that are on by default. They use only the interface that users have."""
