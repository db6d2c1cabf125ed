"""The replay view: a chat's events, its findings, and its state after any event."""

import asyncio
from collections.abc import Iterator

from fastapi import APIRouter, Request, Response

from ...domain.events import Event
from ...domain.limits import MAX_PAGE_SIZE
from ...projections.timeline import Timeline, timeline_of
from ..api.log import TutorLog
from ..http.context import log_of
from .frame import page
from .session import ServicePageRoute

pages = APIRouter(route_class=ServicePageRoute)

EVENTS_A_PAGE = 100


@pages.get("/chats/{chat_id}/replay")
async def replay(request: Request, chat_id: str, at: str = "") -> Response:
    try:
        position, misread = int(at), ""
    except ValueError:
        position, misread = None, at
    timeline = await asyncio.to_thread(_timeline, log_of(request).sync, chat_id, position)
    values = {"timeline": timeline, "misread": misread}
    return await page(request, "replay.html", view="replay", current=chat_id, **values)


def _timeline(log: TutorLog, chat_id: str, at: int | None) -> Timeline:
    newest = log.state(chat_id).version
    at = newest if at is None else min(max(at, 1), newest)
    return timeline_of(chat_id, _events(log, chat_id), at, EVENTS_A_PAGE)


def _events(log: TutorLog, chat_id: str) -> Iterator[Event]:
    cursor = "0"
    while cursor:
        entries = log.events(chat_id, limit=MAX_PAGE_SIZE, cursor=cursor)
        yield from (entry.as_event() for entry in entries)
        cursor = entries.next_cursor
