"""Picks the database that a target names."""

import re
from pathlib import Path

from ...domain.errors import StoreError
from .database import Database
from .sqlite.database import SQLite

_SCHEME = re.compile(r"([A-Za-z][\w+]+)://")


def is_postgres(target: str) -> bool:
    return target.startswith(("postgresql://", "postgres://"))


def connect(target: str, *, create: bool, timeout: float) -> Database:
    if is_postgres(target):
        # Imported late, because psycopg would slow the start of every SQLite command.
        from .postgres.database import Postgres

        return Postgres(target, create=create, timeout=timeout)
    if scheme := _SCHEME.match(target):
        raise StoreError(f"{scheme[0]} is not supported: give a SQLite path or a postgresql:// URL")
    if target in ("", ":memory:"):
        raise StoreError(f"{target!r} is no path: a log is durable, so give it a file")
    return SQLite(Path(target).expanduser(), create=create, timeout=timeout)
