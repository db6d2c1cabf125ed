"""Reads that walk a chat's log."""

from collections.abc import Callable, Iterator
from itertools import chain, takewhile

from ...domain.calls import SKIPS
from ...domain.chat import Chat
from ...domain.errors import InvalidInput, Refused, UnknownImage
from ...domain.events import (
    ChatErased,
    Event,
    MessageEvent,
    ModelReplied,
    ToolAnswered,
    ToolCalled,
)
from ...domain.limits import MAX_PAGE_BYTES, MAX_PAGE_SIZE
from ...domain.parts import Media
from ...domain.roles import Roles
from ...domain.values import as_text, spelled_out
from ...projections.learner_view import Message, images_in, visible_messages
from ...projections.log_entries import LogEntry, entry_fields
from ...projections.model import Page
from ...projections.replay import Replay
from ..formats.registry import needs_filter
from .application import ChatApplication
from .mapper import events_from
from .outlines import OUTLINE, closed
from .paging import MAX_POSITION, bounded, cut, page_size, position_in
from .reads import Reads
from .repository import replayed, require_present
from .retractions import retracted


class History:
    def __init__(self, app: ChatApplication, reads: Reads) -> None:
        self._app = app
        self._reads = reads

    def events(self, chat_id: str) -> list[Event]:
        events = self._app.chats.whole_log(chat_id)
        # The first event is enough to tell a chat from an erased one or from none.
        require_present(replayed(chat_id, events[:1]).chat)
        return events

    def roles(self, chat_id: str) -> Roles:
        return require_present(self._app.chats.load(chat_id)).roles

    def replay(self, chat_id: str, at: int | None = None) -> Replay:
        if at is not None:
            version = self._reads.state(chat_id).version
            if type(at) is not int or not 1 <= at <= version:
                raise InvalidInput(f"invalid at: chat {chat_id!r} has the versions 1 to {version}")
        replay = self._app.chats.replay(chat_id, up_to=at)
        if at not in (None, replay.chat.version):
            # It was erased meanwhile.
            self._reads.state(chat_id)
        require_present(replay.chat)
        return replay

    def entries(
        self, chat_id: str, limit: int | None, cursor: str | int | None, *, newest_first: bool
    ) -> Page[LogEntry]:
        size, past = _asked(limit, cursor)
        # Raises for an unknown or erased chat.
        self._reads.state(chat_id)
        entries: list[LogEntry] = []
        for events, is_full in self._batches(
            chat_id, past, size, newest_first=newest_first, whole=True
        ):
            entries += [LogEntry(**entry_fields(event)) for event in events]
            if limit is not None:
                rest = cut(entries, limit, lambda entry: entry.version, is_full=is_full)
                return Page(items=entries, next_cursor=rest)
        return Page(items=entries)

    def messages(
        self, chat_id: str, limit: int | None, cursor: str | int | None, *, newest_first: bool
    ) -> Page[Message]:
        size, past = _asked(limit, cursor)
        chat = require_present(self._app.chats.load(chat_id))
        found = self._messages(chat, past, size, newest_first=newest_first)
        if limit is None:
            return Page(items=list(found))
        messages: list[Message] = []
        room = MAX_PAGE_BYTES
        for message in found:
            if len(messages) == limit or room <= 0:
                return Page(items=messages, next_cursor=str(messages[-1].position))
            messages.append(message)
            room -= _bytes_in(message)
        return Page(items=messages)

    def image(self, chat_id: str, position: int, index: int) -> Media:
        """Only one that `messages` refers to."""
        position = bounded(position, "position", 0, 2**31 - 1)
        index = bounded(index, "index", 0, MAX_POSITION)
        chat = require_present(self._app.chats.load(chat_id))
        events = self._app.chat_events.get(chat_id, gt=max(position - 1, 0), lte=position)
        images = [image for event in events for image in images_in(event)]
        if index >= len(images) or retracted(self._app.database, chat, position, position):
            raise UnknownImage(f"chat {chat_id!r} has no image {index} at position {position}")
        return images[index]

    def require_message(self, chat_id: str, message_id: str) -> None:
        """Looks from the end, so the cost follows the number of messages after it."""
        self._reads.state(chat_id)
        for event in self._before(chat_id, None):
            if isinstance(event, MessageEvent) and as_text(event.data.get("id")) == message_id:
                return
        raise Refused(f"chat {chat_id!r} has no message with the id {message_id!r}")

    def _messages(
        self, chat: Chat, past: int | None, size: int, *, newest_first: bool
    ) -> Iterator[Message]:
        chat_id = chat.id
        earlier = _EarlierCalls(lambda position: self._before(chat_id, position))
        for batch, _ in self._batches(chat_id, past, size, newest_first=newest_first):
            events = batch[::-1] if newest_first else batch
            first, last = events[0].originator_version, events[-1].originator_version
            attempts = self._reads.attempts_around(chat_id, first, last)
            needed = earlier.needed_by(events) + events
            visible = visible_messages(needed, attempts, chat.roles, needs_filter)
            gone = retracted(self._app.database, chat, first, last)
            messages = [m for m in visible if m.position >= first and m.position not in gone]
            yield from reversed(messages) if newest_first else messages

    def _before(self, chat_id: str, position: int | None) -> Iterator[Event]:
        batches = self._batches(chat_id, position, 10, newest_first=True)
        return chain.from_iterable(events for events, _ in batches)

    def _batches(
        self, chat_id: str, past: int | None, size: int, *, newest_first: bool, whole: bool = False
    ) -> Iterator[tuple[list[Event], bool]]:
        """Unless they are `whole`, the events may lack their photos."""
        gt, lte = (None, None if past is None else past - 1) if newest_first else (past, None)
        recorder, data = self._app.chat_recorder, "data" if whole else OUTLINE
        batches = recorder.batches(
            chat_id, gt=gt, lte=lte, desc=newest_first, first=size, data=data
        )
        for rows, is_full in batches:
            events = events_from(chat_id, rows if whole else closed(recorder, chat_id, rows))
            if type(events[0]) is ChatErased:
                require_present(replayed(chat_id, events).chat)
            yield events, is_full


def _asked(limit: int | None, cursor: str | int | None) -> tuple[int, int | None]:
    """How many events to read first, and past which position."""
    size = page_size(MAX_PAGE_SIZE if limit is None else limit) + 1
    return size, None if cursor is None else position_in(cursor)


class _EarlierCalls:
    """What pairing needs of the log before each batch of a walk, which reads no stretch twice."""

    def __init__(self, read_before: Callable[[int], Iterator[Event]]) -> None:
        self._read_before = read_before
        # A reply and the calls and results after it, in order, up to the position `_end`.
        self._outlines: list[Event] = []
        self._end = 0

    def needed_by(self, events: list[Event]) -> list[Event]:
        opening = takewhile(lambda event: type(event) is not ModelReplied, events)
        ids = {_call_id(event) for event in opening if isinstance(event, ToolAnswered)}
        if not ids:
            return []
        first = events[0].originator_version
        if self._outlines and self._outlines[0].originator_version >= first:
            self._outlines, self._end = [], 0
        if first > self._end:
            self._read_up_to(first)
        # A result is paired among the calls of its own id only.
        return [
            event
            for event in self._outlines
            if event.originator_version < first
            and (type(event) is ModelReplied or _call_id(event) in ids)
        ]

    def _read_up_to(self, position: int) -> None:
        newer: list[Event] = []
        for event in self._read_before(position):
            if event.originator_version < self._end:
                break
            if isinstance(event, ModelReplied | ToolCalled | ToolAnswered):
                newer.append(_outline(event))
            if type(event) is ModelReplied:
                self._outlines = []
                break
        self._outlines += reversed(newer)
        self._end = position


def _outline(event: Event) -> Event:
    """Without its texts, which can be large."""
    data = {key: event.data[key] for key in ("toolCallId", "toolName", SKIPS) if key in event.data}
    if type(event) is ToolCalled:
        data = {"call": {key: event.data["call"].get(key) for key in ("type", "id", "name")}}
    return type(event)(event.originator_id, event.originator_version, data)


def _call_id(event: Event) -> str:
    data = event.data
    return as_text(data["call"].get("id") if type(event) is ToolCalled else data.get("toolCallId"))


def _bytes_in(message: Message) -> int:
    texts = (message.id, message.problem_call_id, message.outcome, message.solution)
    return len(
        "".join(
            [
                message.text,
                *filter(None, texts),
                *message.choices,
                *[image.url for image in message.images],
                spelled_out(message.shown or None),
            ]
        ).encode()
    )
