"""Removes what SQLite's files still hold of erased rows, while others write."""

import os
import sqlite3
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

from ....domain.errors import Unavailable
from ...forks import no_fork
from ...telemetry import logger
from ..database import Execute
from . import gaps
from .waiting import retry
from .write_ahead_log import WriteAheadLog, write_nothing

NOTE_ERASURE = "UPDATE tutorlog_meta SET erasures = erasures + 1"

# For readers to leave.
_ERASURE_WAITS_SECONDS = 0.25
_SWEEP_WAITS_SECONDS = 5.0
_PAGES_AT_ONCE = 2000


class Sweeper:
    def __init__(
        self,
        path: Path,
        log: WriteAheadLog,
        query: Execute,
        transaction: Callable[..., AbstractContextManager[sqlite3.Connection]],
        timeout: float,
    ) -> None:
        self._path = path
        self._log = log
        self._query = query
        self._transaction = transaction
        self._patience = min(timeout, _SWEEP_WAITS_SECONDS)

    def after_erasure(self) -> None:
        """The write-ahead log still holds the old pages."""
        with self._transaction() as connection:
            connection.execute(NOTE_ERASURE)
        try:
            retry(self._empty_log, _ERASURE_WAITS_SECONDS)
        except Unavailable:
            logger().warning("write_ahead_log_not_emptied")

    def sweep(self) -> None:
        ((erasures, swept),) = self._query("SELECT erasures, swept FROM tutorlog_meta")
        if swept == erasures:
            return
        retry(self._empty_log, self._patience)
        has_pointer_maps = self._pragma("auto_vacuum")
        if has_pointer_maps or self._pragma("page_count") >= gaps.MAX_PAGES or os.name != "posix":
            # Its pages cannot be told apart, or not be reached while SQLite has them open.
            self._query("VACUUM")
        else:
            # Twice, because a writer can swap a page that is yet to come with one that is done.
            self._zero_all_gaps()
            self._zero_all_gaps()
        retry(self._empty_log, self._patience)
        with self._transaction() as connection:
            connection.execute("UPDATE tutorlog_meta SET swept = max(swept, ?)", [erasures])

    def _empty_log(self) -> None:
        with self._transaction() as connection:
            if not self._log.empty(connection):
                raise self._held_by_a_reader()

    def _zero_all_gaps(self) -> None:
        page_size = self._pragma("page_size")
        try:
            with no_fork():
                descriptor = gaps.descriptor_of(self._path)
            for first in range(0, self._pragma("page_count"), _PAGES_AT_ONCE):
                pages = range(first, first + _PAGES_AT_ONCE)
                if any(gaps.used_gaps(descriptor, page_size, pages)):
                    began = time.monotonic()
                    retry(partial(self._zero_gaps, descriptor, page_size, pages), self._patience)
                    os.fsync(descriptor)
                    # Other processes' writers poll for the lock, so leave them half the time.
                    time.sleep(min(time.monotonic() - began, 0.1))
        except OSError as error:
            raise Unavailable(f"{self._path}: cannot sweep the file: {error.strerror}") from None

    def _zero_gaps(self, descriptor: int, page_size: int, pages: range) -> None:
        with self._transaction(uncached=True) as connection:
            # Under the write lock and after a whole checkpoint, nobody else writes the file.
            if not self._log.checkpoint():
                raise self._held_by_a_reader()
            gaps.zero_gaps(descriptor, page_size, pages)
            # A cached page would be written back as it was. Another's commit drops a cache.
            write_nothing(connection)

    def _pragma(self, name: str) -> int:
        return self._query(f"PRAGMA {name}")[0][0]

    def _held_by_a_reader(self) -> Unavailable:
        return Unavailable(
            f"{self._path}: a reader's open transaction keeps erased text in the file; "
            "the next `erase` command or `maintain()` removes it"
        )
