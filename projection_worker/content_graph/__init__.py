"""The `contentGraph` projection and its queries."""
