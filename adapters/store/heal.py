"""Repairs read models from a replay, while others write. The log is only read."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

from pydantic import ValidationError

from ...domain.chat import RULES_VERSION, Chat
from ...domain.errors import NewerFormat, StoreError, Unavailable, UnknownChat, UnreadableLog
from ...domain.lease import FREE
from ...domain.limits import MIB
from ...projections.model import ReadModel
from ...projections.replay import Replay
from ...projections.standing import counts_of
from ..telemetry import logger
from .application import ChatApplication
from .damage import unreadable
from .database import Conflict, Rows, marks
from .differences import A_ROW, Difference, StoredRows, compare, is_endless
from .heal_feed import heal_feed, with_damaged_feed
from .imports import heal_digests, stored_digests
from .recorder import is_small
from .repository import refold
from .rows import (
    ATTEMPT_COLUMNS,
    CHAT_COLUMNS,
    STEP_COLUMNS,
    ChatRow,
    counts_in,
    from_column,
    to_column,
)
from .writer import Writer

_but_the_first = itemgetter(slice(1, None))
_CHATS_AT_ONCE = 100
_BYTES_AT_ONCE = 64 * MIB
# A chat that has not been written since format 1 has no size yet.
_SIZES = (
    "SELECT chat_id, coalesce(nullif(size, 0), length(fold) + (SELECT "
    "coalesce(sum(length(statement)), 0) FROM tutorlog_attempts a WHERE a.chat_id = c.chat_id)) "
    "FROM tutorlog_chats c"
)
_READ_MODEL_TABLES = (
    "tutorlog_chats",
    "tutorlog_attempts",
    "tutorlog_attempt_skills",
    "tutorlog_steps",
    "tutorlog_imports",
)


class HealedChat(ReadModel):
    chat_id: str
    differences: list[Difference] = []
    # Why it could not be replayed.
    error: str | None = None


class HealReport(ReadModel):
    """`chats` holds only those that differed or could not be replayed."""

    checked: int
    dry_run: bool
    chats: list[HealedChat]


class Healer:
    def __init__(self, app: ChatApplication, writer: Writer) -> None:
        self._app = app
        self._query = app.database.query
        self._writer = writer

    def heal(
        self, chat_ids: list[str] | None, *, dry_run: bool, progress: Callable[[int, int], None]
    ) -> HealReport:
        if chat_ids is None:
            ((total,),) = self._query("SELECT count(*) FROM tutorlog_chats")
            batches = self._all_chats()
        else:
            total, batches = len(chat_ids), ([to_column(chat_id)] for chat_id in chat_ids)
        checked = 0
        unsound: list[HealedChat] = []
        for keys in batches:
            stored = self._stored_rows(keys)
            unfed = with_damaged_feed(self._query, keys)
            digests = stored_digests(self._app.database, keys)
            logs = self._small_logs(keys, stored)
            for key in keys:
                chat_id = from_column(key)
                try:
                    replay = self._app.chats.replay(chat_id, log=logs.pop(key, None))
                    differences = self._heal_chat(replay, stored[key], dry_run=dry_run)
                    differences += heal_digests(
                        self._app.database, key, replay.digests, digests[key], dry_run=dry_run
                    )
                    # Without the chat's row, its feed could not be checked before.
                    if key in unfed or not stored[key].chat:
                        differences += heal_feed(self._app.database, key, dry_run=dry_run)
                    if differences:
                        unsound.append(HealedChat(chat_id=chat_id, differences=differences))
                except Unavailable:
                    raise
                except (UnreadableLog, UnknownChat, NewerFormat) as error:
                    unsound.append(HealedChat(chat_id=chat_id, error=str(error)))
                except (StoreError, ValidationError):
                    # Their messages can quote the damaged text.
                    cause = str(unreadable(chat_id, "a stored value is damaged"))
                    unsound.append(HealedChat(chat_id=chat_id, error=cause))
                checked += 1
                progress(checked, max(checked, total))
        return HealReport(checked=checked, dry_run=dry_run, chats=unsound)

    def refold_older_rows(self) -> None:
        """Lists and SQL readers touch no chat, so nothing else would bring these up to date."""
        # Spelled as in the index `tutorlog_chats_under_older_rules`.
        older = f"rules < {RULES_VERSION}"
        sql = f"SELECT chat_id FROM tutorlog_chats WHERE {older} AND chat_id > ? ORDER BY chat_id"
        key = ""
        while rows := self._query(f"{sql} LIMIT {_CHATS_AT_ONCE}", [key]):
            for (key,) in rows:
                try:
                    self._writer.transact(from_column(key), lambda chat: None, must_exist=False)
                except Unavailable:
                    raise
                except (StoreError, ValidationError):
                    # One damaged chat must not keep the database shut.
                    logger().error("chat_cannot_be_refolded", chat_id=key)

    def _small_logs(self, keys: list[str], stored: dict[str, StoredRows]) -> dict[str, Rows]:
        small = [key for key in keys if (row := stored[key].chat) and is_small(row.size)]
        try:
            return self._app.chat_recorder.logs_of(small) if small else {}
        except Unavailable:
            raise
        except StoreError:
            # Read one at a time, a damaged log is reported and the others are healed.
            return {}

    def _heal_chat(self, replay: Replay, stored: StoredRows, *, dry_run: bool) -> list[Difference]:
        chat_id = replay.chat.id
        findings = counts_of(replay.findings())
        if (
            stored.chat
            and counts_in(stored.chat.finding_counts) == findings
            and not compare(stored, replay, findings)
        ):
            return []
        if not replay.chat.version:
            return self._drop_rows_without_a_log(chat_id, dry_run=dry_run)

        # The rows were read before the log, so a writer may explain the difference. Look again.
        def confirm(chat: Chat) -> list[Difference]:
            key = to_column(chat_id)
            rows = self._stored_rows([key])[key]
            replay.extend(self._app.chat_events.get(chat_id, gt=replay.chat.version))
            again = self._app.chats.load(chat_id, folded=False).stored
            if replay.chat.version != chat.stored.head or again.revision != chat.stored.revision:
                raise Conflict
            counts = counts_of(replay.findings())
            differences = compare(rows, replay, counts)
            if not dry_run and (differences or counts_in(chat.stored.finding_counts) != counts):
                refold(chat, replay)
                if is_endless(chat.lease.turn_id, chat.lease.expires_at):
                    chat.lease = FREE
            return differences

        return self._writer.transact(chat_id, confirm, folded=False)

    def _drop_rows_without_a_log(self, chat_id: str, *, dry_run: bool) -> list[Difference]:
        key = to_column(chat_id)
        orphaned = "chat_id = ? AND NOT EXISTS (SELECT 1 FROM tutorlog_events WHERE chat_id = ?)"
        tables = [
            table
            for table in _READ_MODEL_TABLES
            if self._query(f"SELECT 1 FROM {table} WHERE {orphaned} LIMIT 1", (key, key))
        ]
        if not tables:
            raise UnknownChat(f"no chat has the id {chat_id!r}")
        if not dry_run:
            with self._app.database.exclusively() as execute:
                for table in tables:
                    execute(f"DELETE FROM {table} WHERE {orphaned}", (key, key))
        return [Difference(where=table, stored=A_ROW, replayed=None) for table in tables]

    def _all_chats(self) -> Iterator[list[str]]:
        """From every table, because a row can be missing from any of them."""
        last = ""
        while True:
            sql = f"{_SIZES} WHERE chat_id > ? ORDER BY chat_id"
            sizes: dict[str, int] = dict(self._query(f"{sql} LIMIT {_CHATS_AT_ONCE}", [last]))
            # With both ends given, PostgreSQL uses its indexes even before it has statistics.
            ends = [last, max(sizes)] if sizes else [last]
            within = "chat_id > ? AND chat_id <= ?" if sizes else "chat_id > ?"
            keys = {
                key
                for table in ("tutorlog_events", *_READ_MODEL_TABLES)
                for (key,) in self._query(
                    f"SELECT DISTINCT chat_id FROM {table} WHERE {within}", ends
                )
            }
            yield from _batches(sorted(keys), sizes)
            if not sizes:
                return
            last = ends[-1]

    def _stored_rows(self, keys: list[str]) -> defaultdict[str, StoredRows]:
        def select(table: str, *columns: str) -> list[tuple[Any, ...]]:
            sql = f"SELECT {', '.join(columns)} FROM {table} WHERE chat_id IN ({marks(len(keys))})"
            return self._query(sql, keys)

        stored = defaultdict[str, StoredRows](StoredRows)
        for row in select("tutorlog_chats", *CHAT_COLUMNS):
            stored[row[0]].chat = ChatRow(*row)
        for row in select("tutorlog_attempts", *ATTEMPT_COLUMNS):
            stored[row[0]].attempts.append(row)
        for row in select("tutorlog_attempt_skills", "chat_id", "position", "skill"):
            stored[row[0]].skills.add(row)
        for key, rows in groupby(select("tutorlog_steps", "chat_id", *STEP_COLUMNS), itemgetter(0)):
            stored[key].steps += map(_but_the_first, rows)
        return stored


def _batches(keys: list[str], sizes: dict[str, int]) -> Iterator[list[str]]:
    """A batch's rows are in memory together, so it is bounded by bytes as well as count."""
    batch: list[str] = []
    room = _BYTES_AT_ONCE
    for key in keys:
        size = sizes.get(key, 0)
        if batch and (size > room or len(batch) == _CHATS_AT_ONCE):
            yield batch
            batch, room = [], _BYTES_AT_ONCE
        batch.append(key)
        room -= size
    if batch:
        yield batch
