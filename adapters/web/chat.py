"""The learner's side: the home view, a chat, and its turns. All of it is safe for a learner."""

import asyncio
import time
from collections.abc import AsyncIterator
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.sse import ServerSentEvent
from pydantic import BaseModel

from ...domain.errors import StoreError, UnknownChat
from ...domain.limits import MAX_NAME_LENGTH, MAX_PICKS, MAX_TITLE_LENGTH
from ...projections.resumption import NEWEST_EVENTS, is_owed, resumption_of
from ...projections.summary import ChatState
from ..http.access import LearnerRoute
from ..http.context import holder_of, log_of
from ..http.streams import STREAM
from ..http.turns import NewTurn, RunningTurn
from ..tutor.events import TurnDelta, TurnError, TurnEvent
from ..tutor.failures import Failure
from .frame import page
from .rendering import html, render
from .session import PageRoute

pages = APIRouter(route_class=PageRoute)
pieces = APIRouter(prefix="/page/chats/{chat_id}", route_class=LearnerRoute)

MESSAGES_A_PAGE = 40
_MESSAGES_AN_UPDATE = 12
_SECONDS_BETWEEN_DRAFTS = 0.05


class Piece(BaseModel):
    html: str


@pages.get("/")
async def home(request: Request) -> Response:
    limits = {"picks": MAX_PICKS, "name": MAX_NAME_LENGTH, "title": MAX_TITLE_LENGTH}
    return await page(request, "home.html", view="home", current=None, limits=limits)


@pages.get("/chats/{chat_id}")
async def chat(request: Request, chat_id: str) -> Response:
    values = await _view(request, await log_of(request).state(chat_id), MESSAGES_A_PAGE)
    return await page(request, "chat.html", view="chat", current=chat_id, **values)


@pieces.get("/update")
async def update(request: Request, chat_id: str, seen: int = 0) -> Response:
    """What is new, or 204 if the chat is idle at the version `seen`."""
    state = await log_of(request).state(chat_id)
    if state.version == seen and not state.turn_running:
        return Response(status_code=204)
    return await html("update.html", **await _view(request, state, _MESSAGES_AN_UPDATE))


@pieces.get("/earlier")
async def earlier(request: Request, chat_id: str, cursor: str) -> Response:
    log = log_of(request)
    messages = await log.messages(chat_id, limit=MESSAGES_A_PAGE, cursor=cursor, newest_first=True)
    return await html("messages.html", messages=messages, state=await log.state(chat_id))


@pieces.post("/turns", **STREAM)
async def take_turn(request: Request, events: NewTurn) -> AsyncIterator[ServerSentEvent]:
    async for piece in _as_html(request, events):
        yield piece


@pieces.get("/turn", **STREAM)
async def rejoin_turn(request: Request, events: RunningTurn) -> AsyncIterator[ServerSentEvent]:
    async for piece in _as_html(request, events):
        yield piece


async def _as_html(
    request: Request, events: AsyncIterator[TurnEvent]
) -> AsyncIterator[ServerSentEvent]:
    said = ""
    try:
        async for event in events:
            if isinstance(event, TurnError):
                yield ServerSentEvent(data=event, event="error")
            elif isinstance(event, TurnDelta):
                said += event.text
                started = time.monotonic()
                yield await _piece("draft", text=said)
                # Each draft is formatted whole, so a long one rests longer. Deltas merge meanwhile.
                await asyncio.sleep(_SECONDS_BETWEEN_DRAFTS + 2 * (time.monotonic() - started))
            else:
                said = ""
                values = await _view(request, event.state, _MESSAGES_AN_UPDATE)
                yield await _piece("update", **values)
    except (UnknownChat, StoreError):
        # The status is already sent. The page's next request is told the cause.
        return


async def _piece(name: str, **values: Any) -> ServerSentEvent:
    return ServerSentEvent(data=Piece(html=await render(f"{name}.html", **values)), event=name)


async def _view(request: Request, state: ChatState, limit: int) -> dict[str, Any]:
    """The chat as of `state`, even if it has since moved on."""
    log = log_of(request)
    cursor = state.version + 1
    messages = await log.messages(state.id, limit=limit, cursor=cursor, newest_first=True)
    newest = (
        await log.events(state.id, limit=NEWEST_EVENTS, cursor=cursor, newest_first=True)
        if is_owed(state)
        else ()
    )
    events = (entry.as_event() for entry in newest)
    resumption = resumption_of(state, events, holder_of(request).learner)
    return {
        "state": state,
        "messages": messages,
        "owed": resumption.is_owed,
        "failure": Failure.__members__.get(resumption.failure.upper()),
        "resumes": resumption.resumes,
    }
