"""Erasure leaves one event without text, and retires the id."""

import random
import re
import sqlite3
import subprocess
import threading
from contextlib import closing
from pathlib import Path

import pytest

from support.chats import CASES, cli, conclude, pose, record, reply, text, user
from support.databases import sql
from tutorlog import ErasedChat, TutorLog, Unavailable
from tutorlog.adapters.store.sqlite import database

SECRET = "zebra-secret"
TABLES = ("events", "chats", "attempts", "attempt_skills", "answers", "feed")


def in_tables(db):
    return str([sql(db, f"SELECT * FROM tutorlog_{table}") for table in TABLES])


def in_files(db):
    """Read by another process: to close the file in this one would drop SQLite's locks."""
    return subprocess.check_output(["cat", *Path(db).parent.iterdir()])


def private_chat(log, key):
    chat = log.start_chat(title=SECRET, learner=SECRET, idempotency_key=key).id
    log.send(chat, text(SECRET * 1000), idempotency_key=f"{key}-send")
    log.record_step(chat, reply(pose(statement=SECRET, target=[SECRET])))
    log.record_step(chat, reply(conclude(verdict=SECRET), pose(statement=SECRET)))
    return chat


def test_a_learners_text_is_gone_from_every_table_and_the_feed_says_so(db, log):
    chats = [private_chat(log, "a"), private_chat(log, "b")]
    kept = log.start_chat(learner="other")
    seen = log.feed(limit=1000).next
    assert sorted(log.erase(learner=SECRET)) == sorted(chats)

    assert SECRET not in in_tables(db)
    if not db.startswith("postgres"):
        assert SECRET.encode() not in in_files(db)
    assert {(e.chat_id, e.type) for e in log.feed(seen)} == {(c, "ChatErased") for c in chats}
    assert [entry.type for entry in log.feed()] == ["ChatStarted", "ChatErased", "ChatErased"]
    assert log.summaries().items == [kept]
    assert not log.heal(dry_run=True).chats


def test_an_erased_id_is_retired(db, log):
    chat = private_chat(log, "k")
    log.transcript(chat, "openai")
    turn_id = log.take_lease(chat, text("Go.")).turn_id
    log.erase(chat)
    for use in (
        *(log.state, log.export, log.messages, log.events, log.attempts, log.report, log.erase),
        lambda chat: log.transcript(chat, "openai"),
        lambda chat: log.start_chat(id=chat),
        lambda chat: log.record_step(chat, reply(text("Late.")), turn_id=turn_id),
        lambda chat: log.start_chat(title=SECRET, learner=SECRET, idempotency_key="k"),
    ):
        with pytest.raises(ErasedChat):
            use(chat)
    with pytest.raises(Exception, match="only by erasure"):
        sql(db, "DELETE FROM tutorlog_events")


def test_a_later_import_of_an_erased_chat_is_skipped_and_says_so(sqlite_db):
    command = ("import", CASES / "stuck-slot.json", "--db", sqlite_db)
    cli(*command, "--learner", "l", check=True)
    assert "stuck-slot" in cli("erase", "--learner", "l", "--db", sqlite_db, check=True).stdout
    assert "skipped, because chat 'stuck-slot' was erased" in cli(*command, check=True).stderr
    assert cli("list", "--json", "--db", sqlite_db).stdout == ""


def test_a_chat_that_changes_hands_meanwhile_is_not_erased_with_its_old_learner(log, monkeypatch):
    kept, gone = (log.start_chat(learner="old").id for _ in range(2))
    transact = log._writer.transact

    def after_handing_over(*arguments, **options):
        monkeypatch.undo()
        log.update(kept, learner="new")
        return transact(*arguments, **options)

    monkeypatch.setattr(log._writer, "transact", after_handing_over)
    assert log.erase(learner="old") == [gone]


def test_under_an_open_reader_the_text_leaves_the_disk_at_the_next_maintenance(sqlite_db):
    with TutorLog(sqlite_db, timeout=0.1) as log:
        chat = private_chat(log, "k")
        with closing(sqlite3.connect(sqlite_db)) as reader:
            reader.execute("BEGIN").execute("SELECT count(*) FROM tutorlog_chats").fetchall()
            log.erase(chat)
            with pytest.raises(Unavailable, match="keeps erased text"):
                log.maintain()
        assert SECRET.encode() in in_files(sqlite_db)
        log.maintain()
        assert SECRET.encode() not in in_files(sqlite_db)


@pytest.fixture
def _unsynced(monkeypatch):
    """Thousands of commits would each wait for the disk."""
    settings = f"{database.CONNECTION_SETTINGS}; PRAGMA synchronous = OFF"
    monkeypatch.setattr(database, "CONNECTION_SETTINGS", settings)


def interleave_and_erase_half(log):
    """Rows that grow and go make SQLite move their neighbours, which leaves copies behind."""
    chance = random.Random(3)
    learners = [f"{('gone', 'kept')[n % 2]}-{n:03}" for n in range(300)]
    chance.shuffle(learners)
    chats = {
        log.start_chat(id=f"c{n}", learner=learner).id: learner
        for n, learner in enumerate(learners)
    }
    for _ in range(3):
        for chat, learner in chats.items():
            statement = f"{learner} " * chance.randrange(1, 80)
            log.record_step(chat, reply(conclude(), pose(statement=statement, target=[learner])))
    chance.shuffle(learners)
    for learner in learners:
        if learner.startswith("gone"):
            log.erase(learner=learner)


@pytest.mark.usefixtures("_unsynced")
@pytest.mark.parametrize("finish", ["maintain", "the command", "auto_vacuum"])
def test_no_copy_of_erased_text_stays_in_the_pages_of_other_chats(sqlite_db, finish):
    if finish == "auto_vacuum":
        sql(sqlite_db, "PRAGMA auto_vacuum = INCREMENTAL")
    with TutorLog(sqlite_db) as log:
        interleave_and_erase_half(log)
        assert b"gone-" in in_files(sqlite_db)
        last = log.start_chat().id
        if finish == "the command":
            cli("erase", last, "--db", sqlite_db, check=True)
        else:
            log.maintain()
        assert not re.findall(rb"gone-\d+", in_files(sqlite_db))
        # Pages that a connection had cached must not bring it back.
        for state in log.summaries(limit=1000):
            log.update(state.id, title="Later")
        assert not re.findall(rb"gone-\d+", in_files(sqlite_db))
        assert sql(sqlite_db, "PRAGMA integrity_check") == [("ok",)]
        assert not log.heal(dry_run=True).chats


@pytest.mark.usefixtures("_unsynced")
def test_writers_go_on_during_a_sweep(sqlite_db, sqlite_log):
    interleave_and_erase_half(sqlite_log)
    chat, sent = sqlite_log.start_chat().id, 0
    with TutorLog(sqlite_db) as other:
        sweep = threading.Thread(target=other.maintain)
        sweep.start()
        while sweep.is_alive():
            sent = sqlite_log.send(chat, text("Meanwhile.")).message_count
            sweep.join(0.001)
    assert b"gone-" not in in_files(sqlite_db)
    assert len(sqlite_log.export(chat)["messages"]) == sent > 0
    assert sql(sqlite_db, "PRAGMA integrity_check") == [("ok",)]


def test_postgres_takes_no_samples_of_text(postgres_db):
    with TutorLog(postgres_db) as log:
        for key in "abc":
            private_chat(log, key)
        sql(postgres_db, "ANALYZE")
        log.erase(learner=SECRET)
        log.maintain()
    samples = "SELECT s::text FROM pg_stats s WHERE tablename LIKE 'tutorlog%'"
    assert SECRET not in str(sql(postgres_db, samples))
    sampled = sql(
        postgres_db,
        "SELECT DISTINCT attname FROM pg_attribute JOIN pg_class ON oid = attrelid "
        "WHERE relname LIKE 'tutorlog%' AND relkind = 'r' AND atttypid = 'text'::regtype "
        "AND attstattarget IS DISTINCT FROM 0",
    )
    assert sorted(sampled) == [("chat_id",), ("type",)]


@pytest.mark.parametrize(
    "damage",
    [
        "DELETE FROM tutorlog_chats",
        "UPDATE tutorlog_chats SET learner = NULL",
        "UPDATE tutorlog_chats SET learner = 'other', fold = '?'",
    ],
)
def test_a_learners_chat_is_found_whatever_its_rows_say(db, log, damage):
    chats = [private_chat(log, "k"), log.start_chat(learner="first").id]
    log.update(chats[1], learner=SECRET)
    sql(db, damage)
    assert sorted(log.erase(learner=SECRET)) == sorted(chats)
    assert SECRET not in in_tables(db)


def test_a_damaged_row_does_not_get_anothers_chat_erased(db, log):
    chat = log.start_chat(learner="other")
    sql(db, f"UPDATE tutorlog_chats SET learner = '{SECRET}'")
    assert log.erase(learner=SECRET) == []
    assert log.summaries(learner="other").items == [chat]
    assert SECRET not in in_tables(db)


@pytest.mark.parametrize("learner", [SECRET, SECRET + '\0"\\\n😀\uffff', SECRET + "é" * 188])
def test_a_learners_id_leaves_the_chats_that_were_handed_on(db, log, learner):
    started = log.start_chat(id="started", learner=learner, idempotency_key="start").id
    passed_through = log.start_chat(id="passed", learner="first").id
    log.update(passed_through, learner=learner, idempotency_key="update")
    imported = log.import_record(record(user("Hm."), id="imported", learner=learner)).id
    for chat in (started, passed_through, imported):
        log.record_step(chat, reply(pose()), idempotency_key=f"step-{chat}")
        log.update(chat, learner="heir")
    near = log.start_chat(learner=learner[:-1] + "x").id
    heirs = log.summaries(learner="heir").items
    before = [log.export(state.id) for state in heirs]

    assert log.erase(learner=learner) == []
    assert log.erase(learner=learner[:-1] + "x") == [near]
    assert SECRET not in in_tables(db)
    assert log.summaries(learner="heir").items == heirs
    assert [log.export(state.id) for state in heirs] == before
    assert log.record_step(started, reply(pose()), idempotency_key="step-started").results
    assert not log.heal(dry_run=True).chats


@pytest.mark.parametrize(
    "data",
    [
        """replace(data, '"l-1"', '"l-2"')""",
        """replace(replace(data, '"l-1"', 'null'), 'practice', 'teach')""",
        """'{"kind":"practice","title":"","learner":null}'""",
    ],
)
def test_an_event_can_lose_its_learner_and_nothing_else(db, log, data):
    log.start_chat(learner="l-1")
    with pytest.raises(Exception, match="tutorlog events cannot"):
        sql(db, f"UPDATE tutorlog_events SET data = {data}")
