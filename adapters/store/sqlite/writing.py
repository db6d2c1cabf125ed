"""The statements of one commit. On PostgreSQL they are the function `tutorlog_write`."""

import sqlite3
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any

from eventsourcing.persistence import StoredEvent
from msgspec.structs import astuple

from ...clock import now_ms
from ..database import (
    ON_SAME_ATTEMPT,
    ON_SAME_KEY,
    Conflict,
    Execute,
    Row,
    Rows,
    marks,
    value_rows,
)
from ..rows import ATTEMPT_COLUMNS, CHAT_COLUMNS, STEP_COLUMNS, Answer, Change
from ..schema import PUT_DIGEST
from .sweeper import NOTE_ERASURE

_ROWS_AT_ONCE = 16


class _Insert:
    """Many rows go in one statement, because each statement journals the pages that it changes."""

    def __init__(self, into: str, width: int, conflict: str = "") -> None:
        self._one = f"INSERT INTO {into} {value_rows(1, width)} {conflict}"
        self._many = f"INSERT INTO {into} {value_rows(_ROWS_AT_ONCE, width)} {conflict}"

    def __call__(self, connection: sqlite3.Connection, rows: Iterable[Row]) -> None:
        rows = iter(rows)
        while len(some := list(islice(rows, _ROWS_AT_ONCE))) == _ROWS_AT_ONCE:
            connection.execute(self._many, list(chain(*some)))
        connection.executemany(self._one, some)


_INSERT_CHAT = (
    f"INSERT INTO tutorlog_chats ({', '.join(CHAT_COLUMNS)}) VALUES ({marks(len(CHAT_COLUMNS))}) "
    "ON CONFLICT DO NOTHING"
)
_UPDATE_CHAT = (
    f"UPDATE tutorlog_chats SET ({', '.join(CHAT_COLUMNS[1:])}) = ({marks(len(CHAT_COLUMNS) - 1)}) "
    "WHERE chat_id = ? AND revision = ?"
)
_put_events = _Insert("tutorlog_events", 4)
_put_steps = _Insert(f"tutorlog_steps (chat_id, {', '.join(STEP_COLUMNS)})", 1 + len(STEP_COLUMNS))
_put_attempts = _Insert(
    f"tutorlog_attempts ({', '.join(ATTEMPT_COLUMNS)})", len(ATTEMPT_COLUMNS), ON_SAME_ATTEMPT
)
_put_skills = _Insert("tutorlog_attempt_skills", 3, "ON CONFLICT DO NOTHING")
_PUT_ANSWER = f"INSERT INTO tutorlog_answers VALUES (?, ?, ?, ?, ?) {ON_SAME_KEY}"


def execute_on(connection: sqlite3.Connection, sql: str, values: Sequence[Any] = ()) -> Rows:
    return connection.execute(sql, values).fetchall()


def write(connection: sqlite3.Connection, events: Sequence[StoredEvent], change: Change) -> None:
    row = astuple(change.row)
    chat = row[:1]
    if change.replaces is None:
        written = connection.execute(_INSERT_CHAT, row)
    else:
        written = connection.execute(_UPDATE_CHAT, (*row[1:], *chat, change.replaces))
    if not written.rowcount:
        raise Conflict
    try:
        rows = ((row[0], e.originator_version, e.topic, e.state.decode()) for e in events)
        _put_events(connection, rows)
    except sqlite3.IntegrityError:
        raise Conflict from None
    if change.replaces_attempts:
        connection.execute("DELETE FROM tutorlog_attempts WHERE chat_id = ?", chat)
        connection.execute("DELETE FROM tutorlog_attempt_skills WHERE chat_id = ?", chat)
        connection.execute("DELETE FROM tutorlog_steps WHERE chat_id = ?", chat)
    if change.steps:
        _put_steps(connection, [chat + astuple(step) for step in change.steps])
    if change.attempts:
        _put_attempts(connection, change.attempts)
    if change.skills:
        _put_skills(connection, change.skills)
    if change.answer:
        if key_is_taken(partial(execute_on, connection), change.answer, now_ms()):
            raise Conflict
        connection.execute(_PUT_ANSWER, astuple(change.answer))
    if change.digest:
        connection.execute(PUT_DIGEST, (*chat, change.digest))
    if change.row.erased:
        connection.execute(NOTE_ERASURE)
        connection.execute("DELETE FROM tutorlog_events WHERE chat_id = ? AND version < ?", row[:2])
        connection.execute(
            "UPDATE tutorlog_answers SET request = '', answer = '' WHERE chat_id = ?", chat
        )


def key_is_taken(execute: Execute, answer: Answer, now: int) -> bool:
    sql = "SELECT 1 FROM tutorlog_answers WHERE key = ? AND chat_id <> ? AND expires_at > ?"
    return bool(execute(sql, (answer.key, answer.chat_id, now)))
