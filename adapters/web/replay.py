"""The service's side: the replay view, and records dropped on the page."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from fastapi import APIRouter, Request, Response

from ...domain.errors import StoreError, TutorLogError
from ...domain.events import Event
from ...domain.limits import MAX_PAGE_SIZE
from ...projections.timeline import Timeline, timeline_of
from ..api.answers import Imported
from ..api.log import TutorLog
from ..http.access import ServiceRoute
from ..http.context import log_of
from ..importing.files import Unreadable, read_upload
from .frame import page
from .rendering import html
from .session import ServicePageRoute

pages = APIRouter(route_class=ServicePageRoute)
pieces = APIRouter(prefix="/page", route_class=ServiceRoute)

EVENTS_A_PAGE = 100
_LISTED_OF_A_FILE = 50


@dataclass(slots=True)
class FileReport:
    """Counts all of a file's chats, and lists the first of each sort."""

    counts: Counter[str] = field(default_factory=Counter[str])
    imported: list[tuple[Imported, str | None]] = field(
        default_factory=list[tuple[Imported, str | None]]
    )
    refused: list[Unreadable] = field(default_factory=list[Unreadable])

    def accept(self, chat: Imported, note: str | None) -> None:
        self.counts[chat.outcome] += 1
        if len(self.imported) < _LISTED_OF_A_FILE:
            self.imported.append((chat, note))

    def refuse(self, fault: Unreadable) -> None:
        self.counts["refused"] += 1
        if len(self.refused) < _LISTED_OF_A_FILE:
            self.refused.append(fault)


@pages.get("/chats/{chat_id}/replay")
async def replay(request: Request, chat_id: str, at: int | None = None) -> Response:
    timeline = await asyncio.to_thread(_timeline, log_of(request).sync, chat_id, at)
    return await page(request, "replay.html", view="replay", current=chat_id, timeline=timeline)


@pieces.post("/imports")
async def import_file(request: Request, name: str) -> Response:
    report = await asyncio.to_thread(_import, log_of(request).sync, name, await request.body())
    return await html("imported.html", name=name, report=report)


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


def _import(log: TutorLog, name: str, content: bytes) -> FileReport:
    report = FileReport()
    for found in read_upload(content, name):
        if isinstance(found, Unreadable):
            report.refuse(found)
            continue
        try:
            report.accept(log.import_record(found), found.note)
        except StoreError:
            raise
        except TutorLogError as error:
            report.refuse(Unreadable(found.source, str(error)))
    return report
