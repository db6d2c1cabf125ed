"""A connection that runs the store's SQL, and keeps a cursor for each recent statement.

A cursor that repeats its statement keeps its adapters, which saves a third of a short query.
"""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

import psycopg

from ..database import Row, Rows

_MOST_CURSORS = 32
# A cursor holds its last values.
_MOST_BYTES_HELD = 64 * 1024


class Connection(psycopg.Connection[Row]):
    @cached_property
    def _kept(self) -> dict[bytes, psycopg.Cursor[Row]]:
        """Least recently used first."""
        return {}

    def rows_of(self, sql: str, values: Sequence[Any] = ()) -> Rows:
        query, kept = _numbered(sql), self._kept
        cursor = kept.pop(query, None) or self.cursor()
        # Numbers are quicker in binary. A script of several statements cannot ask for that.
        cursor.execute(query, values or None, binary=bool(values))
        rows = [] if cursor.rownumber is None else cursor.fetchall()
        if cursor.pgresult and sum([len(v) for v in values if type(v) is bytes]) < _MOST_BYTES_HELD:
            cursor.pgresult.clear()
            kept[query] = cursor
            if len(kept) > _MOST_CURSORS:
                del kept[next(iter(kept))]
        return rows


@lru_cache(maxsize=256)
def _numbered(sql: str) -> bytes:
    first, *rest = sql.split("?")
    return (first + "".join(f"${number}{part}" for number, part in enumerate(rest, 1))).encode()
