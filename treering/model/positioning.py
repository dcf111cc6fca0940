"""Ordering of named entries by `position`: start, end, before x, after x or a number."""

import re
from collections import defaultdict
from collections.abc import Mapping

from treering.errors import ConfigurationError

Position = str | float | None

_POSITION = re.compile(
    r"(?P<edge>start|end)(?: +(?P<edge_weight>\d+))?"
    r"|(?P<side>before|after) +(?P<anchor>\S+)(?: +(?P<weight>\d+))?"
    r"|(?P<number>-?\d+(?:\.\d+)?)"
)


def anchor_of(position: Position) -> str | None:
    """The name that a `before` or `after` refers to."""
    return _parse(position)["anchor"]


def in_position_order(positions: Mapping[str, Position]) -> list[str]:
    """Entries without a position, or with an absent anchor, count as 0 and keep their order."""
    free: list[tuple[tuple[int, float], str]] = []
    attached: dict[tuple[str, str], list[tuple[int, str]]] = defaultdict(list)
    for name, position in positions.items():
        parts = _parse(position)
        if parts["anchor"] in positions:
            # The greater the weight, the closer to the anchor.
            weight = int(parts["weight"] or 0) * (1 if parts["side"] == "before" else -1)
            attached[parts["side"], parts["anchor"]].append((weight, name))
        elif parts["edge"]:
            side = -1 if parts["edge"] == "start" else 1
            free.append(((side, side * int(parts["edge_weight"] or 0)), name))
        else:
            free.append(((0, float(parts["number"] or 0)), name))

    def beside(side: str, anchor: str) -> list[str]:
        neighbours = sorted(attached[side, anchor], key=lambda entry: entry[0])
        return [each for _, name in neighbours for each in with_neighbours(name)]

    def with_neighbours(name: str) -> list[str]:
        return [*beside("before", name), name, *beside("after", name)]

    free.sort(key=lambda entry: entry[0])
    ordered = [each for _, name in free for each in with_neighbours(name)]
    if circle := sorted(positions.keys() - set(ordered)):
        raise ConfigurationError(f"The positions of {circle} refer to each other in a circle.")
    return ordered


def _parse(position: Position) -> re.Match[str]:
    if match := _POSITION.fullmatch("0" if position is None else str(position).strip()):
        return match
    raise ConfigurationError(
        f"{position!r} is no position. Use start, end, 'before NAME', 'after NAME' or a number."
    )
