"""Lists that tell what they cost as they are read, so that two ways to one list can be raced.

Nothing stored says whether a walk or an index is the quicker way to a list: that depends on how
large the subtree is, and on where the other nodes with such values are. So both go on in turns,
and the list costs at most twice what the quicker one does.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

from treering._server.graph.queries.context import Pager
from treering.errors import InvalidArgumentException

T = TypeVar("T")
U = TypeVar("U")

# Items, and between them the number of nodes that have been looked at since the last number.
Steps = Iterator[T | int]
# Only such numbers, and at the end the result.
Gathering = Generator[int, None, T]

# A page that costs more than this to get to is worth a note for the following ones.
_FAR = 2_000


def items_of(steps: Steps[T]) -> Iterator[T]:
    return (each for each in steps if not isinstance(each, int))


def counted(items: Iterable[T]) -> Steps[T]:
    for each in items:
        yield each
        yield 1


def gathered(steps: Steps[T]) -> Gathering[list[T]]:
    items = []
    for each in steps:
        if isinstance(each, int):
            yield each
        else:
            items.append(each)
    return items


def in_chunks(steps: Steps[T], convert: Callable[[list[T]], Iterable[U]]) -> Steps[U]:
    """The chunks grow, because most readers want only the first few, and some want all."""
    chunk: list[T] = []
    size = 32
    for each in steps:
        if isinstance(each, int):
            yield each
            continue
        chunk.append(each)
        if len(chunk) == size:
            yield from convert(chunk)
            chunk, size = [], min(2 * size, 256)
    if chunk:
        yield from convert(chunk)


def race(
    stream: Steps[T],
    gathering: Gathering[Steps[T]],
    identity: Callable[[T], Hashable],
    head_start: float = 0,
) -> Steps[T]:
    """The stream's items until the gathering is done, and then those that it has not given.

    The gathering may spend its `head_start` before the stream begins. If that is negative, the
    stream begins.
    """
    given: set[Hashable] = set()
    credit = head_start
    while True:
        while credit >= 0:
            try:
                cost = next(gathering)
            except StopIteration as done:
                rest: Steps[T] = done.value
                yield from (x for x in rest if isinstance(x, int) or identity(x) not in given)
                return
            credit -= cost
            yield cost
        for each in stream:
            yield each
            if not isinstance(each, int):
                given.add(identity(each))
            elif (credit := credit + each) >= 0:
                break
        else:
            return


def continued(
    pager: Pager,
    read_from: Callable[[str], Steps[T]],
    place_of: Callable[[T], str],
    load: Callable[[Sequence[str]], Iterable[T]],
) -> Iterator[T]:
    """What follows the previous page. `read_from` begins at a place, or at any earlier item.

    Where that was far to go, as among many nodes with one value, twice as much is spent on the
    places that follow, and the pager keeps them. So all pages together cost what the list does.
    """
    places = list(pager.recall() or [pager.last_id or ""])
    yield from load(places[1:]) if len(places) > 1 else ()
    steps, spent = read_from(places[-1]), 0
    for each in steps:
        spent += each if isinstance(each, int) else 1
        if not isinstance(each, int) and place_of(each) == places[-1]:
            break
    else:
        raise foreign_token()
    if spent > _FAR:
        known, credit = len(places), 2 * spent
        for each in steps:
            if not isinstance(each, int):
                places.append(place_of(each))
            if (credit := credit - (each if isinstance(each, int) else 1)) <= 0:
                break
        pager.remember(places)
        yield from load(places[known:])
    yield from items_of(steps)


def foreign_token() -> InvalidArgumentException:
    return InvalidArgumentException("The page token does not belong to this request.")
