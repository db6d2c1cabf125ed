"""Sums of skills and steps, for everyone and for each tenant, kept by those who read them.

Writers do nothing for them. A reader counts again each chat that the feed names after the position
in `tutorlog_summed`. Every batch is one transaction, so a reader can stop anywhere.
"""

import time
from sys import maxsize

from msgspec import DecodeError

from ...domain.chat import RULES_VERSION
from ...domain.errors import StoreError
from ..telemetry import logger
from .database import Database, Execute, Rows
from .feed import Feed, last_position
from .rows import to_column
from .shares import Share, Topic, exchange, scope_of, shares_of

_CHATS_AT_ONCE = 200
_EVENTS_AT_ONCE = 20_000
_POSITIONS_AT_ONCE = 50_000
_DELETIONS_AT_ONCE = 2000
_FEWEST_BATCHES = 6
# Summing their rows takes about as long as one batch.
_EVENTS_WORTH_A_BATCH = 60_000
# The position while old sums are being deleted.
_DISCARDED = -1
# A damaged feed can end before the position, and would then give it out again.
_POSITION = (
    "SELECT position FROM tutorlog_summed "
    "WHERE basis = ? AND position <= (SELECT max(last_position) FROM tutorlog_feed)"
)


def read(
    database: Database, topic: Topic, tenant: str | None, periods: range = range(1)
) -> Rows | None:
    """Rows of name, detail, period, tier and five counts, with all that had committed.

    None if they are not soon up to date, as on a replica or after a large import.
    """
    scope = scope_of(topic, tenant and to_column(tenant))
    try:
        if (head := _catch_up(database, is_awaited=True)) is None:
            return None
        # With the position in one statement, since anyone may discard the sums at any time.
        rows = database.query(
            "SELECT name, detail, period, tier, n1, n2, n3, n4, n5 FROM tutorlog_summed "
            "LEFT JOIN tutorlog_sums ON scope = ? AND period >= ? AND period < ? "
            "WHERE basis = ? AND position >= ?",
            [scope, periods.start, periods.stop, _basis(), head],
        )
    except StoreError as error:
        logger().debug("sums_not_kept", cause=str(error))
        return None
    return [row for row in rows if row[2] is not None] if rows else None


def keep_up(database: Database) -> None:
    """Catch up, if anyone has ever read the sums."""
    if database.query("SELECT 1 FROM tutorlog_summed"):
        _catch_up(database)


def forget(database: Database, erased: list[str]) -> None:
    for chat_id in map(to_column, erased):
        with database.exclusively() as execute:
            _exchange(execute, [chat_id], {}, 0)


def heal(database: Database, chat_ids: list[str] | None) -> None:
    """Have these chats counted again, or all from nothing. The feed tells of no repair."""
    if chat_ids is None:
        with database.exclusively() as execute:
            execute("UPDATE tutorlog_summed SET position = ?", [_DISCARDED])
        keep_up(database)
    for chat_id in map(to_column, chat_ids or []):
        with database.exclusively() as execute:
            execute(
                "UPDATE tutorlog_summed SET position = newest - 1 FROM (SELECT max(last_position) "
                "AS newest FROM tutorlog_feed WHERE chat_id = ?) AS runs WHERE position >= newest",
                [chat_id],
            )
            _exchange(execute, [chat_id], {}, 0)


def recount(database: Database, chat_id: str) -> None:
    """After a commit that replaced the chat's rows with no event. That commit stands regardless."""
    try:
        if database.query("SELECT 1 FROM tutorlog_summed"):
            heal(database, [chat_id])
    except StoreError as error:
        logger().error("sums_not_recounted", chat_id=chat_id, cause=str(error))


def _basis() -> str:
    """Sums that were made on another basis are of no use."""
    from ..prices import list_version

    return f"rules {RULES_VERSION}, {list_version()}"


def _catch_up(database: Database, *, is_awaited: bool = False) -> int | None:
    """The position that the sums must have reached to be current, or None if it is not known.

    For a reader, it stops after about the time that summing every row takes.
    """
    basis = _basis()
    found = database.query(_POSITION, [basis])
    position, may_restart = found[0][0] if found else _DISCARDED, not found
    most = _FEWEST_BATCHES + abs(position) // _EVENTS_WORTH_A_BATCH if is_awaited else maxsize
    is_numbered, head = Feed(database).publish(most), last_position(database.query)
    for _ in range(most if is_numbered else 1):
        if not head or position >= head:
            break
        with database.exclusively() as execute:
            began = time.monotonic()
            if found := execute(_POSITION, [basis]):
                position = found[0][0]
            elif may_restart:
                execute("DELETE FROM tutorlog_summed")
                execute("INSERT INTO tutorlog_summed VALUES (?, ?)", [basis, _DISCARDED])
            else:
                # Two releases must not undo each other's work for ever.
                break
            may_restart = False
            if position < head:
                position = _discard(execute) if position < 0 else _count(execute, position, head)
        if position < head:
            database.give_way(began)
    return head if is_numbered else None


def _discard(execute: Execute) -> int:
    # Shares go last, since erasure finds a chat's sums by its share.
    for table, key in (("tutorlog_sums", "digest"), ("tutorlog_shares", "chat_id")):
        some = f"SELECT {key} FROM {table} ORDER BY {key} LIMIT {_DELETIONS_AT_ONCE}"
        if execute(f"DELETE FROM {table} WHERE {key} IN ({some}) RETURNING 1"):
            return _DISCARDED
    execute("UPDATE tutorlog_summed SET position = 0")
    return 0


def _count(execute: Execute, position: int, head: int) -> int:
    """The next batch of chats, passing over those that were counted after the event."""
    reached = min(head, position + _POSITIONS_AT_ONCE)
    runs = execute(
        "SELECT last_position, chat_id, "
        "(SELECT max(last_version) FROM tutorlog_feed WHERE chat_id = f.chat_id) "
        "FROM tutorlog_feed f WHERE last_position > ? AND last_position <= ? AND last_position > "
        "coalesce((SELECT position FROM tutorlog_shares WHERE chat_id = f.chat_id), 0) "
        f"ORDER BY last_position LIMIT {_CHATS_AT_ONCE}",
        [position, reached],
    )
    lengths: dict[str, int] = {}
    for count, (end, chat_id, length) in enumerate(runs, 1):
        lengths[chat_id] = length
        if count == _CHATS_AT_ONCE or sum(lengths.values()) >= _EVENTS_AT_ONCE:
            reached = end
            break
    execute("UPDATE tutorlog_summed SET position = ?", [reached])
    if chat_ids := list(lengths):
        _exchange(execute, chat_ids, shares_of(execute, chat_ids), last_position(execute))
    return reached


def _exchange(execute: Execute, chat_ids: list[str], new: dict[str, Share], position: int) -> None:
    try:
        exchange(execute, chat_ids, new, position)
    except DecodeError:
        # Nothing says what a damaged share added.
        for table in ("tutorlog_summed", "tutorlog_sums", "tutorlog_shares"):
            execute(f"DELETE FROM {table}")
