"""Puts the two services' halves of a request's story together."""

from __future__ import annotations

from treering._wire.convert import envelope_of, from_message, to_message
from treering.client.peer import Peer
from treering.errors import ServiceUnavailable
from treering.model.events import decode_event
from treering.model.explanations import Effects, Explanation, LoggedEvent, RequestStory
from treering.v1 import explain_service_pb2 as pb
from treering.v1.explain_service_pb2_grpc import EffectServiceStub, StoryServiceStub


def explain(writer: Peer, worker: Peer, repository: str, position: int, limit: int) -> Explanation:
    asked = {"repository": repository, "position": position, "limit": limit}
    request = to_message(asked, pb.ExplainRequestRequest())
    response = writer.call(StoryServiceStub(writer.channel).ExplainRequest, request)
    events = tuple(
        LoggedEvent(
            position=each.position,
            type=each.type,
            author=envelope_of(each).author,
            payload=decode_event(each.type, each.payload),
        )
        for each in response.events
    )
    story = from_message(response.story, RequestStory)
    return Explanation(
        request=story, events=events, effects=_effects(worker, request, response.story)
    )


def _effects(worker: Peer, asked: pb.ExplainRequestRequest, story: pb.RequestStory) -> Effects:
    request = pb.ExplainEffectsRequest(
        repository=asked.repository,
        first_position=story.first_position,
        last_position=story.last_position,
        recorded_at=story.recorded_at,
        workspace_names=story.workspace_names,
        limit=asked.limit,
    )
    try:
        response = worker.call(EffectServiceStub(worker.channel).ExplainEffects, request)
    except ServiceUnavailable as error:
        missing = "Node changes, flushes, messages and catch-up hooks' errors are missing."
        return Effects(gaps=(f"{missing} {error.message}",))
    return from_message(response.effects, Effects)
