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

from ....domain.errors import StoreError, Unavailable
from ...forks import before_fork, no_fork
from ..database import (
    Database,
    Execute,
    Load,
    Pinned,
    Row,
    Rows,
    Stream,
    marks,
)
from ..migrations import FORMAT_VERSION, script
from ..rows import Answer, Change
from .sweeper import Sweeper
from .waiting import retry
from .write_ahead_log import CONNECTION_SETTINGS, WriteAheadLog
from .writing import execute_on, key_is_taken, write

_PASSING_FAULTS = (
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_LOCKED,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
)


class SQLite(Database):
    """A connection is used only under `no_fork`, and none is left open for a child to inherit.

    The child would believe that it holds the parent's file locks, and lose its writes.
    """

    find_text = "instr"
    bytes_in = "length(CAST({} AS BLOB))"
    by_code_point = "BINARY"
    undecoded = "CAST({} AS BLOB)"

    def __init__(self, path: Path, *, create: bool, timeout: float, migrate: bool = True) -> None:
        self.name = str(path)
        # SQLite follows links too, to place its own files.
        self._path = Path(os.path.realpath(path))
        self._uri = f"{self._path.as_uri()}?mode=rw"
        self._log = WriteAheadLog(self._path, self.query)
        self._sweeper = Sweeper(self._path, self._log, self.query, self._transaction, timeout)
        self._timeout = timeout
        self._idle: list[sqlite3.Connection] = []
        # Threads queue here, because SQLite's own waiting sleeps for milliseconds at a time.
        self._writer = threading.Lock()
        self._pinned = Pinned[sqlite3.Connection]()
        self._is_closed = False
        self._find_or_create(path, create=create)
        with no_fork():
            _open_databases.add(self)
        try:
            if self.format_of(self.query, may_be_empty=create) < FORMAT_VERSION and migrate:
                self._switch_to_write_ahead_log()
                with self.exclusively() as execute:
                    self._migrate(execute, FORMAT_VERSION)
        except BaseException:
            self.close()
            raise

    def query(self, sql: str, values: Sequence[Any] = ()) -> Rows:
        # Even under `holding`: nothing is written before its end, so any connection sees the same.
        with no_fork():
            connection = self._borrow()
            try:
                return connection.execute(sql, values).fetchall()
            except sqlite3.Error as error:
                raise self._explained(error) from error
            finally:
                self._idle.append(connection)

    def query_page(
        self, sql: str, values: Sequence[Any], *, order: str, texts: Sequence[str], most_bytes: int
    ) -> tuple[Rows, bool]:
        rows: Rows = []
        last = -len(texts)
        with no_fork():
            connection = self._borrow()
            try:
                with closing(connection.execute(sql, values)) as cursor:
                    for row in cursor:
                        rows.append(row)
                        for text in row[last:]:
                            if text:
                                most_bytes -= len(text if text.isascii() else text.encode())
                        if most_bytes <= 0:
                            return rows, True
            except sqlite3.Error as error:
                raise self._explained(error) from error
            finally:
                self._idle.append(connection)
        return rows, False

    @contextmanager
    def exclusively(self) -> Generator[Execute]:
        with self._transaction() as connection:
            yield partial(execute_on, connection)

    @contextmanager
    def holding(self, chat_key: str) -> Generator[None]:
        with self._transaction() as connection, self._pinned.to(connection):
            yield

    def write(self, events: Sequence[StoredEvent], change: Change) -> None:
        if connection := self._pinned.connection:
            write(connection, events, change)
        else:
            with self._transaction() as connection:
                write(connection, events, change)

    def key_is_taken(self, execute: Execute, answer: Answer, now: int) -> bool:
        return key_is_taken(execute, answer, now)

    def give_way(self, began: float) -> None:
        # Other processes' writers poll for the lock, and need a gap.
        time.sleep(min(time.monotonic() - began, 0.1))

    def drop_deleted_text(self) -> None:
        self._sweeper.after_erasure()

    def sweep(self) -> None:
        self._sweeper.sweep()

    def mark_published(self, execute: Execute, versions: dict[str, int]) -> None:
        for chat_id, version in versions.items():
            execute("UPDATE tutorlog_chats SET published = ? WHERE chat_id = ?", (version, chat_id))

    @contextmanager
    def snapshot(self) -> Generator[Stream]:
        def stream(sql: str) -> Generator[Row]:
            try:
                yield from connection.execute(sql)
            except sqlite3.Error as error:
                raise self._explained(error) from error

        with no_fork(), closing(self._connect()) as connection:
            connection.execute("BEGIN")
            yield stream

    @contextmanager
    def loading(self, rows_format: int) -> Generator[tuple[Execute, Load]]:
        def load(table: str, columns: Sequence[str], rows: Iterator[Row]) -> int:
            insert = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({marks(len(columns))})"
            return connection.executemany(insert, rows).rowcount

        self._switch_to_write_ahead_log()
        with self._transaction() as connection:
            execute = partial(execute_on, connection)
            self._migrate(execute, rows_format)
            yield execute, load
            self._migrate(execute, FORMAT_VERSION)

    def columns_of(self, table: str) -> list[str]:
        names = [name for (name,) in self.query("SELECT name FROM pragma_table_info(?)", [table])]
        if not names:
            raise StoreError(f"{self.name}: no such table: {table}")
        return names

    def close(self) -> None:
        self._is_closed = True
        self.drop_idle_connections()

    def drop_idle_connections(self) -> None:
        with no_fork(), suppress(IndexError):
            while True:
                self._idle.pop().close()

    @contextmanager
    def _transaction(self, *, uncached: bool = False) -> Generator[sqlite3.Connection]:
        with no_fork():
            if not self._writer.acquire(timeout=self._timeout):
                raise Unavailable(f"{self.name}: database is locked")
            try:
                connection = self._connect() if uncached else self._borrow()
                try:
                    # A deferred transaction fails at once under a second writer; this one waits.
                    connection.execute("BEGIN IMMEDIATE")
                    with connection:
                        yield connection
                    self._log.checkpoint_if_long(connection)
                except sqlite3.Error as error:
                    raise self._explained(error) from error
                finally:
                    if uncached:
                        connection.close()
                    else:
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
            connection.executescript(
                f"PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; {CONNECTION_SETTINGS}"
            )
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

    def _migrate(self, execute: Execute, wanted_format: int) -> None:
        if (stored_format := self.format_of(execute)) < wanted_format:
            for statement in _statements_in(script("sqlite", stored_format, wanted_format)):
                execute(statement)

    def _has_meta_table(self, execute: Execute) -> bool:
        return bool(execute("SELECT 1 FROM sqlite_schema WHERE name = 'tutorlog_meta'"))

    def _switch_to_write_ahead_log(self) -> None:
        # The switch does not wait for locks, so processes that start together must retry it.
        retry(partial(self.query, "PRAGMA journal_mode = WAL"), self._timeout)

    def _explained(self, error: sqlite3.Error) -> StoreError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        # SQLite says "full" only of some writes, and not of those that open a database.
        hint = (
            "; the disk is full, over its quota or failing" if code == sqlite3.SQLITE_IOERR else ""
        )
        return (Unavailable if code in _PASSING_FAULTS else StoreError)(
            f"{self.name}: {error}{hint}"
        )


def _statements_in(sql: str) -> Iterator[str]:
    """`executescript` would commit first, and so give up the lock."""
    statement = ""
    for line in sql.splitlines(keepends=True):
        statement += line
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""


_open_databases: weakref.WeakSet[SQLite] = weakref.WeakSet()


def _close_connections() -> None:
    for database in list(_open_databases):
        database.drop_idle_connections()


before_fork(_close_connections)
