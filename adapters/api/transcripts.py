"""Transcripts, from a cache that asks the database each time for the events since."""

import threading
from collections import OrderedDict
from collections.abc import Generator
from contextlib import contextmanager

from msgspec import to_builtins

from ...domain.events import ChatStarted, ModelReplied
from ...domain.limits import MIB
from ...domain.messages import Message, message_of
from ...domain.values import JsonObject
from ...projections.transcript.neutral import Transcript
from ...projections.transcript.tools import tool_schemas
from ...projections.transcript.view import NewWriter, TranscriptView
from ..forks import no_fork
from ..formats.registry import FORMATS, PROVIDERS, named
from ..store.application import ChatApplication
from ..store.damage import EVENTS_MISSING, folding, unreadable
from ..store.database import Rows
from ..store.mapper import events_from
from ..store.paging import MAX_POSITION, bounded
from ..store.repository import replayed, require_present

CACHE_BYTES = 128 * MIB
# What an event takes in memory, folded and rendered, estimated from its stored length.
_BYTES_PER_EVENT = 1500
_BYTES_PER_CHARACTER = 2
_RECENT_EVENTS = 20


def tools(format_name: str) -> list[JsonObject]:
    return to_builtins(named(format_name, PROVIDERS).tools(tool_schemas()))


class _Entry:
    def __init__(self, chat_id: str) -> None:
        self.view = TranscriptView(chat_id)
        self.version = 0
        self.last_row: object = None
        self.size = 0


class Transcripts:
    def __init__(self, app: ChatApplication, max_bytes: int = CACHE_BYTES) -> None:
        self._select_rows = app.chat_recorder.select_rows
        self._max_bytes = max_bytes
        self._lock = threading.Lock()
        # Least recently used first.
        self._entries: OrderedDict[str, _Entry] = OrderedDict()
        self._size = 0
        self._erasures = 0

    def rendered(self, chat_id: str, format_name: str, max_messages: int | None) -> JsonObject:
        return self.written(chat_id, named(format_name, FORMATS).writer, max_messages)

    def written(self, chat_id: str, writer: NewWriter, max_messages: int | None) -> JsonObject:
        size = _window_size(max_messages)
        with self._current(chat_id) as view:
            return view.rendered(writer, size)

    def recent_replies(self, chat_id: str) -> list[Message]:
        """As they were logged, oldest first."""
        rows = self._select_rows(chat_id, gt=None, lte=None, desc=True, limit=_RECENT_EVENTS)
        events = events_from(chat_id, rows[::-1])
        return [message_of(event.data) for event in events if type(event) is ModelReplied]

    def neutral(self, chat_id: str, max_messages: int | None) -> Transcript:
        size = _window_size(max_messages)
        with self._current(chat_id) as view:
            return view.neutral(size)

    def forget(self, chat_id: str) -> None:
        """Drop an erased chat's text from memory."""
        with no_fork(), self._lock:
            self._erasures += 1
            self._take(chat_id)

    @contextmanager
    def _current(self, chat_id: str) -> Generator[TranscriptView]:
        # An entry is out of the cache while in use: no thread shares it, and a failure drops it.
        with no_fork(), self._lock:
            entry, erasures = self._take(chat_id), self._erasures
        entry = self._caught_up(chat_id, entry)
        yield entry.view
        with no_fork(), self._lock:
            if erasures == self._erasures and entry.size <= self._max_bytes:
                self._take(chat_id)
                self._entries[chat_id] = entry
                self._size += entry.size
                while self._size > self._max_bytes:
                    self._take(next(iter(self._entries)))

    def _take(self, chat_id: str) -> _Entry | None:
        entry = self._entries.pop(chat_id, None)
        if entry:
            self._size -= entry.size
        return entry

    def _caught_up(self, chat_id: str, entry: _Entry | None) -> _Entry:
        if entry:
            # The last known event is read again: after an erasure or a restore it is gone.
            rows = self._rows_after(chat_id, entry.version - 1)
            if rows and rows[0] == entry.last_row:
                return _extended(entry, chat_id, rows[1:])
        rows = self._rows_after(chat_id, 0)
        first = events_from(chat_id, rows[:1])
        require_present(replayed(chat_id, first).chat)
        if type(first[0]) is not ChatStarted:
            raise unreadable(chat_id, EVENTS_MISSING)
        return _extended(_Entry(chat_id), chat_id, rows)

    def _rows_after(self, chat_id: str, version: int) -> Rows:
        return self._select_rows(chat_id, gt=version, lte=None, desc=False, limit=None)


def _extended(entry: _Entry, chat_id: str, rows: Rows) -> _Entry:
    if not rows:
        return entry
    if rows[-1][0] != entry.version + len(rows):
        raise unreadable(chat_id, EVENTS_MISSING)
    with folding(chat_id):
        entry.view.extend(events_from(chat_id, rows))
    entry.version, entry.last_row = rows[-1][0], rows[-1]
    characters = sum([len(row[2]) for row in rows])
    entry.size += _BYTES_PER_EVENT * len(rows) + _BYTES_PER_CHARACTER * characters
    return entry


def _window_size(max_messages: int | None) -> int | None:
    return None if max_messages is None else bounded(max_messages, "max_messages", 1, MAX_POSITION)
