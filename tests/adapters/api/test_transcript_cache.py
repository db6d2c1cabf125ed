"""The cache saves work and is never seen: not after a write, an erasure or a caller's change."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from support.chats import cli, posed_chat, reply, text, user
from support.databases import sql
from tutorlog import ErasedChat, TutorLog, UnreadableLog
from tutorlog.adapters.api.transcripts import Transcripts
from tutorlog.projections.transcript.plan import Limits


def watch_rows(transcripts):
    """The number of rows that each query gives."""
    counts, select = [], transcripts._select_rows

    def counting(*arguments, **options):
        rows = select(*arguments, **options)
        counts.append(len(rows))
        return rows

    transcripts._select_rows = counting
    return counts


def test_only_new_events_are_read_whoever_wrote_them(db, log):
    chat = posed_chat(log)
    before = log.transcript(chat, "openai")["messages"]
    counts = watch_rows(log.transcripts)
    with TutorLog(db) as other:
        other.send(chat, text("7/12"))
    assert log.transcript(chat, "openai")["messages"] == [*before, user("7/12")]
    # The new event and the last known one.
    assert counts == [2]


def test_an_erasure_by_another_process_is_seen(db, log):
    chat = posed_chat(log)
    log.transcript(chat, "openai")
    cli("erase", chat, "--db", db, check=True)
    with pytest.raises(ErasedChat):
        log.transcript(chat, "openai")
    assert not log.transcripts._entries


def test_a_local_erasure_drops_the_text_from_memory(sqlite_log):
    chat = posed_chat(sqlite_log)
    sqlite_log.transcript(chat, "openai")
    assert chat in sqlite_log.transcripts._entries
    sqlite_log.erase(chat)
    assert not sqlite_log.transcripts._entries


def test_a_restored_database_is_read_afresh(sqlite_db, sqlite_log):
    chat = sqlite_log.start_chat().id
    with closing(sqlite3.connect(sqlite_db)) as live, closing(sqlite3.connect(":memory:")) as saved:
        live.backup(saved)
        sqlite_log.send(chat, text("Lost."))
        sqlite_log.transcript(chat, "openai")
        saved.backup(live)
    sqlite_log.send(chat, text("Written since."))
    assert sqlite_log.transcript(chat, "openai") == {"messages": [user("Written since.")]}


def test_a_log_with_a_gap_is_refused(sqlite_db, sqlite_log):
    chat = posed_chat(sqlite_log)
    sqlite_log.transcript(chat, "openai")
    stray = f"('{chat}', 99, 'LearnerWrote', '{{}}')"
    sql(sqlite_db, f"INSERT INTO tutorlog_events (chat_id, version, type, data) VALUES {stray}")
    for _cached in (True, False):
        with pytest.raises(UnreadableLog, match="missing"):
            sqlite_log.transcript(chat, "openai")


def test_changing_an_answer_changes_no_later_one(sqlite_db, sqlite_log):
    def empty(value):
        if isinstance(value, dict | list):
            for inner in list(value.values() if isinstance(value, dict) else value):
                empty(inner)
            value.clear()

    def answers(log):
        formats = ("openai", "anthropic")
        rendered = [log.transcript(chat, f, max_messages=n) for f in formats for n in (None, 4)]
        return rendered + [message.content for message in log.neutral_transcript(chat).messages]

    chat = posed_chat(sqlite_log)
    for _ in range(2):
        empty(answers(sqlite_log))
        sqlite_log.send(chat, text("A hint?"))
        sqlite_log.record_step(chat, reply(text("Try twelfths.")))
    with TutorLog(sqlite_db) as fresh:
        assert answers(sqlite_log) == answers(fresh)


def test_the_least_recently_used_chat_makes_room(sqlite_log):
    first, second, third = (posed_chat(sqlite_log) for _ in range(3))
    sqlite_log.transcript(first, "openai")
    transcripts = Transcripts(sqlite_log._app, max_bytes=sqlite_log.transcripts._size * 5 // 2)
    for chat in (first, second, first, third):
        transcripts.rendered(chat, "openai", Limits())
    assert list(transcripts._entries) == [first, third]
    sqlite_log.send(first, text("x" * 100_000))
    assert len(transcripts.rendered(first, "openai", Limits())["messages"]) == 4
    assert list(transcripts._entries) == [third]


def test_threads_each_see_their_own_write(sqlite_log):
    chat = sqlite_log.start_chat().id

    def write_and_read(number):
        sqlite_log.send(chat, text(f"Message {number}."))
        return sqlite_log.transcript(chat, "openai")["messages"]

    with ThreadPoolExecutor(8) as pool:
        seen = list(pool.map(write_and_read, range(80)))
    final = sqlite_log.transcript(chat, "openai")["messages"]
    assert len(final) == 80
    for number, messages in enumerate(seen):
        assert user(f"Message {number}.") in messages
        assert messages == final[: len(messages)]
