"""The text that a shortcut leads to, with its query and fragment. Nothing is spelt anew."""

from __future__ import annotations

from typing import NamedTuple


class Target(NamedTuple):
    address: str = ""
    # Each with its "?" or "#", or else empty.
    query: str = ""
    fragment: str = ""

    @classmethod
    def of(cls, text: str) -> Target:
        rest, hash_mark, fragment = text.partition("#")
        address, question_mark, query = rest.partition("?")
        return cls(address, question_mark + query, hash_mark + fragment)

    def __str__(self) -> str:
        return "".join(self)

    def id_in(self, scheme: str) -> str | None:
        """The ID of `scheme://ID`."""
        given, found, rest = self.address.partition("://")
        return rest.partition("/")[0] if found and given == scheme else None

    def leading_to(self, text: str) -> Target:
        """The next target, with this one's fragment and parameters where it has no such."""
        further = Target.of(text)
        own = _parameters(further.query)
        names = set(map(_name, own))
        kept = [each for each in _parameters(self.query) if _name(each) not in names]
        query = f"?{'&'.join(own + kept)}" if kept else further.query
        return Target(further.address, query, further.fragment or self.fragment)


def _parameters(query: str) -> list[str]:
    return list(filter(None, query[1:].split("&")))


def _name(parameter: str) -> str:
    return parameter.partition("=")[0]
