"""SQLite's own part of the schema: its types, and the guards on the log."""

import sqlite3
from collections.abc import Generator

from ..schema import TABLES

# INSERT OR REPLACE deletes without firing the delete trigger, so inserts are guarded too.
_GUARDS = """
CREATE TRIGGER tutorlog_events_never_change BEFORE UPDATE ON tutorlog_events
BEGIN SELECT RAISE(ABORT, 'tutorlog events cannot be updated'); END;

CREATE TRIGGER tutorlog_events_are_never_replaced BEFORE INSERT ON tutorlog_events
WHEN EXISTS (SELECT 1 FROM tutorlog_events WHERE chat_id = NEW.chat_id AND version = NEW.version)
BEGIN SELECT RAISE(ABORT, 'tutorlog events cannot be replaced'); END;

CREATE TRIGGER tutorlog_events_go_only_by_erasure BEFORE DELETE ON tutorlog_events
WHEN OLD.type = 'ChatErased' OR 'ChatErased' <> (
    SELECT type FROM tutorlog_events WHERE chat_id = OLD.chat_id ORDER BY version DESC LIMIT 1)
BEGIN SELECT RAISE(ABORT, 'tutorlog events can be deleted only by erasure'); END;
"""
_TYPES = {"key": "TEXT", "flag": "INTEGER", "long": "INTEGER", "real": "REAL"}
STEPS = {1: TABLES.format(**_TYPES, wide=" STRICT", narrow=" STRICT, WITHOUT ROWID") + _GUARDS}


def statements_in(script: str) -> Generator[str]:
    """`executescript` would commit first, and so give up the lock."""
    statement = ""
    for line in script.splitlines(keepends=True):
        statement += line
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
