"""The new events that a hook with tables has missed, during their rebuild or its suspension.

The serving copy notes them with each batch that goes on without the hook. A rebuild never passes
that copy, so it knows of each event whether the hook is still owed it. The switch ends the account.

A hook's tables have a hole in any copy that names it here, even without a span: it has missed old
events, or calls that timed out. It is not called for that copy again.
"""

from collections.abc import Iterable, Mapping, Sequence

# By hook, in order. A span is the position before its first event, and that of its last.
Missed = Mapping[str, Sequence[Sequence[int]]]


def extended(missed: Missed, hooks: Iterable[str], after: int, until: int) -> Missed:
    def with_span(spans: Sequence[Sequence[int]]) -> Sequence[Sequence[int]]:
        if spans and spans[-1][1] == after:
            return [*spans[:-1], [spans[-1][0], until]]
        return [*spans, [after, until]]

    return {**missed, **{hook: with_span(missed.get(hook, ())) for hook in hooks}}


def owed_after(missed: Missed, position: int) -> frozenset[str]:
    """The hooks that have missed the next event."""
    return frozenset(
        hook
        for hook, spans in missed.items()
        if any(after <= position < until for after, until in spans)
    )


def edges_after(missed: Missed, position: int) -> list[int]:
    """Where `owed_after` changes."""
    return [x for spans in missed.values() for span in spans for x in span if x > position]
