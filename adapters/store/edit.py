"""One try at changing a chat: what was read, what was decided, and the rows that follow."""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress

from msgspec import DecodeError, Struct, json

from ...domain.chat import RULES_VERSION, Chat
from ...domain.draft import Draft
from ...domain.errors import ErasedChat, NewerFormat, UnknownChat
from ...domain.events import ChatErased, ChatStarted, Event
from ...domain.lease import FREE, Lease
from ...projections.attempts import attempt_row
from ...projections.replay import Replay
from ...projections.summary import ChatState, state_of
from .application import ChatApplication
from .damage import EVENTS_MISSING, folding, unreadable
from .growth import grown_size
from .mapper import events_from
from .rows import Change, attempt_values, chat_row, skill_values, to_column

_decode_chat = json.Decoder(Chat).decode


class Held(Struct, gc=False):
    """What a command needs from the chat's row, and the version that the log has reached."""

    version: int = 0
    rules: int = RULES_VERSION
    learner: str | None = None
    fold: str = ""
    activity: int = 0
    findings: int = 0
    findings_version: int = 0
    turn_id: str | None = None
    turn_expires_at: int = 0
    size: int = 0
    revision: int | None = None
    head: int | None = None


_LOAD = (
    f"SELECT {', '.join(Held.__struct_fields__)} "
    "FROM (SELECT max(version) AS head FROM tutorlog_events WHERE chat_id = ?) AS log "
    "LEFT JOIN tutorlog_chats ON chat_id = ?"
)


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def require_known_rules(chat_id: str, rules: int) -> None:
    # Refolding it here would have old and new processes undo each other's work.
    if rules > RULES_VERSION:
        raise NewerFormat(
            f"chat {chat_id!r} was written under rules {rules}, and this release knows "
            f"{RULES_VERSION}; upgrade tutorlog"
        )


def logged_events(
    app: ChatApplication, chat_id: str, *, up_to: int | None = None
) -> Iterator[Event]:
    """A chat's events, with none missing, read a page at a time. An erasure can end them early."""
    version = 0
    for rows, _ in app.chat_recorder.batches(chat_id, lte=up_to):
        events = events_from(chat_id, rows)
        if type(events[-1]) is ChatErased:
            yield events[-1]
            return
        has_start = version or type(events[0]) is ChatStarted
        version += len(events)
        if events[-1].originator_version != version or not has_start:
            raise unreadable(chat_id, EVENTS_MISSING)
        yield from events


def whole_log(app: ChatApplication, chat_id: str) -> list[Event]:
    events = list(logged_events(app, chat_id))
    return events[-1:] if events and type(events[-1]) is ChatErased else events


def replay_of(app: ChatApplication, chat_id: str, *, up_to: int | None = None) -> Replay:
    """Keeps no event, so its memory does not follow the length of the chat's texts."""
    replay = replayed(chat_id, logged_events(app, chat_id, up_to=up_to))
    # If the erasure came while the log was read, the folds hold what was before it.
    return replayed(chat_id, whole_log(app, chat_id)) if replay.chat.erased else replay


def replayed(chat_id: str, events: Iterable[Event]) -> Replay:
    with folding(chat_id):
        return Replay(chat_id, events)


def require_present(chat: Chat) -> None:
    if chat.erased:
        raise ErasedChat(f"chat {chat.id!r} was erased")
    if not chat.version:
        raise UnknownChat(f"no chat has the id {chat.id!r}")


class Edit:
    """Begin with `open`, `rewrite` or `erase`. Until then it changes nothing."""

    def __init__(self, app: ChatApplication, chat_id: str) -> None:
        self._app = app
        self.chat_id = chat_id
        key = to_column(chat_id)
        held = Held(*app.database.query(_LOAD, (key, key))[0])
        self.held = held = Held(head=held.head) if held.revision is None else held
        self._lease = Lease(held.turn_id, held.turn_expires_at) if held.turn_id else FREE
        self._micros = time.time_ns() // 1000
        self.now = self._micros // 1000
        self.draft = Draft(Chat(chat_id), self.now, self._lease)
        self._replay: Replay | None = None
        self._findings = (held.findings, held.findings_version)
        self._state: ChatState | None = None

    def open(self, *, may_be_new: bool = False) -> Draft:
        """From the stored fold. One that is missing, stale or damaged is rebuilt from the log."""
        held, chat = self.held, None
        require_known_rules(self.chat_id, held.rules)
        if held.head is None:
            chat = Chat(self.chat_id)
        elif held.rules == RULES_VERSION and held.version == held.head:
            with suppress(DecodeError):
                chat = _decode_chat(held.fold)
        if chat is None or chat.version != (held.head or 0) or chat.id != self.chat_id:
            self.rewrite(replay_of(self._app, self.chat_id))
        else:
            self.draft.chat = chat
        if not may_be_new:
            require_present(self.draft.chat)
        return self.draft

    def logged(self) -> list[Event]:
        return whole_log(self._app, self.chat_id) if self.held.head else []

    def rewrite(self, replay: Replay, *, findings: int | None = None) -> Draft:
        """From a whole replay, which replaces every row of the chat."""
        if not replay.chat.erased:
            require_known_rules(self.chat_id, self.held.rules)
        self.draft.chat = replay.chat
        self._replay = replay
        count = len(replay.audit.findings()) if findings is None else findings
        self._findings = (count, replay.chat.version)
        return self.draft

    def erase(self) -> None:
        """Folds nothing, so that a damaged chat, or one under newer rules, can be erased too."""
        last = self._app.chat_recorder.select_events(self.chat_id, desc=True, limit=1)
        erased = bool(last) and last[0].topic == ChatErased.__name__
        self.draft.chat = chat = Chat(self.chat_id, self.held.head or 0, erased=erased)
        require_present(chat)
        self.draft.add_fact(ChatErased, {})
        self.draft.lease = FREE
        self.rewrite(Replay(self.chat_id, self.draft.events))

    def state(self) -> ChatState:
        """The state after the decision, which must be complete by now."""
        state = self._logged_state()
        return state.during_turn() if self.draft.lease.is_held(self.now) else state

    @property
    def changes_anything(self) -> bool:
        return bool(self.draft.events or self._replay or self.draft.lease != self._lease)

    def change(self) -> Change:
        draft, held = self.draft, self.held
        chat = draft.chat
        row = chat_row(chat, self._logged_state())
        # Microseconds, so that commands within one millisecond still list in order.
        instants = (self._micros, held.activity) if draft.events else (held.activity,)
        within = (instant for instant in instants if instant // 1000 == chat.updated_at)
        row.activity = next(within, chat.updated_at * 1000)
        row.findings, row.findings_version = self._findings
        row.turn_id, row.turn_expires_at = draft.lease.turn_id, draft.lease.expires_at
        row.size = self._size()
        row.revision = (held.revision or 0) + 1
        problems = (self._replay.problems if self._replay else {}) | draft.changed_problems
        attempts = [attempt_row(chat, problem) for problem in problems.values()]
        return Change(
            row,
            held.revision,
            [attempt_values(attempt) for attempt in attempts],
            [skill for attempt in attempts for skill in skill_values(attempt)],
            replaces_attempts=self._replay is not None,
        )

    def _size(self) -> int:
        held, events = self.held, self.draft.events
        if self.draft.chat.erased:
            return 0
        known = held.size if held.version == held.head else 0
        return grown_size(self._app.chat_recorder, events, known) if events else known

    def _logged_state(self) -> ChatState:
        if self._state is None:
            self._state = state_of(self.draft.chat)
        return self._state
