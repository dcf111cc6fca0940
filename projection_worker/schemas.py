"""Where the worker keeps things."""

WORKER_SCHEMA = "treering_worker"


def serving_schema(repository: str, subscription: str) -> str:
    """The tables of a projection and its hooks. A rebuilt copy takes over this name."""
    return f"treering_{repository}_{subscription.lower()}"


def rebuild_schema(repository: str, subscription: str) -> str:
    return f"{serving_schema(repository, subscription)}__rebuild"


def retired_schema(repository: str, subscription: str) -> str:
    return f"{serving_schema(repository, subscription)}__retired"


def durable_schema(repository: str, subscription: str) -> str:
    return f"{serving_schema(repository, subscription)}__durable"
