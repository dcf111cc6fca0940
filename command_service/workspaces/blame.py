"""Which commands are the reason that a piece of a draft does not come out as drafted.

These are guesses, the likeliest first, and a rehearsal then shows whether they were enough. The
last one is all that there are, so that following them always ends.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator

from command_service.workspaces.facts import GONE, VALUES, Aspect, Fact, differs, value_of
from command_service.workspaces.piece import Piece
from command_service.workspaces.recorded import RecordedCommand
from command_service.workspaces.rehearsal import Rehearsal
from command_service.workspaces.sketch import placement
from treering import errors
from treering._server.graph.traversal import ancestor_ids
from treering.model import commands as c

_Guess = Iterable[RecordedCommand | None]
_Failure = tuple[RecordedCommand, errors.TreeringError]


class Blame:
    def __init__(self, whole: Rehearsal, suspects: Iterable[RecordedCommand]) -> None:
        self._whole = whole
        self._suspects = dict.fromkeys(suspects)

    def for_base(self, wrong: Collection[Fact], piece: Piece) -> list[RecordedCommand]:
        """The piece lacks the suspects."""
        return self._first(
            self._makers((x for fact in wrong for x in self._needs(fact)), piece),
            map(self._whole.last_writer, wrong),
            self._makers(_missed(self._failures(wrong, piece)), piece),
            *self._wider(wrong, piece),
            self._makers(_missed(piece.failures.items()), piece),
        )

    def for_draft(self, wrong: Collection[Fact], piece: Piece) -> list[RecordedCommand]:
        """The suspects do not do in the piece what they did in the draft."""
        # What has lost its parent is wrong only because of that.
        absent = {(x.id, x.point) for x in wrong if x.aspect is Aspect.PRESENCE}
        tops = [x for x in wrong if absent.isdisjoint((y.id, y.point) for y in self._needs(x))]
        return self._first(
            (self._last_suspect(fact) or piece.cause_of(fact) for fact in tops),
            (self._last_suspect(fact) or piece.cause_of(fact) for fact in wrong),
            *self._wider(wrong, piece),
        )

    def _first(self, *guesses: _Guess) -> list[RecordedCommand]:
        for guess in (*guesses, self._suspects):
            if found := [x for x in dict.fromkeys(guess) if x and x in self._suspects]:
                return found
        raise AssertionError("All of a draft's commands together give the draft.")

    def _last_suspect(self, fact: Fact) -> RecordedCommand | None:
        writers = reversed(self._whole.writers.get(fact, ()))
        return next((each for each in writers if each in self._suspects), None)

    def _needs(self, fact: Fact) -> Iterator[Fact]:
        """What has to be there for it to be as in the draft."""
        draft, point = self._whole.view, fact.point
        shown = draft.aggregate(fact.id)
        if shown is None or point is None or value_of(fact, draft) is GONE:
            return
        if fact.aspect is Aspect.REFERENCE:
            targets = (link.target for link in shown.nodes[point].links if link.name == fact.name)
            yield from (Fact(Aspect.PRESENCE, target, point) for target in targets)
        if fact.aspect in VALUES:
            yield Fact(Aspect.NODE, fact.id, point)
        elif fact.aspect is Aspect.TAG:
            yield Fact(Aspect.PRESENCE, fact.id, point)
        elif own := placement(draft, fact.id, point):
            yield Fact(Aspect.PRESENCE, own.parent_id, point)

    def _failures(self, wrong: Collection[Fact], piece: Piece) -> Iterator[_Failure]:
        """Those that bear on these facts. A command that the piece has added has no events."""
        writers = {each for fact in wrong for each in self._whole.writers.get(fact, ())}
        return ((x, error) for x, error in piece.failures.items() if x in writers or not x.events)

    def _makers(self, needs: Iterable[Fact], piece: Piece) -> _Guess:
        for fact in needs:
            if value_of(fact, piece.view) is GONE or (
                fact.aspect not in (Aspect.PRESENCE, Aspect.NODE)
                and differs(fact, piece.view, self._whole.view)
            ):
                writers = self._whole.writers.get(fact, ())
                yield next((each for each in writers if each in self._suspects), None)

    def _wider(self, wrong: Collection[Fact], piece: Piece) -> Iterator[_Guess]:
        """Whatever has rearranged these nodes or those in their way, then their ancestors."""
        ids = {fact.id for fact in wrong}
        named = {x.details.get("node_aggregate_id", "") for _, x in self._failures(wrong, piece)}
        yield self._rearranging(named - ids)
        yield self._rearranging(ids)
        for aspects in ([Aspect.TYPE], [Aspect.PLACE], list(Aspect)):
            yield self._rearranging_above(ids | named, piece, aspects)

    def _rearranging_above(self, ids: set[str], piece: Piece, aspects: list[Aspect]) -> _Guess:
        views = self._whole.view, piece.view, self._whole.stage.base
        yield from self._rearranging(
            {x for view in views for x in ancestor_ids(view, ids)}, aspects
        )

    def _rearranging(self, ids: set[str], aspects: Collection[Aspect] = tuple(Aspect)) -> _Guess:
        kinds = set(aspects) - {Aspect.TAG, *VALUES}
        for each in self._suspects:
            if any(x.id in ids and x.aspect in kinds for x in self._whole.facts[each]):
                yield each


def _missed(failures: Iterable[_Failure]) -> Iterator[Fact]:
    """What the rules have found wanting."""
    for failed, error in failures:
        if (id_ := error.details.get("node_aggregate_id")) is None:
            continue
        command = failed.command
        if isinstance(error, errors.NodeNameIsAlreadyCovered):
            yield Fact(Aspect.NAME, id_)
        elif isinstance(command, c.CreateNodeVariant) and id_ == command.node_aggregate_id:
            yield Fact(Aspect.NODE, id_, command.source_origin)
        elif failed.point is None:
            yield Fact(Aspect.TYPE, id_)
        else:
            yield Fact(Aspect.PRESENCE, id_, failed.point)
