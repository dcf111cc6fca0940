"""Where assets are used: a hook that notes candidates, and queries that check them."""
