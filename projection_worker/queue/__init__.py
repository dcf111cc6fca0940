"""Publish and subscribe: subscriptions, their items, and delivering those."""
