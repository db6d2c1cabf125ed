"""One order over all chats' events, given to them after they have committed.

A number drawn at insert would let a reader pass an event that commits late, and a lock around
every insert would cap throughput. So writers do nothing for the feed. A reader takes a lock of
its own and numbers whatever has committed. `tutorlog_feed` keeps the numbers, a row for each run
of one chat's events. A chat's `published` column only says where to look for more.
"""

import sys
import time
from itertools import chain

from eventsourcing.persistence import Notification

from ...domain.errors import Refused
from ...domain.limits import MAX_PAGE_BYTES
from .database import Database, Execute, marks, value_rows
from .rows import from_column
from .tenants import within

# An event, and its chat's tenant.
_Item = tuple[Notification, str | None]
_CHATS_AT_ONCE = 200
_UNPUBLISHED = "SELECT chat_id, version FROM tutorlog_chats WHERE published <> version"


class Feed:
    def __init__(self, database: Database) -> None:
        self._database = database

    def read(self, after: int, limit: int) -> list[Notification]:
        return [notification for notification, _ in self.read_within(None, after, limit)]

    def read_within(self, tenant: str | None, after: int, limit: int) -> list[_Item]:
        """Up to `limit` events and a page of bytes. None means that the reader has caught up."""
        found: list[_Item] = []
        has_published = False
        room = MAX_PAGE_BYTES
        while len(found) < limit and room > 0:
            batch, reached = self._read_numbered(tenant, after, limit - len(found), room)
            found += batch
            room -= sum([len(notification.state) for notification, _ in batch])
            if reached > after:
                after = reached
            elif has_published:
                if not found:
                    self._require_issued(after, tenant)
                break
            else:
                self.publish()
                has_published = True
        return found

    def head(self) -> int:
        """The position of the newest committed event."""
        self.publish()
        return last_position(self._database.query)

    def publish(self, most_batches: int = sys.maxsize) -> bool:
        """Number all that had committed when this call began. False if the batches ran out."""
        last_chat = ""
        for _ in range(most_batches):
            waiting = self._database.query(
                f"{_UNPUBLISHED} AND chat_id > ? ORDER BY chat_id LIMIT {_CHATS_AT_ONCE}",
                [last_chat],
            )
            began = time.monotonic()
            if waiting:
                with self._database.exclusively() as execute:
                    self._number(execute, [chat_id for chat_id, _ in waiting])
            if len(waiting) < _CHATS_AT_ONCE:
                return True
            last_chat = waiting[-1][0]
            self._database.give_way(began)
        return False

    def _require_issued(self, position: int, tenant: str | None) -> None:
        # After a restore such positions are given out again, to events that the reader would miss.
        if position > (last := last_position(self._database.query)):
            end = f" at {last}," if tenant is None else ""
            raise Refused(
                f"the feed ends{end} before position {position}: "
                "if the database was restored, rewind this consumer"
            )

    def _number(self, execute: Execute, chat_ids: list[str]) -> None:
        # From the log and the feed themselves, so that a damaged row cannot skip or repeat.
        chats = execute(
            "SELECT chat_id, (SELECT max(version) FROM tutorlog_events AS e "
            "WHERE e.chat_id = c.chat_id), tenant FROM tutorlog_chats AS c "
            f"WHERE chat_id IN ({marks(len(chat_ids))})",
            chat_ids,
        )
        heads = {chat_id: head for chat_id, head, _ in chats}
        tenants = {chat_id: tenant for chat_id, _, tenant in chats}
        numbered = execute(
            "SELECT column1, (SELECT coalesce(max(last_version), 0) FROM tutorlog_feed "
            f"WHERE chat_id = column1) FROM ({value_rows(len(chat_ids), 1)}) AS wanted",
            chat_ids,
        )
        position = last_position(execute)
        runs: list[tuple[int, str, int, int, str | None]] = []
        for chat_id, done in numbered:
            if (head := heads.get(chat_id) or 0) > done:
                position += head - done
                runs.append((position, chat_id, done + 1, head, tenants[chat_id]))
        if runs:
            execute(f"INSERT INTO tutorlog_feed {value_rows(len(runs), 5)}", list(chain(*runs)))
        self._database.mark_published(execute, {chat: head or 0 for chat, head in heads.items()})

    def _read_numbered(
        self, tenant: str | None, after: int, limit: int, room: int
    ) -> tuple[list[_Item], int]:
        """The events at the next `limit` positions, up to `room` bytes, and the last one read."""
        conditions, values = within(tenant, None)
        runs = self._database.query(
            "SELECT last_position, chat_id, first_version, last_version, tenant FROM tutorlog_feed "
            f"WHERE {' AND '.join([*conditions, 'last_position > ?'])} "
            f"ORDER BY last_position LIMIT {min(limit, _CHATS_AT_ONCE)}",
            [*values, after],
        )
        if not runs:
            return [], after
        reached = after
        # Chat, first version, last version, and what turns a version into a position.
        wanted: list[tuple[str, int, int, int]] = []
        for end, chat_id, first, last, _ in runs:
            if limit > 0:
                offset = end - last
                lowest = max(first, after + 1 - offset)
                highest = min(last, lowest + limit - 1)
                wanted.append((chat_id, lowest, highest, offset))
                limit -= max(highest - lowest + 1, 0)
                reached = highest + offset
        # CROSS JOIN makes SQLite walk the runs in turn. To sort, it would read every event first.
        rows, is_full = self._database.query_page(
            "SELECT chat_id, version, type, version + CAST(column4 AS BIGINT) AS position, data "
            f"FROM ({value_rows(len(wanted), 4)}) AS wanted CROSS JOIN tutorlog_events "
            "WHERE chat_id = column1 AND version BETWEEN column2 AND column3",
            list(chain(*wanted)),
            order="position",
            texts=["data"],
            most_bytes=room,
        )
        tenants = {run[1]: run[4] and from_column(run[4]) for run in runs}
        items = [
            (
                Notification(from_column(chat_id), version, topic, data.encode(), position),
                tenants[chat_id],
            )
            for chat_id, version, topic, position, data in rows
        ]
        return items, items[-1][0].id if is_full else reached


def last_position(execute: Execute) -> int:
    return execute("SELECT coalesce(max(last_position), 0) FROM tutorlog_feed")[0][0]
