"""Erasure goes by what the log says, since a chat's rows can be damaged."""

import re
from collections.abc import Callable, Generator
from contextlib import contextmanager
from functools import partial

from msgspec import json

from ...domain.arguments import unwrapped
from ...domain.chat import Chat
from ...domain.events import ChatErased
from ...domain.lease import FREE
from ...projections.replay import Replay
from .application import ChatApplication
from .briefings import empty_briefings
from .database import Database
from .repository import refold, require_present
from .rows import from_column, to_column
from .tenants import tenant_of
from .writer import Writer

# These must read as in the index `tutorlog_events_by_learner`.
_MAY_NAME_A_LEARNER = "(type = 'ChatStarted' OR type = 'ChatChanged' OR type = 'RecordImported')"
_INDEXED_LENGTH = 200

_FIELD = re.compile(r'"learner":(?:null|"(?:[^"\\]|\\.)*")')
_NOBODY = '"learner":null'


def erase_chat(app: ChatApplication, writer: Writer, chat_id: str) -> None:
    with _unbriefing(app.database, writer, [chat_id], tenant_of(app.database, chat_id)):
        writer.transact(chat_id, partial(_erase, app), folded=False)


def _erase(app: ChatApplication, chat: Chat) -> None:
    """Takes a chat that is not folded, so that a damaged one, or one under newer rules, can go."""
    last = app.chat_recorder.select_events(chat.id, desc=True, limit=1)
    chat.version = chat.stored.head or 0
    chat.erased = bool(last) and last[0].topic == ChatErased.__name__
    tenant = tenant_of(app.database, chat.id)
    require_present(chat).add_fact(ChatErased, {} if tenant is None else {"tenant": tenant})
    chat.lease = FREE
    refold(chat, Replay(chat.id, chat.pending_events))


class LearnerErasure:
    def __init__(
        self, app: ChatApplication, writer: Writer, learner: str, tenant: str | None
    ) -> None:
        self._tenant = tenant
        self._app = app
        self._database = app.database
        self._writer = writer
        self._learner = learner
        self._column = to_column(learner)
        self._field = _field_of(learner)

    def run(self, heal: Callable[[list[str]], object]) -> list[str]:
        """Erase their chats, and take their id out of the others. Answers with the former."""
        erased: list[str] = []
        chat_ids = _chats_that_name(self._database, self._learner, self._tenant)
        with _unbriefing(self._database, self._writer, chat_ids, self._tenant):
            for chat_id in chat_ids:
                if self._writer.transact(chat_id, self._erase_if_theirs, folded=False):
                    erased.append(chat_id)
                else:
                    # Damage may have put their id in its rows.
                    heal([chat_id])
                    empty_briefings(self._database, self._writer, [chat_id])
                    self._take_out_id(chat_id)
        return erased

    def _erase_if_theirs(self, chat: Chat) -> bool:
        is_theirs = self._owns(_naming_events(self._database, chat.id))
        if is_theirs is None:
            is_theirs = bool(chat.stored.head) and chat.stored.learner == self._column
        if is_theirs:
            _erase(self._app, chat)
        return is_theirs

    def _take_out_id(self, chat_id: str) -> None:
        key, events = to_column(chat_id), _naming_events(self._database, chat_id)
        if self._owns(events):
            # It has been handed to them since.
            return
        with self._database.exclusively() as execute:
            execute(
                "UPDATE tutorlog_answers SET answer = replace(answer, ?, ?) WHERE chat_id = ?",
                [self._field, _NOBODY, key],
            )
            for version, event_type, data in events:
                named = data if event_type == "RecordImported" else _settings(data)
                if named.startswith(self._field, max(named.find('"learner":"'), 0)):
                    execute(
                        "UPDATE tutorlog_events SET data = ? "
                        "WHERE chat_id = ? AND version = ? AND data = ?",
                        [data.replace(self._field, _NOBODY, 1), key, version, data],
                    )

    def _owns(self, newest_first: list[tuple[int, str, str]]) -> bool | None:
        """None if the log is too damaged to say."""
        for _, event_type, data in newest_first:
            if event_type != "RecordImported" and (named := _FIELD.search(_settings(data))):
                return named[0] == self._field
        return None


@contextmanager
def _unbriefing(
    database: Database, writer: Writer, chat_ids: list[str], tenant: str | None
) -> Generator[None]:
    """Empties the briefings of all whose progress these chats may ever have counted for."""
    has_ack = "SELECT 1 FROM tutorlog_events WHERE chat_id = ? AND type = 'ToolAcked' LIMIT 1"
    learners = {
        unwrapped(named[0].partition(":")[2])
        for chat_id in chat_ids
        if database.query(has_ack, [to_column(chat_id)])
        for _, event_type, data in _naming_events(database, chat_id)
        if event_type != "RecordImported" and (named := _FIELD.search(_settings(data)))
    }

    def empty() -> None:
        for learner in learners - {None}:
            empty_briefings(database, writer, _chats_that_name(database, learner, tenant))

    # Before, while the log still says whose they are; after, for one written meanwhile.
    empty()
    yield
    empty()


def _field_of(learner: str) -> str:
    """As stored JSON spells it."""
    return f'"learner":{json.encode(learner).decode()}'


def _chats_that_name(database: Database, learner: str, tenant: str | None) -> list[str]:
    start = f'{database.find_text}(data, \'"learner":"\')'
    text = f"substr(data, {start}, {_INDEXED_LENGTH}) COLLATE {database.by_code_point}"
    prefix = _field_of(learner)[:_INDEXED_LENGTH]
    rows = database.query(
        f"SELECT chat_id FROM tutorlog_events WHERE {_MAY_NAME_A_LEARNER} AND {start} > 0 "
        f"AND {text} BETWEEN ? AND ? "
        "UNION SELECT chat_id FROM tutorlog_chats WHERE learner = ? "
        "UNION SELECT chat_id FROM tutorlog_attempts WHERE learner = ? ORDER BY 1",
        [prefix, prefix + "~", to_column(learner), to_column(learner)],
    )
    chat_ids = (from_column(key) for (key,) in rows)
    return [c for c in chat_ids if tenant_of(database, c) == tenant]


def _naming_events(database: Database, chat_id: str) -> list[tuple[int, str, str]]:
    return database.query(
        "SELECT version, type, data FROM tutorlog_events "
        f"WHERE chat_id = ? AND {_MAY_NAME_A_LEARNER} ORDER BY version DESC",
        [to_column(chat_id)],
    )


def _settings(data: str) -> str:
    """Metadata comes last of them, and a key `learner` in it gives the chat to nobody."""
    return data.partition('"metadata":')[0]
