"""eventsourcing's recorder and subscription, over our tables."""

import threading
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any
from uuid import UUID

from eventsourcing.persistence import ApplicationRecorder, Notification, StoredEvent, Subscription

from ...domain.errors import Unavailable
from ...domain.limits import MAX_PAGE_BYTES
from ..telemetry import logger
from .database import Database, Rows, marks
from .feed import Feed
from .rows import to_column

_POLL_SECONDS = 0.1
_RETRY_SECONDS = 1.0
_BATCH = 500
_PAGES_READ_AT_ONCE = 4


class ChatRecorder(ApplicationRecorder):
    def __init__(self, database: Database) -> None:
        self.database = database
        self.feed = Feed(database)

    def insert_events(self, stored_events: Sequence[StoredEvent], **kwargs: Any) -> None:
        """Commits one chat's events with the read-model rows in `change`."""
        self.database.write(stored_events, kwargs["change"])

    def select_events(
        self,
        originator_id: UUID | str,
        *,
        gt: int | None = None,
        lte: int | None = None,
        desc: bool = False,
        limit: int | None = None,
    ) -> list[StoredEvent]:
        rows = self.select_rows(str(originator_id), gt=gt, lte=lte, desc=desc, limit=limit)
        return [StoredEvent(originator_id, v, topic, data.encode()) for v, topic, data in rows]

    def select_rows(
        self, chat_id: str, *, gt: int | None, lte: int | None, desc: bool, limit: int | None
    ) -> Rows:
        """Version, type and data of each event."""
        return self.database.query(*_selection(chat_id, gt, lte, desc=desc, limit=limit))

    def whole(self, chat_id: str, size: int) -> Iterator[Rows]:
        """In batches, unless the chat's `size` is known to be small. Measuring rows takes time."""
        if not is_small(size):
            yield from (rows for rows, _ in self.batches(chat_id))
        elif rows := self.select_rows(chat_id, gt=None, lte=None, desc=False, limit=None):
            yield rows

    def logs_of(self, keys: list[str]) -> dict[str, Rows]:
        """The same rows for several small chats, in one query, by `chat_id` column."""
        rows = self.database.query(
            f"SELECT version, type, {self.database.undecoded.format('data')}, chat_id "
            f"FROM tutorlog_events WHERE chat_id IN ({marks(len(keys))}) ORDER BY chat_id, version",
            keys,
        )
        return {key: list(log) for key, log in groupby(rows, itemgetter(3))}

    def batches(
        self,
        chat_id: str,
        *,
        gt: int | None = None,
        lte: int | None = None,
        desc: bool = False,
        first: int | None = None,
        data: str = "data",
    ) -> Iterator[tuple[Rows, bool]]:
        """The same rows, a page of bytes at a time, each with whether it filled its page.

        A reader that may stop early says how many it wants `first`. Later batches grow, so that
        neither the rows read in vain nor the number of queries outrun the rows that it needs.
        `data` is the SQL for that column.
        """
        limit = first
        while True:
            rows, is_full = self.database.query_page(
                *_selection(chat_id, gt, lte, desc=desc, limit=limit, data=data),
                order="version DESC" if desc else "version",
                texts=["data"],
                most_bytes=MAX_PAGE_BYTES,
            )
            if rows:
                yield rows, is_full
            if not is_full and len(rows) != limit:
                return
            gt, lte = (gt, rows[-1][0] - 1) if desc else (rows[-1][0], lte)
            limit = limit and 2 * len(rows)

    def select_notifications(
        self,
        start: int | None,
        limit: int,
        stop: int | None = None,
        topics: Sequence[str] = (),
        *,
        inclusive_of_start: bool = True,
    ) -> list[Notification]:
        after = 0 if start is None else max(start - inclusive_of_start, 0)
        found: list[Notification] = []
        while len(found) < limit and (stop is None or after < stop):
            batch = self.feed.read(after, limit)
            found += [n for n in batch if _is_wanted(n, topics) and (stop is None or n.id <= stop)]
            if not batch:
                break
            after = batch[-1].id
        return found[:limit]

    def max_notification_id(self) -> int | None:
        return self.feed.head() or None

    def subscribe(self, gt: int | None = None, topics: Sequence[str] = ()) -> "PollingSubscription":
        return PollingSubscription(self, gt, topics)


class PollingSubscription(Subscription[ApplicationRecorder]):
    """Polls, because SQLite has no notifications and PgBouncer passes none on."""

    def __init__(self, recorder: ChatRecorder, gt: int | None, topics: Sequence[str]) -> None:
        super().__init__(recorder, gt, topics)
        self._feed = recorder.feed
        self._after = gt or 0
        self._waiting: deque[Notification] = deque()
        self._stopped = threading.Event()

    def stop(self) -> None:
        super().stop()
        self._stopped.set()

    def __next__(self) -> Notification:
        while not self._stopped.is_set():
            if self._waiting:
                return self._waiting.popleft()
            try:
                batch = self._feed.read(self._after, _BATCH)
            except Unavailable as error:
                logger().warning("feed_unavailable", cause=str(error))
                self._stopped.wait(_RETRY_SECONDS)
                continue
            if batch:
                self._after = batch[-1].id
                self._waiting += [n for n in batch if _is_wanted(n, self._topics)]
            else:
                self._stopped.wait(_POLL_SECONDS)
        raise StopIteration


def is_small(size: int) -> bool:
    """Whether a chat of this size can be read at once. Zero is a size that is not known."""
    return 0 < size <= _PAGES_READ_AT_ONCE * MAX_PAGE_BYTES


def _selection(
    chat_id: str,
    gt: int | None,
    lte: int | None,
    *,
    desc: bool,
    limit: int | None,
    data: str = "data",
) -> tuple[str, list[Any]]:
    sql = f"SELECT version, type, {data} FROM tutorlog_events WHERE chat_id = ? AND version > ?"
    values = [to_column(chat_id), gt or 0]
    if lte is not None:
        sql += " AND version <= ?"
        values.append(lte)
    sql += " ORDER BY version DESC" if desc else " ORDER BY version"
    if limit is not None:
        sql += " LIMIT ?"
        values.append(limit)
    return sql, values


def _is_wanted(notification: Notification, topics: Sequence[str]) -> bool:
    """A topic is an event's name, bare or behind the module path that `get_topic` gives."""
    return not topics or any(topic.rpartition(":")[2] == notification.topic for topic in topics)
