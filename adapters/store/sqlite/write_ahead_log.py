"""Checkpoints that are safe from SQLite's WAL-reset bug (https://sqlite.org/wal.html#walresetbug).

Up to 3.51.2, a commit that rewinds the log just as a checkpoint starts can corrupt the database.
SQLite's automatic checkpoints take no write lock, and the stricter kinds go on without it when it
is busy. So one connection holds that lock while another checkpoints, and nobody can commit.
"""

import os
import sqlite3
import time
from contextlib import suppress
from pathlib import Path

from ....domain.errors import StoreError
from ..database import Execute

# About SQLite's own thousand pages. A rewound log is cut to this, so its size says when one is due.
_LONG = 4 * 2**20
_CUT_WHEN_REWOUND = f"PRAGMA journal_size_limit = {_LONG}"
CONNECTION_SETTINGS = f"PRAGMA wal_autocheckpoint = 0; {_CUT_WHEN_REWOUND}"

_SECONDS_BETWEEN_LOOKS = 0.005
_HEADER_BYTES = 32
_FRAME_HEADER_BYTES = 24


class WriteAheadLog:
    def __init__(self, database: Path, query: Execute) -> None:
        self._path = f"{database}-wal"
        # On another connection than the writer's.
        self._query = query
        self._next_look = 0.0

    def checkpoint(self) -> bool:
        """Only under the write lock. True if the database file now holds every commit."""
        ((is_busy, frames, copied),) = self._query("PRAGMA wal_checkpoint(PASSIVE)")
        return not is_busy and frames == copied

    def checkpoint_if_long(self, writer: sqlite3.Connection) -> None:
        """After a commit, which stands whatever happens here. The next one tries again."""
        if (now := time.monotonic()) < self._next_look:
            return
        self._next_look = now + _SECONDS_BETWEEN_LOOKS
        with suppress(OSError, sqlite3.Error, StoreError):
            if self._size() > _LONG:
                self._next_look = 0.0
                ((patience,),) = writer.execute("PRAGMA busy_timeout").fetchall()
                # A writer that got in first will checkpoint after its own commit.
                writer.execute("PRAGMA busy_timeout = 0")
                try:
                    writer.execute("BEGIN IMMEDIATE")
                    with writer:
                        self.checkpoint()
                finally:
                    writer.execute(f"PRAGMA busy_timeout = {patience}")

    def empty(self, writer: sqlite3.Connection) -> bool:
        """Ends the writer's transaction. False if a reader or another writer got in the way."""
        if not self.checkpoint():
            return False
        writer.commit()
        # The first commit after a whole checkpoint rewinds the log, and cuts it to the limit.
        writer.execute("PRAGMA journal_size_limit = 0")
        try:
            write_nothing(writer)
        finally:
            writer.execute(_CUT_WHEN_REWOUND)
        ((page_size,),) = self._query("PRAGMA page_size")
        one_page = _HEADER_BYTES + _FRAME_HEADER_BYTES + page_size
        return self._size() <= one_page

    def _size(self) -> int:
        # After a `stat`, Linux stores the next write's time exactly, which slows its sync.
        # SQLite keeps no lock on this file, so closing it drops none.
        try:
            descriptor = os.open(self._path, os.O_RDONLY)
        except FileNotFoundError:
            return 0
        try:
            return os.lseek(descriptor, 0, os.SEEK_END)
        finally:
            os.close(descriptor)


def write_nothing(writer: sqlite3.Connection) -> None:
    """Writes the file's first page as it is."""
    ((version,),) = writer.execute("PRAGMA user_version").fetchall()
    writer.execute(f"PRAGMA user_version = {version}")
