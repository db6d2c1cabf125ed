"""The histories in frameworks' SQLite files: the Agents SDK's sessions and LangGraph's threads.

The file is another program's, so nothing is written to it or beside it, and what it holds is
decoded as plain data whatever classes it names.
"""

import shutil
import sqlite3
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

from msgspec import json, msgpack, to_builtins

from ...domain.errors import InvalidInput
from ...domain.limits import MAX_DOCUMENT_SIZE
from ...domain.parts import AWAITS_APPROVAL
from ...domain.values import JsonObject, as_list, as_object, as_text, iso_of, millis_from_iso
from ..formats.strangers import some_of
from ..plain_json import check_document_size

# A session's or a thread's id, and its history or what is wrong with that.
Held: TypeAlias = tuple[str, JsonObject | InvalidInput]

_HEADER = b"SQLite format 3\0"
_SIDE_FILES = ("-wal", "-journal")
_MESSAGES = "messages"
_OVERWRITE = "__overwrite__"
_INTERRUPT = "__interrupt__"
_REMOVE_ALL = "__remove_all__"
# LangGraph's msgpack extension types. Up to the first of these, each is (module, class, value).
_LAST_OBJECT, _DELTA_SNAPSHOT = 5, 7


class ForeignDatabase(InvalidInput):
    """A sound SQLite file that holds no framework's chats."""


def is_database(head: bytes) -> bool:
    return head.startswith(_HEADER)


def histories_in(path: Path) -> Iterator[Held]:
    try:
        with _opened(path.resolve()) as (db, check_unchanged):
            for held in _histories(db):
                check_unchanged()
                yield held
            check_unchanged()
    except sqlite3.Error as error:
        raise InvalidInput(f"it is a SQLite file that cannot be read: {error}") from None


@contextmanager
def _opened(path: Path) -> Generator[tuple[sqlite3.Connection, Callable[[], None]]]:
    """Even in read-only mode, SQLite would create or rebuild the side files of a WAL database."""

    def stamp() -> tuple[int, int]:
        status = path.stat()
        return status.st_size, status.st_mtime_ns

    def check_unchanged() -> None:
        if not is_shared and stamp() != before:
            raise InvalidInput("its program changed the file while it was read; try again")

    before = stamp()
    beside = [end for end in _SIDE_FILES if Path(f"{path}{end}").exists()]
    is_shared = "-wal" in beside and Path(f"{path}-shm").exists()
    with ExitStack() as stack:
        if is_shared:
            address = f"{path.as_uri()}?mode=ro&readonly_shm=1"
        elif beside:
            # Recovery writes, so it is done on a copy.
            copy = Path(stack.enter_context(TemporaryDirectory()), "copy")
            for end in ("", *beside):
                shutil.copyfile(f"{path}{end}", f"{copy}{end}")
            address = copy.as_uri()
        else:
            address = f"{path.as_uri()}?immutable=1"
        db = stack.enter_context(closing(sqlite3.connect(address, uri=True)))
        db.text_factory = partial(str, encoding="utf-8", errors="replace")
        db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_DOCUMENT_SIZE)
        db.execute("PRAGMA trusted_schema = OFF")
        db.execute("BEGIN")
        yield db, check_unchanged


def _histories(db: sqlite3.Connection) -> Iterator[Held]:
    names = db.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0")
    tables = {
        name: {column for (column,) in db.execute("SELECT name FROM pragma_table_info(?)", [name])}
        for (name,) in names.fetchall()
    }
    # The Agents SDK lets a program name its tables.
    sessions = [name for name, has in tables.items() if has >= {"id", "session_id", "message_data"}]
    has_threads = tables.get("checkpoints", set()) >= {"thread_id", "checkpoint_ns", "checkpoint"}
    if not (sessions or has_threads):
        seems = f"its tables include {some_of(tables)}" if tables else "it has no tables"
        if any(has >= {"originator_version"} or name == "chats" for name, has in tables.items()):
            seems += "; if it is tutorlog's own, name it with --db"
        raise ForeignDatabase(
            f"a SQLite file, but no Agents SDK session store or LangGraph checkpointer: {seems}"
        )
    for table in sessions:
        yield from _sessions(db, table, has_branches="message_structure" in tables)
    if has_threads:
        order = "task_path, " if "task_path" in tables.get("writes", ()) else ""
        for (thread,) in db.execute("SELECT DISTINCT thread_id FROM checkpoints ORDER BY 1"):
            yield _held(str(thread), _Thread(db, thread, f"{order}task_id, idx").history)


def _held(chat_id: str, read: Callable[..., JsonObject], *given: Any) -> Held:
    try:
        return chat_id, {"id": chat_id, **read(*given)}
    except InvalidInput as error:
        return chat_id, error


def _sessions(db: sqlite3.Connection, table: str, *, has_branches: bool) -> Iterator[Held]:
    """An `AdvancedSQLiteSession` keeps every branch in one table. Each is a chat of its own."""
    quoted = table.replace('"', '""')
    joined = "LEFT JOIN message_structure s ON s.message_id = m.id" if has_branches else ""
    branch, order = (
        ("coalesce(s.branch_id, 'main')", "s.sequence_number, ") if joined else ("'main'", "")
    )
    rows = db.execute(
        f"SELECT m.session_id, {branch}, m.id, CAST(m.message_data AS TEXT), m.created_at "
        f'FROM "{quoted}" m {joined} ORDER BY 1, 2, {order}m.id'
    )
    for (session, name), group in groupby(rows, key=lambda row: row[:2]):
        yield _held(str(session) if name == "main" else f"{session}:{name}", _session, group)


def _session(rows: Iterable[Any]) -> JsonObject:
    items: list[Any] = []
    size, first, last = 0, None, None
    for _, _, number, stored, last in rows:
        check_document_size(size := size + len(stored or ""))
        try:
            items.append(json.decode(stored or ""))
        except (ValueError, RecursionError):
            raise InvalidInput(f"row {number}: its message_data is not JSON") from None
        if "__enc__" in as_object(items[-1]):
            raise InvalidInput("the session is encrypted; save its `get_items()` as JSON")
        first = first or last
    times = {"createdAt": millis_from_iso(first), "updatedAt": millis_from_iso(last)}
    return {"input": items, **{key: iso_of(millis) for key, millis in times.items() if millis}}


class _Thread:
    """A LangGraph thread's messages as they last stood, with what unfinished steps had added."""

    def __init__(self, db: sqlite3.Connection, thread: Any, order_of_writes: str) -> None:
        self._db, self._thread, self._order = db, thread, order_of_writes
        self._size = 0

    def history(self) -> JsonObject:
        newest: dict[str, str] = dict(
            self._rows("checkpoint_ns, max(checkpoint_id)", "checkpoints", "GROUP BY 1 ORDER BY 1")
        )
        if "" not in newest:
            raise InvalidInput("the thread has checkpoints of subgraphs only")
        root = newest.pop("")
        checkpoint = self._checkpoint("", root)[1]
        channel = _channel_in(checkpoint)
        messages = self._messages("", root, channel)
        # A subgraph that shares the messages hands them back only when it ends.
        if not self._writes("", root, channel):
            for space, at in newest.items():
                if str(at) > str(root) and messages:
                    inner = self._messages(space, at, channel)
                    if next(reversed(messages)) in inner:
                        messages |= inner
        if not messages and channel not in as_object(checkpoint.get("channel_versions")):
            names = some_of(_values(checkpoint)) or "nothing"
            raise InvalidInput(f"the thread's state has no messages; it has {names}")
        try:
            plain = to_builtins(list(messages.values()), str_keys=True)
        except (TypeError, RecursionError) as error:
            raise InvalidInput(f"its messages are not JSON data: {error}") from None
        if self._writes("", root, _INTERRUPT):
            _hold_newest_calls(plain)
        return {_MESSAGES: plain, "updatedAt": as_text(checkpoint.get("ts")) or None}

    def _rows(self, columns: str, table: str, rest: str, *values: Any) -> list[Any]:
        query = f"SELECT {columns} FROM {table} WHERE thread_id = ? {rest}"
        return self._db.execute(query, [self._thread, *values]).fetchall()

    def _checkpoint(self, space: str, at: str) -> tuple[str | None, JsonObject]:
        """Its parent's id, and itself."""
        where = "AND checkpoint_ns = ? AND checkpoint_id = ?"
        found = self._rows(
            "parent_checkpoint_id, type, checkpoint", "checkpoints", where, space, at
        )
        if not found:
            raise InvalidInput(f"checkpoint {at}, which later ones build on, is missing")
        return found[0][0], as_object(_decoded(*found[0][1:]))

    def _writes(self, space: str, at: str, channel: str) -> list[Any]:
        where = (
            f"AND checkpoint_ns = ? AND checkpoint_id = ? AND channel = ? ORDER BY {self._order}"
        )
        rows = self._rows("type, value", "writes", where, space, at, channel)
        self._size += sum(len(value) for _, value in rows if type(value) is bytes)
        check_document_size(self._size)
        return [_decoded(*row) for row in rows]

    def _messages(self, space: str, at: str, channel: str) -> dict[object, Any]:
        """A delta channel is stored whole only now and then, and as writes in between."""
        parent, checkpoint = self._checkpoint(space, at)
        updates = self._writes(space, at, channel)
        given = as_object(_values(checkpoint).get("__start__"))
        if not updates and channel in given:
            updates = [given[channel]]
        steps, seen = [updates], {at}
        while parent and channel not in _values(checkpoint):
            if channel not in as_object(checkpoint.get("channel_versions")):
                break
            if parent in seen:
                raise InvalidInput(f"checkpoint {parent} is its own ancestor")
            seen.add(parent)
            steps.append(self._writes(space, parent, channel))
            parent, checkpoint = self._checkpoint(space, parent)
        messages: dict[object, Any] = {}
        _merge(messages, _values(checkpoint).get(channel))
        for step in reversed(steps):
            for update in step:
                _merge(messages, update)
        return messages


def _hold_newest_calls(messages: list[Any]) -> None:
    """The thread waits for a person, and runs these calls when it is resumed."""
    said = map(_fields_of, reversed(messages))
    newest = next((each for each in said if "tool_call_id" not in each), None)
    if newest and newest.get("tool_calls"):
        newest[AWAITS_APPROVAL] = True


def _fields_of(message: Any) -> JsonObject:
    return as_object(as_object(message).get("kwargs") or message)


def _values(checkpoint: JsonObject) -> JsonObject:
    return as_object(checkpoint.get("channel_values"))


def _channel_in(checkpoint: JsonObject) -> str:
    """`messages`, or else the one channel that holds LangChain's messages."""
    holders = [
        name
        for name, value in _values(checkpoint).items()
        if as_list(value) and as_object(value[0]).keys() >= {"content", "additional_kwargs"}
    ]
    has_usual = _MESSAGES in as_object(checkpoint.get("channel_versions"))
    return holders[0] if len(holders) == 1 and not has_usual else _MESSAGES


def _merge(messages: dict[object, Any], update: Any) -> None:
    """As `add_messages` does: a message replaces or removes the one with its id."""
    whole = as_object(update)
    if _OVERWRITE in whole or whole.get("type") == _OVERWRITE:
        messages.clear()
        update = whole.get(_OVERWRITE, whole.get("value"))
    # A tuple of a role and a text is stored as a list.
    is_many = type(update) is list and not _is_pair(update)
    for given in as_list(update if is_many or update is None else [update]):
        message: Any = {"role": "user", "content": given} if type(given) is str else given
        if _is_pair(given):
            message = {"role": given[0], "content": given[1]}
        fields = _fields_of(message)
        key = as_text(fields.get("id")) or object()
        if fields.get("type") != "remove":
            messages[key] = message
        elif key == _REMOVE_ALL:
            messages.clear()
        else:
            messages.pop(key, None)


def _is_pair(value: Any) -> bool:
    pair = as_list(value)
    return len(pair) == 2 and pair[0] in ("user", "human", "assistant", "ai", "system")


def _decoded(kind: Any, stored: Any) -> Any:
    if kind == "null":
        return None
    if kind == "pickle":
        raise InvalidInput("its checkpoint is a pickle, which could run code and is never loaded")
    if kind not in ("msgpack", "json"):
        raise InvalidInput(f"its checkpoint is stored as {str(kind)[:40]!r}, not msgpack or JSON")
    try:
        return json.decode(stored) if kind == "json" else _unpacked(stored)
    except (ValueError, TypeError, RecursionError) as error:
        raise InvalidInput(f"its checkpoint is damaged: {error}") from None


def _extension(code: int, data: memoryview) -> Any:
    value = _unpacked(data)
    if code == _DELTA_SNAPSHOT:
        return value
    if code > _LAST_OBJECT or len(as_list(value)) < 3:
        return {"type": f"extension {code}", "value": value}
    is_overwrite = value[1] == "Overwrite"
    return {_OVERWRITE: as_object(value[2]).get("value")} if is_overwrite else value[2]


def _unpacked(data: Any) -> Any:
    return msgpack.decode(data, ext_hook=_extension)
