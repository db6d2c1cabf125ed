"""Loads chats, with the fold in each one's row as its snapshot, and says which rows save them."""

import time
from collections.abc import Iterable, Iterator
from itertools import chain
from operator import attrgetter
from typing import Any

from eventsourcing.application import AggregateNotFoundError, Repository
from eventsourcing.persistence import StoredEvent
from msgspec import DecodeError, Struct, json

from ...domain.chat import RULES_VERSION, Chat
from ...domain.errors import ErasedChat, UnknownChat
from ...domain.events import ChatErased, ChatStarted, Event, RecordImported
from ...domain.lease import FREE, Lease
from ...projections.attempts import attempt_row
from ...projections.replay import Replay
from ...projections.standing import counts_of, still_standing
from ...projections.summary import ChatState, state_of
from ...projections.usage import TELLS_OF_STEPS, note_step
from .damage import EVENTS_MISSING, folding, require_known_rules, unreadable
from .database import Rows
from .growth import grown_size
from .mapper import ChatEventStore, events_from, stored_form
from .recorder import ChatRecorder
from .rows import (
    Change,
    ChatRow,
    attempt_values,
    chat_row,
    counts_in,
    skill_values,
    step_rows,
    to_column,
)

_decode_chat = json.Decoder(Chat).decode


class Stored(Struct, gc=False):
    """What a chat's row said when it was loaded, and the version that its log had reached."""

    head: int | None = None
    revision: int | None = None
    version: int = 0
    rules: int = RULES_VERSION
    learner: str | None = None
    fold: str = ""
    activity: int = 0
    finding_counts: str = "{}"
    findings_version: int = 0
    turn_id: str | None = None
    turn_expires_at: int = 0
    size: int = 0
    # The rest is not read: when it was loaded; a replay that replaces every row; the last state.
    micros: int = 0
    replay: Replay | None = None
    state: ChatState | None = None

    @classmethod
    def after(cls, row: ChatRow) -> "Stored":
        return cls(row.version, *_stored_columns(row))

    @property
    def lease(self) -> Lease:
        return Lease(self.turn_id, self.turn_expires_at) if self.turn_id else FREE


_COLUMNS = Stored.__struct_fields__[1:-3]
_stored_columns = attrgetter(*_COLUMNS)
_LOAD = (
    f"SELECT head, {', '.join(_COLUMNS)} "
    "FROM (SELECT max(version) AS head FROM tutorlog_events WHERE chat_id = ?) AS log "
    "LEFT JOIN tutorlog_chats ON chat_id = ?"
)


class ChatRepository(Repository[str]):
    def __init__(self, events: ChatEventStore, recorder: ChatRecorder) -> None:
        super().__init__(events)
        self._recorder = recorder

    def get(self, aggregate_id: str, *, version: int | None = None, **_: Any) -> Chat:  # pyright: ignore[reportIncompatibleMethodOverride]
        """The chat now, from one row; or after the event `version`, by replay."""
        is_now = version is None
        chat = self.load(aggregate_id) if is_now else self.replay(aggregate_id, up_to=version).chat
        if chat.erased or not chat.version:
            raise AggregateNotFoundError(f"no chat has the id {aggregate_id!r}")
        return chat

    def load(self, chat_id: str, *, folded: bool = True, known: Stored | None = None) -> Chat:
        """Ready for a command, though it may be new or erased.

        A snapshot that is missing, stale or damaged is rebuilt from the log. Not `folded`, the
        chat is blank, for work that must go ahead even if it cannot be replayed. A `known`
        row is not read.
        """
        stored = known or self._stored(to_column(chat_id))
        chat = _snapshot(chat_id, stored) if folded else Chat(chat_id)
        is_usable, chat = chat is not None, chat or Chat(chat_id)
        stored.micros = time.time_ns() // 1000
        chat.stored, chat.now, chat.lease = stored, stored.micros // 1000, stored.lease
        if not is_usable:
            refold(chat, self.replay(chat_id))
        return chat

    def _stored(self, key: str) -> Stored:
        head, revision, *columns = self._recorder.database.query(_LOAD, (key, key))[0]
        return Stored(head) if revision is None else Stored(head, revision, *columns)

    def replay(self, chat_id: str, *, up_to: int | None = None, log: Rows | None = None) -> Replay:
        """Keeps no event, so its memory does not follow the length of the chat's texts.

        `log` is all its rows, if the caller has read them.
        """
        pages = [log] if log else (rows for rows, _ in self._recorder.batches(chat_id, lte=up_to))
        return replayed(chat_id, chain.from_iterable(_complete(chat_id, pages)))

    def whole_log(self, chat_id: str) -> list[Event]:
        pages = (rows for rows, _ in self._recorder.batches(chat_id))
        events = list(chain.from_iterable(_complete(chat_id, pages)))
        return events[-1:] if events and type(events[-1]) is ChatErased else events

    def change_of(self, chat: Chat) -> tuple[list[StoredEvent], Change]:
        """The chat's pending events as they are stored, and the rows that commit with them."""
        stored: Stored = chat.stored or Stored()
        events, row = chat.pending_events, chat_row(chat, _logged_state(chat), chat.lease)
        encoded, replay = stored_form(events), stored.replay
        # Microseconds, so that commands within one millisecond still list in order.
        if events and stored.micros // 1000 == chat.updated_at:
            row.activity = stored.micros
        else:
            is_current = stored.activity // 1000 == chat.updated_at
            row.activity = stored.activity if is_current else chat.updated_at * 1000
        row.findings_version = stored.findings_version
        # By the clock, so that no revision comes round again after a backup has been restored.
        row.revision = max((stored.revision or 0) + 1, stored.micros)
        if not chat.erased:
            known = stored.size if stored.version == stored.head else 0
            row.size = grown_size(self._recorder, encoded, known, row) if events else known
        change = Change(row, stored.revision, [], [], [], replaces_attempts=replay is not None)
        problems = replay.problems | chat.changed_problems if replay else chat.changed_problems
        for problem in problems.values():
            attempt = attempt_row(chat, problem)
            change.attempts.append(attempt_values(attempt))
            change.skills += skill_values(attempt)
        steps = [*replay.steps] if replay else []
        for event in events:
            is_new = not replay or event.originator_version > stored.findings_version
            if is_new and type(event) in TELLS_OF_STEPS:
                note_step(steps, event, chat.now)
        change.steps = step_rows(steps)
        if events and type(events[-1]) is RecordImported:
            change.digest = events[-1].data.get("digest")
        return encoded, change


def _complete(chat_id: str, pages: Iterable[Rows]) -> Iterator[list[Event]]:
    """With no event missing. An erasure can end them early."""
    version = 0
    for rows in pages:
        events = events_from(chat_id, rows)
        if type(events[-1]) is ChatErased:
            yield events[-1:]
            return
        has_start = version or type(events[0]) is ChatStarted
        version += len(events)
        if events[-1].originator_version != version or not has_start:
            raise unreadable(chat_id, EVENTS_MISSING)
        yield events


def _snapshot(chat_id: str, stored: Stored) -> Chat | None:
    require_known_rules(chat_id, stored.rules)
    if stored.head is None:
        return Chat(chat_id)
    if stored.rules == RULES_VERSION and stored.version == stored.head:
        try:
            chat = _decode_chat(stored.fold)
        except DecodeError:
            return None
        return chat if chat.id == chat_id and chat.version == stored.head else None
    return None


def refold(chat: Chat, replay: Replay) -> None:
    """Take the fold of a whole replay, which will replace every row of the chat."""
    stored: Stored = chat.stored
    if not replay.chat.erased:
        require_known_rules(chat.id, stored.rules)
    chat.restore(replay.chat)
    stored.replay, stored.findings_version = replay, chat.version
    stored.finding_counts = json.encode(counts_of(replay.findings())).decode()
    stored.state = None


def has_changed(chat: Chat) -> bool:
    return bool(chat.pending_events or chat.stored.replay or chat.lease != chat.stored.lease)


def state_now(chat: Chat) -> ChatState:
    state = _logged_state(chat)
    return state.during_turn() if chat.lease.is_held(chat.now) else state


def _logged_state(chat: Chat) -> ChatState:
    """Made once, for both the answer and the row."""
    stored: Stored = chat.stored or Stored()
    if stored.state is None or stored.state.version != chat.version:
        found = counts_in(stored.finding_counts)
        counts = still_standing(found, stored.findings_version, chat, chat.pending_events)
        stored.state = state_of(chat, counts)
    return stored.state


def replayed(chat_id: str, events: Iterable[Event]) -> Replay:
    with folding(chat_id):
        return Replay(chat_id, events)


def require_present(chat: Chat) -> Chat:
    if chat.erased:
        raise ErasedChat(f"chat {chat.id!r} was erased")
    if not chat.version:
        raise UnknownChat(f"no chat has the id {chat.id!r}")
    return chat
