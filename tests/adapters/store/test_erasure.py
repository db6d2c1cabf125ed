"""Erasure leaves one event without text, and retires the id."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from support.chats import CASES, cli, conclude, pose, reply, text
from support.databases import sql
from tutorlog import ErasedChat

SECRET = "zebra-secret"
TABLES = ("events", "chats", "attempts", "attempt_skills", "answers", "feed")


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

    assert SECRET not in str([sql(db, f"SELECT * FROM tutorlog_{table}") for table in TABLES])
    if not db.startswith("postgres"):
        assert not any(SECRET.encode() in file.read_bytes() for file in Path(db).parent.iterdir())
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

    def after_handing_over(*arguments):
        monkeypatch.undo()
        log.update(kept, learner="new")
        return transact(*arguments)

    monkeypatch.setattr(log._writer, "transact", after_handing_over)
    assert log.erase(learner="old") == [gone]


def test_under_an_open_reader_the_text_leaves_the_disk_at_the_next_maintenance(
    sqlite_db, sqlite_log
):
    def on_disk():
        return any(SECRET.encode() in f.read_bytes() for f in Path(sqlite_db).parent.iterdir())

    chat = private_chat(sqlite_log, "k")
    with closing(sqlite3.connect(sqlite_db)) as reader:
        reader.execute("BEGIN").execute("SELECT count(*) FROM tutorlog_chats").fetchall()
        sqlite_log.erase(chat)
    assert on_disk()
    sqlite_log.maintain()
    assert not on_disk()
