"""Moving a log, backing it up and restoring it."""

import multiprocessing
import os
import resource
import signal
import subprocess
import tracemalloc
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from support.chats import cli, text
from support.databases import sql
from support.needs import need
from support.postgres import bare_database, binary, citus_workers
from support.whole_log import KEYED_INPUT, contents, fill
from tutorlog import ErasedChat, StoreError, TutorLog
from tutorlog.adapters.cli import databases
from tutorlog.adapters.clock import now_ms
from tutorlog.adapters.store import copy
from tutorlog.adapters.store.connect import connect
from tutorlog.adapters.store.copy import copy_log
from tutorlog.adapters.store.idempotency import KEY_LIFETIME_MS
from tutorlog.adapters.store.schema import DATA_TABLES


@pytest.fixture(params=["sqlite", "postgres"])
def target(request, tmp_path, postgres_admin_url):
    if request.param == "sqlite":
        yield str(tmp_path / "target.db")
    else:
        with bare_database(postgres_admin_url) as url:
            yield url


def opened(db):
    return closing(connect(db, create=True, timeout=5))


def after_each_table(database, action):
    """Run `action` whenever a table of the database's snapshot has been read."""
    snapshot = database.snapshot

    @contextmanager
    def interrupted():
        def rows(query):
            yield from stream(query)
            action()

        with snapshot() as stream:
            yield rows

    database.snapshot = interrupted


def assert_same_log(original, restored):
    with TutorLog(original) as old, TutorLog(restored, create=False) as new:
        expected = contents(old)
        assert contents(new) == expected
        assert new.send(**KEYED_INPUT) == old.send(**KEYED_INPUT)
        with pytest.raises(ErasedChat):
            new.state("erased")
        new.send("lesson", text("On we go."))
        head = expected["feed"][-1]["position"]
        assert [(e.position, e.chat_id) for e in new.feed(head).items] == [(head + 1, "lesson")]
    with pytest.raises(Exception, match="only by erasure"):
        sql(restored, "DELETE FROM tutorlog_events")


def test_a_copy_is_the_same_log(log, db, target):
    fill(log)
    done = cli("copy", db, target)
    ((events,),) = sql(db, "SELECT count(*) FROM tutorlog_events")
    ((position,),) = sql(db, "SELECT max(last_position) FROM tutorlog_feed")
    assert done.stdout.startswith(f"Copied 4 chats and {events} events")
    assert done.stdout.endswith(f"up to position {position}.\n")
    assert_same_log(db, target)


def test_every_table_is_copied(sqlite_log, sqlite_db):
    tables = sql(sqlite_db, "SELECT name FROM sqlite_schema WHERE type = 'table'")
    assert {name for (name,) in tables} == {*DATA_TABLES, "tutorlog_meta"}


def test_expired_answers_stay_behind(sqlite_log, sqlite_db, target):
    fill(sqlite_log)
    with opened(sqlite_db) as old, opened(target) as new:
        copy_log(old, new, now_ms() + KEY_LIFETIME_MS)
    assert sql(target, "SELECT * FROM tutorlog_answers") == []


def test_a_target_that_holds_chats_is_left_alone(sqlite_log, sqlite_db, target):
    fill(sqlite_log)
    with TutorLog(target) as other:
        other.start_chat(id="theirs")
    done = cli("copy", sqlite_db, target)
    assert (done.returncode, "is not empty" in done.stderr) == (1, True)
    assert sql(target, "SELECT chat_id FROM tutorlog_chats") == [("theirs",)]


def test_a_missing_source_makes_no_file(tmp_path):
    done = cli("copy", tmp_path / "typo.db", tmp_path / "new.db")
    assert (done.returncode, "no such database" in done.stderr) == (1, True)
    assert list(tmp_path.iterdir()) == []


def assert_no_log(target):
    assert not Path(target).exists()
    with pytest.raises(StoreError, match=r"no such database|not a tutorlog database"):
        TutorLog(target, create=False)


def test_a_failed_copy_leaves_nothing_and_can_be_repeated(sqlite_log, sqlite_db, target):
    fill(sqlite_log)
    sql(sqlite_db, "ALTER TABLE tutorlog_feed RENAME TO hidden")
    with pytest.raises(StoreError, match=r"chats\.db: no such table"):
        databases.copy(sqlite_db, target)
    assert_no_log(target)
    assert not list(Path(sqlite_db).parent.glob("target*"))
    sql(sqlite_db, "ALTER TABLE hidden RENAME TO tutorlog_feed")
    databases.copy(sqlite_db, target)
    assert_same_log(sqlite_db, target)


def test_a_killed_copy_leaves_no_log_and_can_be_repeated(sqlite_log, sqlite_db, target):
    def copy_and_die():
        copy.last_position = lambda execute: os.kill(os.getpid(), signal.SIGKILL)
        databases.copy(sqlite_db, target)

    fill(sqlite_log)
    child = multiprocessing.get_context("fork").Process(target=copy_and_die)
    child.start()
    child.join()
    assert child.exitcode == -signal.SIGKILL
    assert_no_log(target)
    databases.copy(sqlite_db, target)
    assert not list(Path(sqlite_db).parent.glob("*partial*"))
    assert_same_log(sqlite_db, target)


def test_a_copy_that_fills_the_disk_says_so_and_leaves_nothing(log, db, tmp_path):
    def allow_small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))

    log.import_record([{"role": "user", "content": "x" * 10_000}] * 500)
    done = cli("copy", db, tmp_path / "backup.db", preexec_fn=allow_small_files)
    assert (done.returncode, "the disk is full" in done.stderr) == (1, True)
    assert not list(tmp_path.glob("backup*"))


def test_a_deleted_databases_journal_is_not_played_into_the_copy(sqlite_log, sqlite_db, tmp_path):
    fill(sqlite_log)
    with TutorLog(tmp_path / "other.db") as other:
        other.start_chat()
        (tmp_path / "new.db-wal").write_bytes((tmp_path / "other.db-wal").read_bytes())
    databases.copy(sqlite_db, str(tmp_path / "new.db"))
    assert_same_log(sqlite_db, str(tmp_path / "new.db"))


def test_the_planner_knows_the_size_of_a_copy(sqlite_log, sqlite_db, postgres_db):
    if citus_workers(postgres_db):
        pytest.skip("a coordinator holds no rows")
    fill(sqlite_log)
    databases.copy(sqlite_db, postgres_db)
    known = sql(postgres_db, "SELECT reltuples FROM pg_class WHERE relname = 'tutorlog_events'")
    assert known == sql(sqlite_db, "SELECT count(*) FROM tutorlog_events")


def test_writes_during_a_copy_are_left_out_whole(log, db, tmp_path):
    fill(log)
    before, backup = contents(log), str(tmp_path / "backup.db")

    def write():
        log.send("live", text("Meanwhile."))
        log.feed_head()

    with ThreadPoolExecutor() as pool, opened(db) as old, opened(backup) as new:
        # On Citus they wait until the copy is done.
        after_each_table(old, lambda: wait([pool.submit(write)], timeout=0.2))
        copy_log(old, new, now_ms())
    assert log.state("live").needs_continuation
    with TutorLog(backup) as restored:
        assert contents(restored) == before


def test_a_copy_holds_little_of_the_log_in_memory(log, db, tmp_path):
    messages = [{"role": "user", "content": "x" * 10_000}] * 1000
    log.import_record(messages)
    with opened(db) as old, opened(str(tmp_path / "backup.db")) as new:
        tracemalloc.start()
        copy_log(old, new, now_ms())
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert peak < 3_000_000


def test_pg_dump_and_pg_restore_keep_the_log(postgres_admin_url, tmp_path):
    need(binary("pg_dump"), "pg_dump")
    dump = tmp_path / "chats.dump"
    with bare_database(postgres_admin_url) as old, bare_database(postgres_admin_url) as new:
        with TutorLog(old) as log:
            fill(log)
        subprocess.run([binary("pg_dump"), "-Fc", "-f", dump, old], check=True)
        subprocess.run([binary("pg_restore"), "-1", "--no-owner", "-d", new, dump], check=True)
        assert_same_log(old, new)
