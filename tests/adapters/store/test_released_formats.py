"""Databases as each format wrote them. Never remake the files of a released one."""

import json
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
from contextlib import closing

import pytest

from support.chats import text
from support.databases import sql
from support.needs import ROOT, need
from support.postgres import bare_database, binary
from support.whole_log import contents
from tutorlog import ChatApplication, ErasedChat, TutorLog
from tutorlog.adapters.cli.databases import copy
from tutorlog.adapters.store.connect import connect
from tutorlog.adapters.store.migrations import FORMAT_VERSION
from tutorlog.adapters.store.postgres.database import Postgres
from tutorlog.adapters.store.sqlite.database import SQLite

FIXTURES = ROOT / "tests" / "fixtures"


@pytest.fixture
def fixture():
    return FIXTURES / "format-1"


@pytest.fixture(params=["sqlite", "postgres"])
def old_db(request, tmp_path, fixture):
    if request.param == "sqlite":
        yield shutil.copy(f"{fixture}.sqlite", tmp_path)
        return
    need(binary("psql"), "psql")
    with bare_database(request.getfixturevalue("postgres_admin_url")) as url:
        restore = [binary("psql"), "-X", "-v", "ON_ERROR_STOP=1", "-f", f"{fixture}.sql"]
        subprocess.run([*restore, url], check=True, capture_output=True)
        yield url


def known_fields(found, expected):
    """A later release may add fields to its read models."""
    return [{key: new[key] for key in old} for new, old in zip(found, expected, strict=True)]


def assert_reads_as_it_was_written_and_takes_commands(old_db):
    expected = json.loads((FIXTURES / "format-1.json").read_text())
    with TutorLog(old_db, create=False) as log:
        # Before anything has touched a chat.
        steps = sql(old_db, "SELECT count(*) FROM tutorlog_steps")
        assert [state.id for state in log.summaries(q="LIVE")] == ["live"]
        assert log.counts().has_findings > 0
        assert log.heal(dry_run=True).chats == []
        assert steps == [(sum(each.steps for each in log.usage("chat")),)] != [(0,)]
        found = contents(log)
        for name in ("states", "attempts", "feed"):
            found[name] = known_fields(found[name], expected[name])
        assert found == expected
        with pytest.raises(ErasedChat):
            log.state("erased")
        head = log.feed_head()
        assert log.send("live", text("Another.")).pending_dismissal is None
        added = [entry.type for entry in log.feed(head).items]
        assert added == ["ModelReplied", "ToolCalled", "ToolAcked", "LearnerWrote"]
        assert log.heal(dry_run=True).chats == []


def schema_of(db):
    if not str(db).startswith("postgres"):
        return sql(db, "SELECT type, name, sql FROM sqlite_schema ORDER BY name")
    dump = subprocess.check_output([binary("pg_dump"), "--schema-only", "-O", db], text=True)
    # Newer releases of pg_dump write a random key on such lines.
    return [line for line in dump.splitlines() if not line.startswith("\\")]


@pytest.fixture
def empty_db(old_db, tmp_path, request):
    """Of the same kind as `old_db`."""
    if str(old_db).startswith("postgres"):
        with bare_database(request.getfixturevalue("postgres_admin_url")) as url:
            yield url
    else:
        yield str(tmp_path / "empty.db")


def test_format_1_is_migrated_on_opening(old_db, empty_db):
    assert_reads_as_it_was_written_and_takes_commands(old_db)
    TutorLog(empty_db).close()
    assert schema_of(old_db) == schema_of(empty_db)


@pytest.mark.parametrize("fixture", [FIXTURES / "format-2"])
def test_format_2_opens_whole(old_db, empty_db, fixture):
    expected = json.loads(fixture.with_suffix(".json").read_text())
    with TutorLog(old_db, create=False) as log:
        found = contents(log)
        for name in ("states", "attempts", "feed"):
            found[name] = known_fields(found[name], expected[name])
        assert found == expected
        assert log.image("hosted", 2, 0).mime_type == "image/png"
        assert log.record_result("hosted", "b", "Booked.").needs_continuation
    TutorLog(empty_db).close()
    assert schema_of(old_db) == schema_of(empty_db)


def test_the_first_migration_makes_what_the_first_release_made(old_db, empty_db, monkeypatch):
    with closing(connect(empty_db, create=True, timeout=5, migrate=False)) as database:
        monkeypatch.setattr(sys.modules[type(database).__module__], "FORMAT_VERSION", 1)
    connect(empty_db, create=True, timeout=5).close()
    assert schema_of(empty_db) == schema_of(old_db)


def test_a_killed_migration_changes_nothing(old_db):
    def open_and_die():
        for kind in (SQLite, Postgres):

            def die_before_the_commit(*arguments, migrate=kind._migrate):
                migrate(*arguments)
                os.kill(os.getpid(), signal.SIGKILL)

            kind._migrate = die_before_the_commit
        TutorLog(old_db)

    before = schema_of(old_db)
    child = multiprocessing.get_context("fork").Process(target=open_and_die)
    child.start()
    child.join()
    assert (child.exitcode, schema_of(old_db)) == (-signal.SIGKILL, before)
    assert_reads_as_it_was_written_and_takes_commands(old_db)


@pytest.mark.parametrize("has_tables", [False, True])
def test_a_copy_of_format_1_is_migrated_and_its_source_is_not(old_db, db, has_tables):
    if has_tables:
        TutorLog(db).close()
    copy(str(old_db), db)
    assert sql(old_db, "SELECT format FROM tutorlog_meta") == [(1,)]
    assert sql(db, "SELECT format FROM tutorlog_meta") == [(FORMAT_VERSION,)]
    assert_reads_as_it_was_written_and_takes_commands(db)


@pytest.mark.parametrize("old_db", ["postgres"], indirect=True)
@pytest.mark.parametrize("has_view", [False, True])
def test_the_migration_drops_the_samples_of_text(old_db, has_view):
    samples = "SELECT s::text FROM pg_stats s WHERE tablename LIKE 'tutorlog%'"
    if has_view:
        sql(old_db, "CREATE VIEW hosts AS SELECT learner, statement FROM tutorlog_attempts")
    sql(old_db, "ANALYZE")
    assert "Add 1/3" in str(sql(old_db, samples))
    TutorLog(old_db).close()
    assert "Add 1/3" not in str(sql(old_db, samples))


def test_a_kill_among_the_refolds_is_made_good_by_the_next_opening(old_db):
    def open_and_die():
        def die_after_the_commit(*arguments, save=ChatApplication.save, **options):
            save(*arguments, **options)
            os.kill(os.getpid(), signal.SIGKILL)

        ChatApplication.save = die_after_the_commit
        TutorLog(old_db)

    child = multiprocessing.get_context("fork").Process(target=open_and_die)
    child.start()
    child.join()
    assert sql(old_db, "SELECT DISTINCT rules FROM tutorlog_chats ORDER BY 1") == [(1,), (2,)]
    assert_reads_as_it_was_written_and_takes_commands(old_db)
