"""Where the worker keeps things."""

WORKER_SCHEMA = "treering_worker"


def serving_schema(repository: str, subscription: str) -> str:
    """Views on the tables of the copy that serves: the projection's and its hooks'."""
    return f"treering_{repository}_{subscription.lower()}"


def copy_schema(repository: str, subscription: str, copy_id: int) -> str:
    """One copy's tables. The longest names leave 12 of an identifier's 63 bytes for the id."""
    return f"{serving_schema(repository, subscription)}__{copy_id}"


def former_views_schema(repository: str, subscription: str, copy_id: int) -> str:
    """The views that this copy's have replaced."""
    return f"{copy_schema(repository, subscription, copy_id)}v"


def durable_schema(repository: str, subscription: str) -> str:
    return f"{serving_schema(repository, subscription)}__durable"
