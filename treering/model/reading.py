"""Queries as values, so that several can be answered in one call. See `Client.read`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from treering.errors import InvalidArgumentException
from treering.model.arguments import coordinates, separate
from treering.model.points import Point
from treering.model.urls import Resolution

__all__ = ["HOME", "PAGE", "Answers", "Question", "ask"]

T = TypeVar("T")
P = ParamSpec("P")

# In place of an id: the URL's page, and the home page of its site. Node names may follow.
PAGE = "@page"
HOME = "@home"


@dataclass(frozen=True, eq=False)
class Question(Generic[T]):
    """A query whose result is a `T`. It never changes, so it can be a constant of your module."""

    name: str
    arguments: tuple[Any, ...]
    named: Mapping[str, Any]
    # The other fields of the message `ReadQuery`.
    options: Mapping[str, Any] = field(default_factory=dict)

    def only(self, *properties: str) -> Question[T]:
        """Its nodes bring these properties, and no others."""
        return self._with(properties=separate(properties, "properties"), noOtherProperties=True)

    def with_urls(self) -> Question[T]:
        """Each page brings its `url`."""
        return self._with(withUrls=True)

    def with_links(self) -> Question[T]:
        """Each `node://ID` in a property becomes that page's URL, or else the empty text."""
        return self._with(withLinks=True)

    def with_references(self) -> Question[T]:
        """Each reference brings its target as `node`. Those to absent nodes are left out."""
        return self._with(withReferences=True)

    def from_url(self, url: str) -> Question[T]:
        """`PAGE`, `HOME` and the point are those of this URL, not of the read's."""
        return self._with(url=url)

    def at_point(self, point: Mapping[str, str]) -> Question[T]:
        """In place of the URL's or the read's."""
        return self._with(point=coordinates(point))

    def _with(self, **options: Any) -> Question[T]:
        return replace(self, options={**self.options, **options})


def ask(
    query: Callable[Concatenate[Any, P], T], *arguments: P.args, **named: P.kwargs
) -> Question[T]:
    """Takes a method of `Subgraph`, `ContentGraph`, `Graph` or `Urls`, and then its arguments."""
    if not callable(query):
        raise InvalidArgumentException(
            f"`ask` takes a method, such as `Subgraph.find_node_by_id`, not {query!r:.80}."
        )
    return Question(query.__name__, arguments, named)


@dataclass(frozen=True)
class Answers:
    """`answers[question]` is that question's result."""

    # What to answer to the read's URL. Without one, it is `notFound`.
    resolution: Resolution
    # Where the questions were answered. For a URL that is not found, that of its site's home page.
    point: Point
    position: int
    cache_tags: list[str]
    _results: Mapping[Question[Any], Any] = field(repr=False)

    def __getitem__(self, question: Question[T]) -> T:
        if question not in self._results:
            raise InvalidArgumentException("That question was not among those of this read.")
        result: T = self._results[question]
        return result
