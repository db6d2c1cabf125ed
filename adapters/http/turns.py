"""The built-in tutor's turns."""

from collections.abc import AsyncIterator
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, Request
from fastapi.sse import ServerSentEvent

from ...domain.inputs import Input, Pick
from ...projections.model import ReadModel
from ..tutor.events import TurnEvent
from .context import Key, services_of
from .input_routes import InputRoute
from .streams import STREAM

router = APIRouter(prefix="/v1", route_class=InputRoute, tags=["Learner or service token"])

_STREAM: dict[str, Any] = {
    **STREAM,
    "responses": {
        200: {
            "description": (
                "Server-sent events, each named by its `type`: `turn` {state}, then any of "
                "`delta` {text}, `step` {state} and `error` {message}, then `end` {state}."
            ),
        }
    },
}


class TutorInfo(ReadModel):
    label: str
    is_deck: bool
    picks: list[Pick]


async def _started(
    request: Request, chat_id: str, learner_input: Annotated[Input, Body()], key: Key
) -> AsyncIterator[TurnEvent]:
    return await services_of(request).hub.start(chat_id, learner_input, key)


async def _followed(request: Request, chat_id: str) -> AsyncIterator[TurnEvent]:
    services = services_of(request)
    # An unknown chat is a 404, not an empty stream.
    await services.log.state(chat_id)
    return services.hub.follow(chat_id) or services.hub.watch(chat_id)


def _sent(event: TurnEvent) -> ServerSentEvent:
    return ServerSentEvent(data=event, event=event.type)


NewTurn = Annotated[AsyncIterator[TurnEvent], Depends(_started)]
RunningTurn = Annotated[AsyncIterator[TurnEvent], Depends(_followed)]


@router.post("/chats/{chat_id}/turns", **_STREAM)
async def run_turn(events: NewTurn) -> AsyncIterator[ServerSentEvent]:
    """Store the input and stream the tutor's turn, which goes on if the client leaves."""
    async for event in events:
        yield _sent(event)


@router.get("/chats/{chat_id}/turn", **_STREAM)
async def follow_turn(events: RunningTurn) -> AsyncIterator[ServerSentEvent]:
    """Rejoin the running turn. Another process's has no deltas; with none, `end` comes at once."""
    async for event in events:
        yield _sent(event)


@router.get("/tutor")
async def tutor(request: Request) -> TutorInfo:
    """Who answers turns, and the picks that it offers for a new chat."""
    tutor = services_of(request).hub.tutor
    return TutorInfo(label=tutor.label, is_deck=tutor.is_deck, picks=list(tutor.picks))
