"""PostgreSQL, directly, behind PgBouncer or as a Citus coordinator.

No lock or setting outlives its transaction, and statements are prepared only without a pooler.
"""

import os
import re
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import psycopg
from eventsourcing.persistence import StoredEvent
from msgspec import json
from msgspec.structs import replace
from psycopg import errors, pq
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import ConnectionPool, PoolClosed, PoolTimeout

from ....domain.errors import StoreError, Unavailable
from ..database import Conflict, Database, Execute, Load, Pinned, Row, Rows, Stream
from ..migrations import FORMAT_VERSION, script
from ..rows import ATTEMPT_COLUMNS, Answer, Change
from ..schema import DATA_TABLES, tables_in
from .citus import distribute_write, shard_count
from .connection import Connection
from .pieces import PIECE_BYTES, in_pieces
from .samples import sampled_columns, stop_sampling

_POOL_SIZE = 10
_RUNS_BEFORE_PREPARING = 2
_LONGEST_WAIT_FOR_A_CONNECTION = 5.0
_STATEMENT = re.compile(r"(?:--.*|'[^']*'|\$\$[\s\S]*?\$\$|[^;])++;")
# An arbitrary number: "tutorlog" in ASCII.
_LOCK = f"SELECT pg_advisory_xact_lock({int.from_bytes(b'tutorlog')})"
# Sent as bytes: in a `str`, one emoji makes every character take four.
_TEXT = "convert_from(?, 'UTF8')"
_JSON = f"CAST({_TEXT} AS json)"
_WRITE = (
    f"SELECT tutorlog_write(?, ?, {_JSON}, {_TEXT}, {_TEXT}, ?, {_TEXT}, ?, "
    f"{_JSON}, {_JSON}, {_JSON}, ?, ?, {_JSON})"
)
_SECONDS_BETWEEN_LOOKS_FOR_SHARDS = 5.0
# Without these, libpq waits for many minutes on a server that has gone silent.
_DEFAULTS = {
    "fallback_application_name": "tutorlog",
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
}
_LOST_A_RACE = (errors.UniqueViolation, errors.SerializationFailure, errors.DeadlockDetected)


class Postgres(Database):
    find_text = "strpos"
    bytes_in = "octet_length({})"
    by_code_point = '"C"'

    def __init__(self, url: str, *, create: bool, timeout: float, migrate: bool = True) -> None:
        try:
            given = conninfo_to_dict(url)
        except psycopg.Error:
            # libpq's message quotes the URL, password and all.
            raise StoreError("the PostgreSQL URL is malformed") from None
        port = f":{given['port']}" if "port" in given else ""
        host = str(given.get("host", "")).rpartition("@")[2]
        self.name = f"postgresql://{host}{port}/{given.get('dbname', '')}"
        self._settings: dict[str, Any] = {
            # What a service that the URL names has set shows only on a connection.
            **({} if "service" in given else _defaults_beside(pq.Conninfo.get_defaults())),
            **given,
            "client_encoding": "UTF8",
            "autocommit": True,
            "prepare_threshold": None,
            "cursor_factory": psycopg.RawCursor,
        }
        self._timeout = min(timeout, _LONGEST_WAIT_FOR_A_CONNECTION)
        # By process id. A forked child leaves its parent's sockets alone and opens its own.
        self._pools: dict[int, ConnectionPool[Connection]] = {}
        self._pinned = Pinned[Connection]()
        self._is_closed = False
        self._is_sharded = False
        self._next_look_for_shards = 0.0
        try:
            with Connection.connect(**self._settings) as connection:
                self._open(connection, create=create, migrate=migrate)
                self._settings = _defaults_beside(connection.pgconn.info) | self._settings
        except psycopg.Error as error:
            raise self._explained(error) from None

    @property
    def is_sharded(self) -> bool:
        # `distribute` can run at any time. Until it is noticed, keys merely cost more.
        if not self._is_sharded and time.monotonic() >= self._next_look_for_shards:
            self._is_sharded = shard_count(self.query) > 0
            self._next_look_for_shards = time.monotonic() + _SECONDS_BETWEEN_LOOKS_FOR_SHARDS
        return self._is_sharded

    def query(self, sql: str, values: Sequence[Any] = ()) -> Rows:
        try:
            try:
                return self._run(sql, values)
            except psycopg.OperationalError as error:
                if isinstance(error, PoolTimeout | PoolClosed) or self._pinned.connection:
                    raise
                # A restart breaks every pooled connection, and a read is safe to repeat.
                self._pool().drain()
                return self._run(sql, values)
        except psycopg.Error as error:
            raise self._explained(error) from error

    def query_page(
        self, sql: str, values: Sequence[Any], *, order: str, texts: Sequence[str], most_bytes: int
    ) -> tuple[Rows, bool]:
        size = " + ".join(f"coalesce(octet_length({text}), 0)" for text in texts)
        rows = self.query(
            f"SELECT * FROM (SELECT *, sum({size}) OVER (ORDER BY {order} "
            f"ROWS UNBOUNDED PRECEDING) AS reached FROM ({sql}) AS found) AS page "
            f"WHERE reached - ({size}) < {most_bytes} ORDER BY {order}",
            values,
        )
        return [row[:-1] for row in rows], bool(rows) and rows[-1][-1] >= most_bytes

    @contextmanager
    def exclusively(self) -> Generator[Execute]:
        with self._connection() as connection, _locked(connection) as execute:
            yield execute

    @contextmanager
    def holding(self, chat_key: str) -> Generator[None]:
        with (
            self._connection() as connection,
            _transaction(connection),
            self._pinned.to(connection),
        ):
            connection.rows_of(
                "SELECT FROM tutorlog_chats WHERE chat_id = ? FOR UPDATE", [chat_key]
            )
            yield

    def write(self, events: Sequence[StoredEvent], change: Change) -> None:
        # Only an import or a repair writes more than one command's worth.
        if not change.replaces_attempts or change.row.size <= PIECE_BYTES:
            self._write(events, change)
            return
        with nullcontext() if self._pinned.connection else self.holding(change.row.chat_id):
            for piece in in_pieces(events, change):
                self._write(*piece)

    def _write(self, events: Sequence[StoredEvent], change: Change) -> None:
        attempts = [dict(zip(ATTEMPT_COLUMNS, values, strict=True)) for values in change.attempts]
        skills = [{"position": position, "skill": skill} for _, position, skill in change.skills]
        row = change.row
        values = (
            row.chat_id,
            change.replaces,
            _as_json(replace(row, state="", fold="")),
            row.state.encode(),
            row.fold.encode(),
            events[0].originator_version if events else None,
            b"\n".join([b"%b %b" % (e.topic.encode(), e.state) for e in events]),
            change.replaces_attempts,
            _as_json(attempts),
            _as_json(skills),
            _as_json(change.answer),
            # On Citus, a look under other chats would send every command to every shard.
            time.time_ns() // 1_000_000 if change.answer and not self.is_sharded else None,
            change.digest,
            _as_json(change.steps),
        )
        try:
            ((written,),) = self._run(_WRITE, values)
        except _LOST_A_RACE:
            raise Conflict from None
        except psycopg.Error as error:
            # Never repeated here: the commit may have happened and only its reply been lost.
            raise self._explained(error) from error
        if not written:
            raise Conflict

    def key_is_taken(self, execute: Execute, answer: Answer, now: int) -> bool:
        values = (answer.key, answer.chat_id, now)
        return execute("SELECT tutorlog_key_is_taken(?, ?, ?)", values)[0][0]

    def mark_published(self, execute: Execute, versions: dict[str, int]) -> None:
        values = (list(versions), list(versions.values()))
        execute("SELECT tutorlog_mark_published(?, CAST(? AS integer[]))", values)

    @contextmanager
    def snapshot(self) -> Generator[Stream]:
        def stream(sql: str) -> Generator[Row]:
            try:
                cursor.execute(sql.encode())
                yield from cursor
            except psycopg.Error as error:
                raise self._explained(error) from error

        with self._connection() as connection, connection.transaction():
            execute = connection.rows_of
            execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            if shard_count(execute):
                # Citus has no snapshot across servers, so writers have to wait.
                self._keep_writers_out(execute)
            with connection.cursor("snapshot") as cursor:
                yield stream

    @contextmanager
    def loading(self, rows_format: int) -> Generator[tuple[Execute, Load]]:
        def load(table: str, columns: Sequence[str], rows: Iterator[Row]) -> int:
            cursor = connection.cursor()
            with cursor.copy(f"COPY {table} ({', '.join(columns)}) FROM STDIN".encode()) as copy:
                for row in rows:
                    copy.write_row(row)
            return cursor.rowcount

        with self._connection() as connection, _locked(connection) as execute:
            self._migrate(connection, FORMAT_VERSION if self.format_of(execute) else rows_format)
            self._keep_writers_out(execute)
            yield execute, load
            self._migrate(connection, FORMAT_VERSION)
            # The planner would take the tables for empty, and scan them whole for every page.
            execute(f"ANALYZE {', '.join(DATA_TABLES)}")

    def columns_of(self, table: str) -> list[str]:
        rows = self.query(
            "SELECT attname FROM pg_attribute WHERE attrelid = CAST(CAST(? AS text) AS regclass) "
            "AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
            [table],
        )
        return [name for (name,) in rows]

    def close(self) -> None:
        self._is_closed = True
        if pool := self._pools.pop(os.getpid(), None):
            pool.close()

    @contextmanager
    def _connection(self) -> Generator[Connection]:
        try:
            with self._pool().connection() as connection:
                yield connection
        except psycopg.Error as error:
            raise self._explained(error) from error

    def _run(self, sql: str, values: Sequence[Any]) -> Rows:
        if connection := self._pinned.connection:
            return connection.rows_of(sql, values)
        pool = self._pool()
        connection = pool.getconn()
        try:
            return connection.rows_of(sql, values)
        finally:
            pool.putconn(connection)

    def _pool(self) -> ConnectionPool[Connection]:
        pool = self._pools.get(os.getpid())
        if pool is None:
            if self._is_closed:
                raise StoreError(f"{self.name}: the log has been closed")
            # Reconnecting gives up soon, and the next caller starts it afresh. Left to itself,
            # it backs off for minutes and stays away long after the server is back.
            new = ConnectionPool[Connection](
                connection_class=Connection,
                kwargs=self._settings,
                configure=_prepare_unless_pooled,
                min_size=1,
                max_size=_POOL_SIZE,
                timeout=self._timeout,
                reconnect_timeout=2,
                open=True,
            )
            pool = self._pools.setdefault(os.getpid(), new)
            if pool is not new:
                new.close()
        return pool

    def _keep_writers_out(self, execute: Execute) -> None:
        execute(f"LOCK {', '.join(tables_in(self.format_of(execute)))} IN EXCLUSIVE MODE")

    def _open(self, connection: Connection, *, create: bool, migrate: bool) -> None:
        if (encoding := connection.info.parameter_status("server_encoding")) != "UTF8":
            raise StoreError(f"{self.name}: the database's encoding is {encoding}, not UTF8")
        stored_format = self.format_of(connection.rows_of, may_be_empty=create)
        if migrate and stored_format < FORMAT_VERSION:
            with _locked(connection):
                self._migrate(connection, FORMAT_VERSION)
        execute = connection.rows_of
        if migrate and shard_count(execute) and sampled_columns(execute):
            with _locked(connection):
                stop_sampling(execute)

    def _migrate(self, connection: Connection, wanted_format: int) -> None:
        execute = connection.rows_of
        if (stored_format := self.format_of(execute)) >= wanted_format:
            return
        if is_sharded := shard_count(execute):
            # Citus changes a function only in a transaction with one connection to each worker.
            execute("SET LOCAL citus.multi_shard_modify_mode = 'sequential'")
        # One at a time: Citus sends workers the whole text that a statement came in.
        for statement in _STATEMENT.findall(script("postgres", stored_format, wanted_format)):
            connection.execute(statement.encode(), prepare=False)
        if is_sharded:
            distribute_write(execute)
        elif wanted_format > 1:
            stop_sampling(execute)

    def _has_meta_table(self, execute: Execute) -> bool:
        # A query, unlike `to_regclass`, sees a table that was made while we waited for the lock.
        return bool(
            execute(
                "SELECT 1 FROM pg_tables "
                "WHERE tablename = 'tutorlog_meta' AND schemaname = ANY (current_schemas(false))"
            )
        )

    def _explained(self, error: psycopg.Error) -> StoreError:
        # Only the first line: the details of a failed statement can quote a learner's text.
        cause = str(error).partition("\n")[0]
        if isinstance(error, PoolTimeout):
            cause = f"no connection within {self._timeout:g} s: the server is away or overloaded"
        passing = isinstance(error, psycopg.OperationalError | errors.ReadOnlySqlTransaction)
        return (Unavailable if passing else StoreError)(f"{self.name}: {cause}")


@contextmanager
def _transaction(connection: Connection) -> Generator[None]:
    with connection.transaction():
        # Whatever the server's default, each statement must see what committed during a wait.
        connection.rows_of(
            "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '60s'; "
            "SET LOCAL idle_in_transaction_session_timeout = '30s'",
        )
        yield


@contextmanager
def _locked(connection: Connection) -> Generator[Execute]:
    with _transaction(connection):
        connection.rows_of(_LOCK)
        yield connection.rows_of


def _prepare_unless_pooled(connection: Connection) -> None:
    """A pooler names a process of its own making, and may give each transaction another server."""
    if connection.rows_of("SELECT pg_backend_pid()") == [(connection.info.backend_pid,)]:
        connection.prepare_threshold = _RUNS_BEFORE_PREPARING


def _as_json(value: Any) -> bytes | None:
    return json.encode(value) if value else None


def _defaults_beside(options: list[pq.ConninfoOption]) -> dict[str, Any]:
    """Ours yield to libpq's variables and service files."""
    chosen = {option.keyword.decode() for option in options if option.val}
    return {name: value for name, value in _DEFAULTS.items() if name not in chosen}
