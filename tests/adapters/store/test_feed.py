"""The feed: every committed event once, in order within its chat, never skipping a late commit."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from support.chats import posed_chat, record, text, user
from support.databases import sql
from tutorlog import Refused, TutorLog
from tutorlog.adapters.store.postgres import database as postgres


def drain(log, after=0, limit=50):
    entries = []
    while page := log.feed(after, limit=limit):
        entries += page
        after = page.next
    return entries


def keys(entries):
    return [(entry.chat_id, entry.version) for entry in entries]


def test_readers_tailing_16_writers_miss_and_repeat_nothing(db, log):
    def write(_):
        chat = log.start_chat().id
        for count in range(25):
            log.send(chat, text(str(count)))

    def tail():
        entries = []
        with TutorLog(db) as reader:
            while True:
                finished = all(writer.done() for writer in writers)
                entries += drain(reader, entries[-1].position if entries else 0)
                if finished:
                    return entries

    with ThreadPoolExecutor(18) as pool:
        writers = [pool.submit(write, number) for number in range(16)]
        first, second = (reader.result() for reader in [pool.submit(tail), pool.submit(tail)])
    assert first == second == drain(log)
    assert [entry.position for entry in first] == list(range(1, 16 * 26 + 1))
    in_chat_order = sorted(keys(first), key=lambda key: key[0])
    assert in_chat_order == sorted(sql(db, "SELECT chat_id, version FROM tutorlog_events"))


def test_a_late_commit_is_neither_skipped_nor_waited_for(postgres_db, monkeypatch):
    with TutorLog(postgres_db) as log, postgres.Connection.connect(postgres_db) as slow:
        late, prompt = log.start_chat().id, log.start_chat().id
        slow.cursor_factory = psycopg.RawCursor
        with monkeypatch.context() as patch:
            # The real write, on a connection that does not commit yet.
            execute = postgres.Connection.rows_of
            patch.setattr(
                postgres.Connection, "rows_of", lambda _, *statement: execute(slow, *statement)
            )
            log.send(late, text("First to write."))
        log.send(prompt, text("First to commit."))

        before = drain(log)
        assert sorted(keys(before)) == sorted([(late, 1), (prompt, 1), (prompt, 2)])
        slow.commit()
        assert keys(drain(log, before[-1].position)) == [(late, 2)]


def test_any_position_can_be_resumed_from_with_any_page_size(log):
    for number in range(3):
        log.import_record(record(*[user("Hm.")] * 4, id=f"c{number}"))
        log.feed()
        log.send("c0", text("More."))
    log.erase("c1")
    whole = drain(log)
    assert len(whole) == 9 + 1 + 6
    for start, entry in enumerate(whole, start=1):
        assert drain(log, entry.position, limit=start) == whole[start:]
    assert log.feed(whole[-1].position).next == log.feed_head() == whole[-1].position


def test_a_page_is_full_until_the_reader_has_caught_up(sqlite_log):
    for _ in range(450):
        sqlite_log.start_chat()
    assert len(sqlite_log.feed(limit=1000)) == 450


def test_rebuilding_a_deleted_row_repeats_nothing(db, log):
    chat = posed_chat(log)
    before = drain(log)
    sql(db, "DELETE FROM tutorlog_chats")
    log.send(chat, text("More."))
    assert keys(drain(log, before[-1].position)) == [(chat, len(before) + 1)]


def test_a_position_that_was_never_given_out_is_refused(log):
    posed_chat(log)
    with pytest.raises(Refused, match="rewind"):
        log.feed(log.feed_head() + 1)
