"""What operators see of subscriptions, and what they do to them."""
