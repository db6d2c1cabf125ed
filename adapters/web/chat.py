"""The learner's side: the home view, a chat, and its turns. All of it is safe for a learner."""

import asyncio
import time
from collections.abc import AsyncIterator
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.sse import ServerSentEvent
from pydantic import BaseModel

from ...domain.errors import StoreError, UnknownChat
from ...domain.events import ChatChanged, CompactionMarked, RecordImported
from ...domain.limits import MAX_NAME_LENGTH, MAX_PICKS, MAX_TITLE_LENGTH
from ...domain.values import as_object, as_text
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
# How far back to look, past housekeeping, for the event that left a reply owed.
_NEWEST_EVENTS = 20
_HOUSEKEEPING = (ChatChanged.__name__, CompactionMarked.__name__)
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
    messages = await log.messages(
        state.id, limit=limit, cursor=state.version + 1, newest_first=True
    )
    owed = state.needs_continuation and not state.turn_running
    failure, resumes = await _why_owed(request, state) if owed else (None, False)
    return {
        "state": state,
        "messages": messages,
        "owed": owed,
        "failure": failure,
        "resumes": resumes,
    }


async def _why_owed(request: Request, state: ChatState) -> tuple[Failure | None, bool]:
    """The built-in tutor's failure if any, and whether opening the chat may continue the turn."""
    tail = await log_of(request).events(
        state.id, cursor=max(state.version - _NEWEST_EVENTS, 0), limit=_NEWEST_EVENTS
    )
    newest = next((e for e in reversed(tail.items) if e.type not in _HOUSEKEEPING), None)
    if newest is None or newest.type == RecordImported.__name__:
        return None, False
    kind = as_text(as_object(newest.data.get("failure")).get("kind"))
    failure = Failure.__members__.get(kind.upper())
    # A provider that failed would fail again on every reload.
    was_cut_off = newest.data.get("stopReason") != "error" or failure is Failure.INTERRUPTED
    # An operator who looks into a learner's chat must not set its tutor going.
    return failure, was_cut_off and holder_of(request).learner == state.learner
