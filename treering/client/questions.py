"""Between the questions and answers of `Client.read`, and the messages of the RPC `Read`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from treering._wire.convert import from_message, to_message
from treering._wire.nodes import read_point
from treering._wire.queries import READ_QUERIES, Query
from treering.errors import InvalidArgumentException
from treering.model.reading import Answers, Question
from treering.model.urls import Outcome, Resolution
from treering.v1 import read_service_pb2 as pb

_NO_URL = Resolution(outcome=Outcome.NOT_FOUND)


def request_for(questions: Sequence[Question[Any]], url: str, site: str) -> pb.ReadRequest:
    request = to_message({"url": url, "site": site}, pb.ReadRequest())
    for number, question in enumerate(questions, 1):
        if not isinstance(question, Question):
            raise InvalidArgumentException(
                f"{question!r:.80} is no question. Make one with `ask`, and pass a URL as `url=`."
            )
        request.queries[_name(number, question)].MergeFromString(_packed(question))
    return request


def answers_in(response: pb.ReadResponse, questions: Sequence[Question[Any]]) -> Answers:
    results = {
        each: _query(each).result_in(response.results[_name(number, each)])
        for number, each in enumerate(questions, 1)
    }
    has_url = response.HasField("resolution")
    resolution = from_message(response.resolution, Resolution) if has_url else _NO_URL
    read = response.read
    return Answers(
        resolution, read_point(response.point), read.position, read.cache_tags[:], results
    )


def _name(number: int, question: Question[Any]) -> str:
    """An error names its query by this."""
    return f"{number}, {question.name}"


def _query(question: Question[Any]) -> Query:
    if query := READ_QUERIES.get(question.name):
        return query
    raise InvalidArgumentException(
        f"`{question.name}` cannot be part of a read; call it by itself."
    )


@lru_cache(maxsize=256)
def _packed(question: Question[Any]) -> bytes:
    query, message = _query(question), to_message(question.options, pb.ReadQuery())
    (request := getattr(message, query.name)).SetInParent()
    query.write(request, *question.arguments, **question.named)
    return message.SerializeToString()
