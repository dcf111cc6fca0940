"""Commands and pictures of workspaces, inside one request of the command service."""

import pytest

from command_service.writing.requests import Accepted, Request
from tests import site as s
from tests.workspaces.picture import Picture
from treering import Point, commands
from treering.hooks import Caller
from treering.model.commands import validated


class Desk:
    def __init__(self, repository, transaction):
        self.transaction = transaction
        self._handler = repository.handler

    @classmethod
    def run(cls, repository, work):
        failures = []

        def run(transaction):
            try:
                desk = cls(repository, transaction)
                desk.send(s.ROOT)
                work(desk)
            except (Exception, pytest.fail.Exception) as failure:
                failures.append(failure)
            return []

        (outcome,) = repository.writer.submit([Request(run, dry_run=True)]).result()
        if failures:
            raise failures[0]
        assert isinstance(outcome, Accepted), outcome

    def send(self, *sent, author="editor"):
        """Returns what a forced rebase has skipped."""
        with self.transaction.attempt():
            return self._handler.handle(
                self.transaction, Caller(author=author), [validated(each) for each in sent]
            )

    def look(self, name):
        graph = self.transaction.graph
        return Picture(graph.view(graph.workspace(name)))

    @property
    def has_changes(self):
        return self.transaction.graph.workspace("draft").has_changes


def publish_some(nodes=(), pages=()):
    """Each is an id with a point or None."""
    return commands.PublishIndividualNodesFromWorkspace(
        workspace_name="draft",
        nodes_to_publish=_selections(nodes),
        pages_to_publish=_pages(pages),
    )


def discard_some(nodes=(), pages=()):
    return commands.DiscardIndividualNodesFromWorkspace(
        workspace_name="draft", nodes_to_discard=_selections(nodes), pages_to_discard=_pages(pages)
    )


def _pages(pages):
    return tuple(
        commands.PageSelection(
            node_aggregate_id=id_, dimension_space_points=(point,) if point else ()
        )
        for id_, point in pages
    )


def _selections(nodes):
    return tuple(s.selection(id_, at=point)[0] for id_, point in nodes)


def advice_of(refusal):
    named = ((x.node_aggregate_id, x.dimension_space_point) for x in refusal.conflicts)
    return [(id_, None if point is None else Point(point)) for id_, point in named]
