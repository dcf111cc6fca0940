"""What an undo wants: each fact that a request has changed goes back, and all others stay."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from command_service.going_back.contents import (
    Facts,
    aggregate_of,
    described,
    differing,
    facts_of,
    is_whole,
)
from command_service.going_back.goal import Goal, children_below
from command_service.going_back.obstacles import Obstacle
from command_service.going_back.sibling_order import SiblingOrder
from command_service.rules.situation import Situation
from command_service.workspaces.facts import GONE, VALUES, Aspect, Fact
from command_service.workspaces.sketch import placement
from treering._server.graph.records import Aggregate, Placement
from treering._server.graph.source import View
from treering._server.graph.traversal import chunks
from treering.errors import NodeWasChanged
from treering.model.documents import RECORDS_ID
from treering.model.node_types import PropertyDeclaration, PropertyScope, ReferenceDeclaration
from treering.model.points import Point

_IN_MESSAGE = 3
_EXISTENCE = (Aspect.ORIGIN, Aspect.NODE)


class Around(NamedTuple):
    """A workspace before a request and after it."""

    before: View
    after: View
    # If the request has forked it anew, what it rested on before and after. What the base has
    # brought is not the request's doing.
    forks: tuple[View, View] | tuple[()] = ()


class Undoing:
    def __init__(self, situation: Situation, around: Around, ids: Iterable[str]) -> None:
        """`ids` are all that may have changed."""
        self.goal = Goal(situation.view, around.before)
        self.obstacles: list[Obstacle] = []
        self.changed_ids: set[str] = set()
        self._situation = situation
        self._around = around
        places: list[Placement] = []
        for chunk in chunks(ids):
            for view in (situation.view, around.before, around.after, *around.forks):
                view.aggregates(chunk)
            for id_ in chunk:
                self._take_back(id_)
                places += self._left_places(id_)
        if around.forks:
            # A fork gives the draft's nodes new sort keys, whether or not they move.
            order = SiblingOrder(around.before, around.after, places)
            places = [each for each in places if order.is_misplaced(each.aggregate_id, each.point)]
        self.changed_ids.update(each.aggregate_id for each in places)
        self._put_back(places)
        self._spare_records_root()

    # Facts

    def _take_back(self, id_: str) -> None:
        then, now = self._around.before.aggregate(id_), self._situation.view.aggregate(id_)
        before, after = facts_of(then), facts_of(self._around.after.aggregate(id_))
        changed = differing(before, after)
        if self._around.forks:
            old, new = (facts_of(each.aggregate(id_)) for each in self._around.forks)
            own = {*differing(before, old), *differing(after, new)}
            changed = [each for each in changed if each in own]
        if not changed:
            return
        self.changed_ids.add(id_)
        present = facts_of(now)
        later = differing(after, present)
        reverted = [x for x in changed if present.get(x, GONE) != before.get(x, GONE)]
        wanted = _with_values(present, ((each, before.get(each, GONE)) for each in reverted))
        in_the_way = _overtaken(reverted, later)
        if in_the_way or not is_whole(wanted) or (before and after and not present):
            self._blocked(id_, in_the_way or later or reverted)
            return
        wanted = _with_values(wanted, self._shared(wanted, before, after, present))
        if in_the_way := self._at_odds(wanted, before, present, reverted, later):
            self._blocked(id_, in_the_way)
        elif reverted:
            models = (now.nodes if now else {}) | (then.nodes if then else {})
            self.goal.wanted[id_] = aggregate_of(id_, wanted, models)

    def _shared(
        self, wanted: Facts, before: Facts, after: Facts, present: Facts
    ) -> Iterator[tuple[Fact, object]]:
        """Variants keep in common what their type says they have in common: one that was made
        since loses the request's value too, and one that returns gets the later value."""
        nodes = [each for each in wanted if each.aspect is Aspect.NODE]
        new = [each.point for each in nodes if each not in after and each not in before]
        returning = [each.point for each in nodes if each not in present]
        lasting = {each.point for each in nodes if each in before and each in present}
        for facts, targets, old in ((present, new, after), (before, returning, before)):
            for fact in differing(facts, wanted) if targets else ():
                if fact.aspect in VALUES and fact.point in lasting:
                    for other in (fact._replace(point=each) for each in targets):
                        if self._reaches(wanted, fact, other) and old.get(fact) == facts.get(other):
                            yield other, wanted.get(fact, GONE)

    def _reaches(self, facts: Facts, fact: Fact, other: Fact) -> bool:
        assert fact.point is not None and other.point is not None
        declaration = self._declaration(facts, fact)
        scope = declaration.scope if declaration else PropertyScope.NODE
        return scope is PropertyScope.NODE_AGGREGATE or (
            scope is PropertyScope.SPECIALIZATIONS
            and self._situation.model.dimensions.specializes(other.point, fact.point)
        )

    def _declaration(
        self, facts: Facts, fact: Fact
    ) -> PropertyDeclaration | ReferenceDeclaration | None:
        node_type = self._situation.model.node_types.get(facts[Fact(Aspect.TYPE, fact.id)][0])
        if node_type is None:
            return None
        if fact.aspect is Aspect.PROPERTY:
            return node_type.properties.get(fact.name)
        return node_type.references.get(fact.name)

    def _at_odds(
        self, wanted: Facts, before: Facts, present: Facts, reverted: list[Fact], later: list[Fact]
    ) -> list[Fact]:
        """The later changes that make no sense together with what goes back."""
        if not (wanted and present and later):
            return []
        type_ = Fact(Aspect.TYPE, later[0].id)
        undeclared = [x for x in wanted if x.aspect in VALUES and not self._declaration(wanted, x)]
        returns = any(x.aspect is Aspect.PLACE and x not in present for x in reverted)
        if type_ in later and (returns or any(x not in present for x in undeclared)):
            return [type_]
        # Tethered children follow both the type and the variants.
        if type_ in reverted and (
            odd := [x for x in later if x.aspect in _EXISTENCE or x in undeclared]
        ):
            return odd
        # It would come back at some points as if it had never been moved or hidden at the others.
        arranging = (x for x in later if x.aspect in (Aspect.PLACE, Aspect.TAG))
        return [
            x
            for x in arranging
            if returns and x in present and x._replace(aspect=Aspect.ORIGIN, name="") in before
        ]

    def _blocked(self, id_: str, facts: Sequence[Fact]) -> None:
        now, after = self._situation.view.aggregate(id_), self._around.after.aggregate(id_)
        if now is None:
            message = f"{id_!r} has been removed since."
        elif after is None:
            message = f"{id_!r} has been created again since."
        else:
            named = list(dict.fromkeys(map(described, facts)))
            more = ["more"] if named[_IN_MESSAGE:] else []
            message = f"{id_!r} has changed since: {', '.join(named[:_IN_MESSAGE] + more)}."
        point = facts[0].point
        self.obstacles.append(Obstacle(id_, point, NodeWasChanged, message, id_, facts[0]))

    # Order

    def _left_places(self, id_: str) -> Iterator[Placement]:
        def place(view: View, point: Point) -> object:
            found = placement(view, id_, point)
            return found and (found.parent_id, found.sort_key)

        before, after, forks = self._around
        aggregate = before.aggregate(id_)
        for point, each in aggregate.placements.items() if aggregate else ():
            places = [place(view, point) for view in (before, after)]
            if places[0] != places[1] and places != [place(view, point) for view in forks]:
                yield each

    def _put_back(self, places: Sequence[Placement]) -> None:
        view, after = self._situation.view, self._around.after
        blocked = {each.id for each in self.obstacles}
        free, rearranged = [], []
        for each in (x for x in places if x.aggregate_id not in blocked):
            id_, point = each.aggregate_id, each.point
            left, now = placement(after, id_, point), placement(view, id_, point)
            final = self.goal.wanted.get(id_, view.aggregate(id_))
            place = final.placements.get(point) if final else None
            if place is None or place.parent_id != each.parent_id:
                blocked.add(id_)
                self._blocked(id_, [Fact(Aspect.PLACE, id_, point)])
                continue
            free.append(each)
            if left and now and left.parent_id == now.parent_id and left.sort_key != now.sort_key:
                rearranged.append(left)
        self.goal.put_back(free)
        order = SiblingOrder(after, view, rearranged)
        for each in rearranged:
            id_, point = each.aggregate_id, each.point
            is_at_stake = order.is_misplaced(id_, point) and self.goal.order.is_misplaced(
                id_, point
            )
            if is_at_stake and id_ not in blocked:
                blocked.add(id_)
                self._blocked(id_, [Fact(Aspect.PLACE, id_, point)])

    # Other nodes

    def _spare_records_root(self) -> None:
        """The first load creates it, and all later ones use it."""
        wanted, view = self.goal.wanted, self._situation.view
        if RECORDS_ID in wanted and not wanted[RECORDS_ID] and (root := view.aggregate(RECORDS_ID)):
            children = children_below(view, root.placements.values())
            if any(wanted.get(each.aggregate_id, True) for each in children):
                del wanted[RECORDS_ID]

    def later_references(self) -> Iterator[Obstacle]:
        """To what the undo would remove."""
        wanted, view = self.goal.wanted, self._situation.view
        going = {id_ for id_, each in wanted.items() if each is None}
        ids = {id_ for chunk in chunks(going, 512) for id_ in view.ids_referring_to(chunk)}
        for chunk in chunks(sorted(ids - going)):
            left = self._around.after.aggregates(chunk)
            for id_, now in view.aggregates(chunk).items():
                known = {target for _, target in _references(left.get(id_))}
                for fact, target in _references(wanted.get(id_) or now):
                    if target in going and target not in known:
                        message = f"{id_!r} has since got a reference to {target!r}."
                        yield Obstacle(id_, fact.point, NodeWasChanged, message, id_, fact)
                        break


def _with_values(facts: Facts, values: Iterable[tuple[Fact, object]]) -> Facts:
    return {fact: each for fact, each in (facts | dict(values)).items() if each is not GONE}


def _overtaken(reverted: Iterable[Fact], later: Iterable[Fact]) -> list[Fact]:
    written_again = set(later)
    return [each for each in reverted if each in written_again]


def _references(aggregate: Aggregate | None) -> Iterator[tuple[Fact, str]]:
    for origin, node in aggregate.nodes.items() if aggregate else ():
        assert aggregate is not None
        for link in node.links:
            yield Fact(Aspect.REFERENCE, aggregate.id, origin, link.name), link.target
