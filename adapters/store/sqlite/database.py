"""The embedded database."""

import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from eventsourcing.persistence import StoredEvent
from msgspec.structs import astuple

from ....domain.errors import StoreError, Unavailable
from ...telemetry import logger
from ..database import (
    ON_SAME_ATTEMPT,
    ON_SAME_KEY,
    Conflict,
    Database,
    Execute,
    Load,
    Pinned,
    Row,
    Rows,
    Stream,
    marks,
)
from ..rows import ATTEMPT_COLUMNS, CHAT_COLUMNS, Change
from ..schema import META_TABLE
from .schema import STEPS, statements_in

_INSERT_CHAT = (
    f"INSERT INTO tutorlog_chats ({', '.join(CHAT_COLUMNS)}) VALUES ({marks(len(CHAT_COLUMNS))}) "
    "ON CONFLICT DO NOTHING"
)
_UPDATE_CHAT = (
    f"UPDATE tutorlog_chats SET ({', '.join(CHAT_COLUMNS[1:])}) = ({marks(len(CHAT_COLUMNS) - 1)}) "
    "WHERE chat_id = ? AND revision = ?"
)
_INSERT_EVENT = "INSERT INTO tutorlog_events VALUES (?, ?, ?, ?)"
_PUT_ATTEMPT = (
    f"INSERT INTO tutorlog_attempts VALUES ({marks(len(ATTEMPT_COLUMNS))}) {ON_SAME_ATTEMPT}"
)
_PUT_SKILL = "INSERT INTO tutorlog_attempt_skills VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
_PUT_ANSWER = f"INSERT INTO tutorlog_answers VALUES (?, ?, ?, ?, ?) {ON_SAME_KEY}"

_CHECKPOINT_WAIT_MS = 250
_PASSING_FAULTS = (
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_LOCKED,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
)


class SQLite(Database):
    def __init__(self, path: Path, *, create: bool, timeout: float) -> None:
        self.name = str(path)
        self._uri = f"{path.absolute().as_uri()}?mode=rw"
        self._timeout = timeout
        self._idle: list[sqlite3.Connection] = []
        # Threads queue here, because SQLite's own waiting sleeps for milliseconds at a time.
        self._writer = threading.Lock()
        self._pinned = Pinned[sqlite3.Connection]()
        self._is_closed = False
        self._find_or_create(path, create=create)
        _open_databases.add(self)
        try:
            self._migrate(create=create)
        except BaseException:
            self.close()
            raise

    def query(self, sql: str, values: Sequence[Any] = ()) -> Rows:
        # Even under `holding`: nothing is written before its end, so any connection sees the same.
        connection = self._borrow()
        try:
            return connection.execute(sql, values).fetchall()
        except sqlite3.Error as error:
            raise self._explained(error) from error
        finally:
            self._idle.append(connection)

    @contextmanager
    def exclusively(self) -> Generator[Execute]:
        with self._transaction() as connection:
            yield partial(_execute, connection)

    @contextmanager
    def holding(self, chat_key: str) -> Generator[None]:
        with self._transaction() as connection, self._pinned.to(connection):
            yield

    def write(self, events: Sequence[StoredEvent], change: Change) -> None:
        if connection := self._pinned.connection:
            _write(connection, events, change)
        else:
            with self._transaction() as connection:
                _write(connection, events, change)

    def drop_deleted_text(self) -> None:
        """The write-ahead log still holds the old pages."""
        with closing(self._connect()) as connection:
            # Writers wait while this does, and it cannot finish under an open reader.
            connection.execute(f"PRAGMA busy_timeout = {_CHECKPOINT_WAIT_MS}")
            try:
                ((is_busy, *_),) = _execute(connection, "PRAGMA wal_checkpoint(TRUNCATE)")
            except sqlite3.Error:
                is_busy = True
        if is_busy:
            logger().warning("write_ahead_log_not_emptied")

    def mark_published(self, execute: Execute, versions: dict[str, int]) -> None:
        for chat_id, version in versions.items():
            execute("UPDATE tutorlog_chats SET published = ? WHERE chat_id = ?", (version, chat_id))

    @contextmanager
    def snapshot(self) -> Generator[Stream]:
        def stream(sql: str) -> Iterator[Row]:
            try:
                yield from connection.execute(sql)
            except sqlite3.Error as error:
                raise self._explained(error) from error

        with closing(self._connect()) as connection:
            connection.execute("BEGIN")
            yield stream

    @contextmanager
    def loading(self) -> Generator[tuple[Execute, Load]]:
        def load(table: str, rows: Iterator[Row]) -> int:
            width = len(_execute(connection, f"PRAGMA table_info({table})"))
            insert = f"INSERT INTO {table} VALUES ({marks(width)})"
            return connection.executemany(insert, rows).rowcount

        with self._transaction() as connection:
            yield partial(_execute, connection), load

    def close(self) -> None:
        self._is_closed = True
        self.drop_idle_connections()

    def drop_idle_connections(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    def forget_writers(self) -> None:
        self._writer = threading.Lock()

    @contextmanager
    def _transaction(self) -> Generator[sqlite3.Connection]:
        if not self._writer.acquire(timeout=self._timeout):
            raise Unavailable(f"{self.name}: database is locked")
        try:
            connection = self._borrow()
            try:
                # A deferred transaction fails at once under a second writer; this one waits.
                connection.execute("BEGIN IMMEDIATE")
                with connection:
                    yield connection
            except sqlite3.Error as error:
                raise self._explained(error) from error
            finally:
                self._idle.append(connection)
        finally:
            self._writer.release()

    def _borrow(self) -> sqlite3.Connection:
        if self._is_closed:
            raise StoreError(f"{self.name}: the log has been closed")
        try:
            return self._idle.pop()
        except IndexError:
            return self._connect()

    def _connect(self) -> sqlite3.Connection:
        try:
            connection = sqlite3.connect(
                self._uri,
                timeout=self._timeout,
                isolation_level=None,
                check_same_thread=False,
                uri=True,
            )
            # Each commit reaches the disk, and deleted text is overwritten.
            connection.executescript("PRAGMA synchronous = FULL; PRAGMA secure_delete = ON")
        except sqlite3.Error as error:
            raise self._explained(error) from error
        return connection

    def _find_or_create(self, path: Path, *, create: bool) -> None:
        try:
            if create and not path.exists():
                # SQLite gives its -wal and -shm files the same permissions.
                with suppress(FileExistsError):
                    os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
            if not path.is_file():
                cause = "it is not a file" if path.exists() else "there is no such database"
                raise StoreError(f"{self.name}: {cause}")
        except OSError as error:
            raise StoreError(f"{self.name}: cannot open the database: {error.strerror}") from None

    def _migrate(self, *, create: bool) -> None:
        stored_format = _format_of(self.query)
        if not self.steps_due(stored_format):
            return
        if not stored_format and not create:
            raise StoreError(f"{self.name}: this is not a tutorlog database")
        self._switch_to_write_ahead_log()
        with self.exclusively() as execute:
            stored_format = _format_of(execute)
            if not stored_format:
                execute(META_TABLE)
                execute("INSERT INTO tutorlog_meta VALUES (0)")
            for step in self.steps_due(stored_format):
                for statement in statements_in(STEPS[step]):
                    execute(statement)
                execute("UPDATE tutorlog_meta SET format = ?", [step])

    def _switch_to_write_ahead_log(self) -> None:
        # The switch does not wait for locks, so processes that start together must retry it.
        deadline = time.monotonic() + self._timeout
        while True:
            try:
                self.query("PRAGMA journal_mode = WAL")
            except Unavailable:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.01)
            else:
                return

    def _explained(self, error: sqlite3.Error) -> StoreError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        # SQLite says "full" only of some writes, and not of those that open a database.
        hint = (
            "; the disk is full, over its quota or failing" if code == sqlite3.SQLITE_IOERR else ""
        )
        return (Unavailable if code in _PASSING_FAULTS else StoreError)(
            f"{self.name}: {error}{hint}"
        )


def _execute(connection: sqlite3.Connection, sql: str, values: Sequence[Any] = ()) -> Rows:
    return connection.execute(sql, values).fetchall()


def _write(connection: sqlite3.Connection, events: Sequence[StoredEvent], change: Change) -> None:
    row = astuple(change.row)
    chat = row[:1]
    if change.replaces is None:
        written = connection.execute(_INSERT_CHAT, row)
    else:
        written = connection.execute(_UPDATE_CHAT, (*row[1:], *chat, change.replaces))
    if not written.rowcount:
        raise Conflict
    try:
        rows = [(row[0], e.originator_version, e.topic, e.state.decode()) for e in events]
        connection.executemany(_INSERT_EVENT, rows)
    except sqlite3.IntegrityError:
        raise Conflict from None
    if change.replaces_attempts:
        connection.execute("DELETE FROM tutorlog_attempts WHERE chat_id = ?", chat)
        connection.execute("DELETE FROM tutorlog_attempt_skills WHERE chat_id = ?", chat)
    if change.attempts:
        connection.executemany(_PUT_ATTEMPT, change.attempts)
    if change.skills:
        connection.executemany(_PUT_SKILL, change.skills)
    if change.answer:
        connection.execute(_PUT_ANSWER, astuple(change.answer))
    if change.row.erased:
        connection.execute("DELETE FROM tutorlog_events WHERE chat_id = ? AND version < ?", row[:2])
        connection.execute(
            "UPDATE tutorlog_answers SET request = '', answer = '' WHERE chat_id = ?", chat
        )


def _format_of(execute: Execute) -> int:
    if not execute("SELECT 1 FROM sqlite_schema WHERE name = 'tutorlog_meta'"):
        return 0
    return execute("SELECT coalesce(max(format), 0) FROM tutorlog_meta")[0][0]


_open_databases: weakref.WeakSet[SQLite] = weakref.WeakSet()


def _before_fork() -> None:
    # A child that inherits a connection believes that it holds the parent's file locks.
    for database in list(_open_databases):
        database.drop_idle_connections()


def _after_fork_in_child() -> None:
    for database in list(_open_databases):
        database.forget_writers()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_after_fork_in_child)
