"""SQLite's WAL-reset bug needs a commit during a checkpoint, so there must be none."""

import sqlite3
from contextlib import closing
from pathlib import Path

from support.chats import text
from tutorlog import TutorLog

MIB = 2**20


def test_nobody_can_commit_during_a_checkpoint(sqlite_db, monkeypatch):
    connect, rivals = sqlite3.connect, []

    def try_to_write(statement):
        if "wal_checkpoint" in statement:
            with closing(connect(sqlite_db, timeout=0)) as rival:
                try:
                    rival.execute("BEGIN IMMEDIATE")
                    rivals.append("got in")
                except sqlite3.OperationalError as error:
                    rivals.append(str(error))

    def watched(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(try_to_write)
        return connection

    monkeypatch.setattr(sqlite3, "connect", watched)
    with TutorLog(sqlite_db) as log:
        assert log._app.database.query("PRAGMA wal_autocheckpoint") == [(0,)]
        chat = log.start_chat().id
        for _ in range(30):
            log.send(chat, text("x" * (MIB // 2)))
            assert Path(f"{sqlite_db}-wal").stat().st_size < 5 * MIB
        assert 3 <= len(rivals) <= 5
        log.erase(chat)
        log.maintain()
    assert set(rivals) == {"database is locked"}


def test_the_log_shrinks_once_a_long_reader_has_left(sqlite_db, sqlite_log):
    chat, file = sqlite_log.start_chat().id, Path(f"{sqlite_db}-wal")
    with closing(sqlite3.connect(sqlite_db)) as reader:
        reader.execute("BEGIN").execute("SELECT count(*) FROM tutorlog_chats").fetchall()
        for _ in range(16):
            sqlite_log.send(chat, text("x" * (MIB // 2)))
        assert file.stat().st_size > 8 * MIB
    for _ in range(2):
        sqlite_log.send(chat, text("Hi."))
    assert file.stat().st_size <= 4 * MIB
