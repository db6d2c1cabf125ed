"""Files dropped on the page. The script adds their reports up."""

import asyncio
from collections import Counter

from fastapi import APIRouter, Request
from pydantic import BaseModel

from ...domain.errors import StoreError, TutorLogError
from ..api.answers import Imported
from ..api.log import TutorLog
from ..http.access import ServiceRoute
from ..http.context import log_of
from ..importing.files import Found, Unreadable, read_upload
from ..plain_json import mended

pieces = APIRouter(prefix="/page", route_class=ServiceRoute)

_LISTED_OF_A_GROUP = 1000
_TEXT_LENGTH = 500


class Entry(BaseModel):
    source: str
    text: str
    chat: str | None = None
    findings: list[str] = []


class FileReport(BaseModel):
    """Counts all of a file's chats by outcome and by group, and lists the first of each group."""

    counts: Counter[str] = Counter()
    groups: dict[str, list[Entry]] = {}

    def add(self, group: str, source: str, text: str, chat: Imported | None = None) -> None:
        self.counts[group] += 1
        if self.counts[group] <= _LISTED_OF_A_GROUP:
            entry = Entry(source=mended(source), text=mended(text[:_TEXT_LENGTH]))
            if chat:
                entry.chat = chat.id
                entry.findings = sorted({finding.kind for finding in chat.findings})
            self.groups.setdefault(group, []).append(entry)

    def accept(self, found: Found, chat: Imported) -> None:
        self.counts[chat.outcome] += 1
        self.add("findings" if chat.findings else "clean", found.source, chat.title, chat)
        if found.note:
            self.add("partial", found.source, found.note)


@pieces.post("/imports")
async def import_file(request: Request, name: str) -> FileReport:
    return await asyncio.to_thread(_import, log_of(request).sync, name, await request.body())


def _import(log: TutorLog, name: str, content: bytes) -> FileReport:
    report = FileReport()
    for found in read_upload(content, name):
        if isinstance(found, Unreadable):
            report.add("failed", found.source, found.cause)
            continue
        try:
            report.accept(found, log.import_record(found))
        except StoreError:
            raise
        except TutorLogError as error:
            report.add("failed", found.source, str(error))
    return report
