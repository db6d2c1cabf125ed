"""What the page sends, whether it was stored, and the turn that follows."""

import asyncio
import time
from collections.abc import AsyncIterator
from typing import Any
from urllib.parse import quote

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import JSONResponse
from fastapi.sse import ServerSentEvent
from pydantic import BaseModel

from ...domain.errors import Refused, StoreError, UnknownChat
from ...domain.inputs import Input, NewChat
from ...domain.strict import Strict
from ..http.access import LearnerRoute
from ..http.context import Key, log_of, reach_of, server_of, state_of
from ..http.input_routes import InputRoute
from ..http.learner_routes import start_chat
from ..http.prefix import url
from ..http.streams import STREAM
from ..http.turns import NewTurn, RunningTurn
from ..tutor.events import TurnDelta, TurnError, TurnEvent, TurnStarted
from .chat import view_of
from .rendering import HEADERS, render

pieces = APIRouter(prefix="/page", route_class=LearnerRoute)
inputs = APIRouter(prefix="/page", route_class=InputRoute)

_SECONDS_BETWEEN_DRAFTS = 0.05
# A browser has six connections to a host for all its tabs, so none is held for a whole turn.
# Rejoining also reads the chat afresh, which shows what other tabs did meanwhile.
_SECONDS_A_STREAM = 1.0


class Piece(BaseModel):
    html: str = ""
    # The version of the chat that it is, or for a draft follows.
    version: int = 0


class Start(Strict):
    chat: NewChat
    first: Input


@pieces.post("/chats")
async def start(request: Request, given: Start, key: Key) -> Response:
    """One request, so that a lost reply leaves no empty chat. The key is that of the input."""
    chat = await start_chat(request, given.chat, key and f"{key} chat")
    await log_of(request).send(chat.id, given.first, idempotency_key=key)
    return Response(status_code=201, headers={"Location": url(f"/chats/{quote(chat.id, safe='')}")})


@pieces.get("/sent")
async def sent(request: Request, key: Key) -> Response:
    """The chat that has the send with this key, or null."""
    return JSONResponse({"chat": await _chat_under(request, key)}, headers=HEADERS)


async def _chat_under(request: Request, key: str | None) -> str | None:
    reads = server_of(request).log.sync.reads
    chat = await asyncio.to_thread(reads.chat_under, key) if key else None
    if chat is not None:
        try:
            await reach_of(request).state(chat)
        except UnknownChat:
            return None
    return chat


async def _as_seen(request: Request, chat_id: str, key: Key, at: int | None = None) -> None:
    """An edit names no message, so a stale tab would take back one that it has not shown."""
    is_stale = at is not None and (await state_of(request, chat_id)).version != at
    if is_stale and await _chat_under(request, key) is None:
        raise Refused(f"chat {chat_id!r} has changed since version {at}")


_AS_SEEN: dict[str, Any] = STREAM | {"dependencies": [Depends(_as_seen), *STREAM["dependencies"]]}


@inputs.post("/chats/{chat_id}/turns", **_AS_SEEN)
async def take_turn(request: Request, events: NewTurn) -> AsyncIterator[ServerSentEvent]:
    async for piece in _as_html(request, events):
        yield piece


@pieces.get("/chats/{chat_id}/turn", **STREAM)
async def rejoin_turn(
    request: Request, events: RunningTurn, seen: int = 0
) -> AsyncIterator[ServerSentEvent]:
    """`seen` is the version at which the page shows the turn running, and need not get again."""
    async for piece in _as_html(request, events, seen):
        yield piece


async def _as_html(
    request: Request, events: AsyncIterator[TurnEvent], seen: int = 0
) -> AsyncIterator[ServerSentEvent]:
    """A `draft` is all that has been said since the last `step`. An `update` leaves it standing."""
    said, version = "", 0
    try:
        async for event in _for_a_while(events):
            if event is None:
                yield ServerSentEvent(data=Piece(), event="more")
            elif isinstance(event, TurnError):
                yield ServerSentEvent(data=event, event="error")
            elif isinstance(event, TurnDelta):
                said += event.text
                started = time.monotonic()
                yield await _piece("draft", "draft.html", version, text=said)
                # Each draft is formatted whole, so a long one rests longer. Deltas merge meanwhile.
                await asyncio.sleep(_SECONDS_BETWEEN_DRAFTS + 2 * (time.monotonic() - started))
            else:
                said, version = "", event.state.version
                name = "update" if isinstance(event, TurnStarted) else "step"
                if name == "step" or version != seen:
                    view = await view_of(request, event.state)
                    yield await _piece(name, "update.html", version, **view)
    except (UnknownChat, StoreError):
        # The status is already sent. The page's next request is told the cause.
        return


async def _for_a_while(events: AsyncIterator[TurnEvent]) -> AsyncIterator[TurnEvent | None]:
    """Ends with None if the turn goes on."""
    deadline = None
    try:
        while True:
            async with asyncio.timeout_at(deadline):
                event = await anext(events)
            yield event
            now = asyncio.get_running_loop().time()
            # A fast model always has more to say, so no wait would ever time out.
            if deadline and now > deadline and isinstance(event, TurnDelta):
                break
            deadline = deadline or now + _SECONDS_A_STREAM
    except StopAsyncIteration:
        return
    except TimeoutError:
        pass
    yield None


async def _piece(event: str, template: str, version: int, **values: Any) -> ServerSentEvent:
    piece = Piece(html=await render(template, **values), version=version)
    return ServerSentEvent(data=piece, event=event)
