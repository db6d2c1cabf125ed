"""Transcripts, from a cache that asks the database each time for the events since."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable
from typing import TypeVar

from msgspec import json, to_builtins

from ...domain.events import ChatErased, ChatStarted, ModelReplied
from ...domain.limits import MIB
from ...domain.messages import Message, message_of
from ...domain.values import JsonObject
from ...projections.transcript.plan import Limits, budget_of
from ...projections.transcript.tools import tool_schemas
from ...projections.transcript.view import NeedsMore, TranscriptView
from ...projections.transcript.writing import NewWriter
from ..forks import no_fork
from ..formats.registry import FORMATS, PROVIDERS, named
from ..store.application import ChatApplication
from ..store.damage import EVENTS_MISSING, folding, unreadable
from ..store.database import Row, Rows
from ..store.excerpts import Excerpt
from ..store.mapper import events_from
from ..store.paging import bounded
from ..store.repository import replayed, require_present

T = TypeVar("T")

CACHE_BYTES = 128 * MIB
# What an event takes in memory, folded and rendered, estimated from its stored length.
_BYTES_PER_EVENT = 1500
_BYTES_PER_CHARACTER = 2
_NO_LIMITS = Limits()
_RECENT_EVENTS = 20
# An excerpt that falls short is read again four times as long, and at last the whole log is.
_FURTHEST_REACH = 16


def tools(format_name: str) -> list[JsonObject]:
    return to_builtins(named(format_name, PROVIDERS).tools(tool_schemas()))


def limits_of(max_messages: int | None = None, max_tokens: int | None = None) -> Limits:
    if max_messages is None and max_tokens is None:
        return _NO_LIMITS
    given = {"max_messages": max_messages, "max_tokens": max_tokens}
    return Limits(*[v if v is None else bounded(v, name, 1, 2**31) for name, v in given.items()])


class _Entry:
    def __init__(self, chat_id: str) -> None:
        self.chat_id = chat_id
        self.view = TranscriptView(chat_id)
        self.last_row: Row = (0,)
        self.size = 0

    def fold(self, rows: Rows) -> None:
        with folding(self.chat_id):
            self.view.extend(events_from(self.chat_id, rows))
        characters = sum([len(row[2]) for row in rows])
        self.size += _BYTES_PER_EVENT * len(rows) + _BYTES_PER_CHARACTER * characters

    def go_on(self, rows: Rows) -> None:
        if rows:
            if rows[-1][0] != self.last_row[0] + len(rows):
                raise unreadable(self.chat_id, EVENTS_MISSING)
            self.fold(rows)
            self.last_row = rows[-1]


class Transcripts:
    def __init__(self, app: ChatApplication, max_bytes: int = CACHE_BYTES) -> None:
        self._app = app
        self._select_rows = app.chat_recorder.select_rows
        self._max_bytes = max_bytes
        self._lock = threading.Lock()
        # Least recently used first.
        self._entries: OrderedDict[str, _Entry] = OrderedDict()
        self._size = 0
        self._erasures = 0

    def rendered(self, chat_id: str, format_name: str, limits: Limits) -> JsonObject:
        writer = named(format_name, FORMATS).writer
        return self.read(chat_id, limits, lambda view: view.rendered(writer, limits))

    def shared(
        self, chat_id: str, writer: NewWriter, limits: Limits, prompt: str = ""
    ) -> JsonObject:
        """Not a copy, so its messages must not be changed. A settled one stays the same object."""
        return self.read(
            chat_id, limits, lambda view: view.rendered(writer, limits, shared=True, prompt=prompt)
        )

    def encoded(self, chat_id: str, format_name: str, limits: Limits) -> bytes:
        return json.encode(self.shared(chat_id, named(format_name, FORMATS).writer, limits))

    def request(self, chat_id: str, format_name: str, limits: Limits, prompt: str) -> JsonObject:
        provider = named(format_name, PROVIDERS)
        return provider.for_client(self.shared(chat_id, provider.writer, limits, prompt))

    def recent_replies(self, chat_id: str) -> list[Message]:
        """As they were logged, oldest first."""
        rows = self._select_rows(chat_id, gt=None, lte=None, desc=True, limit=_RECENT_EVENTS)
        events = events_from(chat_id, rows[::-1])
        return [message_of(event.data) for event in events if type(event) is ModelReplied]

    def forget(self, chat_id: str) -> None:
        """Drop an erased chat's text from memory."""
        with no_fork(), self._lock:
            self._erasures += 1
            self._take(chat_id)

    def read(self, chat_id: str, limits: Limits, use: Callable[[TranscriptView], T]) -> T:
        """`use` gets a view that is up to date, and that reaches as far back as `limits` need."""
        # An entry is out of the cache while in use: no thread shares it, and a failure drops it.
        with no_fork(), self._lock:
            entry, erasures = self._take(chat_id), self._erasures
        entry, reach = entry and self._caught_up(entry), 1
        while True:
            if entry is None:
                entry, reach = self._loaded(chat_id, limits, reach), reach * 4
            try:
                answer = use(entry.view)
                break
            except NeedsMore:
                entry = None
        with no_fork(), self._lock:
            if erasures == self._erasures and entry.size <= self._max_bytes:
                self._take(chat_id)
                self._entries[chat_id] = entry
                self._size += entry.size
                while self._size > self._max_bytes:
                    self._take(next(iter(self._entries)))
        return answer

    def _take(self, chat_id: str) -> _Entry | None:
        entry = self._entries.pop(chat_id, None)
        if entry:
            self._size -= entry.size
        return entry

    def _caught_up(self, entry: _Entry) -> _Entry | None:
        # The last known event is read again: after an erasure or a restore it is gone.
        rows = self._rows_after(entry.chat_id, entry.last_row[0] - 1)
        if rows[:1] != [entry.last_row]:
            return None
        entry.go_on(rows[1:])
        return entry

    def _loaded(self, chat_id: str, limits: Limits, reach: int) -> _Entry:
        entry, chat = _Entry(chat_id), require_present(self._app.chats.load(chat_id))
        messages, tokens = limits.max_messages, budget_of(chat, limits)
        if (messages or tokens or chat.compacted_at) and reach <= _FURTHEST_REACH:
            more = (messages and messages * reach, tokens and tokens * reach)
            excerpt = Excerpt(self._app.chat_recorder, chat, *more)
            tail, fold = excerpt.tail, entry.view.fold
            if excerpt.earlier and tail[-1][0] == chat.version:
                fold.chat.declared_roles, fold.whole_from = chat.roles, tail[0][0]
                entry.fold(excerpt.earlier)
                entry.last_row = (tail[0][0] - 1,)
                entry.go_on(tail)
                fold.chat.restore(chat)
                return entry
            if tail and tail[0][0] == 1:
                return self._whole(entry, [tail])
        return self._whole(entry, self._app.chat_recorder.whole(chat_id, chat.stored.size))

    def _whole(self, entry: _Entry, batches: Iterable[Rows]) -> _Entry:
        for rows in batches:
            # An erasure can come between two batches.
            if not entry.last_row[0] or rows[0][1] == ChatErased.__name__:
                first = events_from(entry.chat_id, rows[:1])
                require_present(replayed(entry.chat_id, first).chat)
                if type(first[0]) is not ChatStarted:
                    raise unreadable(entry.chat_id, EVENTS_MISSING)
            entry.go_on(rows)
        return entry

    def _rows_after(self, chat_id: str, version: int) -> Rows:
        return self._select_rows(chat_id, gt=version, lte=None, desc=False, limit=None)
