"""Picks the database that a target names."""

import os
import re
from collections.abc import Generator
from contextlib import closing, contextmanager
from pathlib import Path

from ...domain.errors import StoreError
from .database import Database
from .sqlite.database import SQLite
from .sqlite.staging import staged

_SCHEME = re.compile(r"([A-Za-z][\w+]+)://")


def is_postgres(target: str) -> bool:
    return target.startswith(("postgresql://", "postgres://"))


def connect(target: str, *, create: bool, timeout: float, migrate: bool = True) -> Database:
    if is_postgres(target):
        # Imported late, because psycopg would slow the start of every SQLite command.
        from .postgres.database import Postgres

        return Postgres(target, create=create, timeout=timeout, migrate=migrate)
    return SQLite(_path_of(target), create=create, timeout=timeout, migrate=migrate)


@contextmanager
def connect_to_load(target: str, *, timeout: float) -> Generator[Database]:
    """It makes no tables, and a new file appears only when the block has ended well."""
    if is_postgres(target) or os.path.lexists(path := _path_of(target)):
        with closing(connect(target, create=True, timeout=timeout, migrate=False)) as database:
            yield database
    else:
        with (
            staged(path) as built,
            closing(SQLite(built, create=True, timeout=timeout, migrate=False)) as database,
        ):
            database.name = str(path)
            yield database


def _path_of(target: str) -> Path:
    if scheme := _SCHEME.match(target):
        raise StoreError(f"{scheme[0]} is not supported: give a SQLite path or a postgresql:// URL")
    if target in ("", ":memory:"):
        raise StoreError(f"{target!r} is no path: a log is durable, so give it a file")
    return Path(target).expanduser()
