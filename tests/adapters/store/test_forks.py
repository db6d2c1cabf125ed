"""A child inherits neither SQLite's file locks nor the threads that would free a lock."""

import multiprocessing
import threading
import time
from contextlib import contextmanager

import pytest

from support.chats import text
from support.databases import sql
from tutorlog import TutorLog

FORK = multiprocessing.get_context("fork")
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


@contextmanager
def meanwhile(*actions):
    stop = threading.Event()

    def repeat(action):
        while not stop.is_set():
            action()

    threads = [threading.Thread(target=repeat, args=[action]) for action in actions]
    for thread in threads:
        thread.start()
    try:
        time.sleep(0.02)
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join()


def forked(action):
    child = FORK.Process(target=action, daemon=True)
    child.start()
    return child


def assert_ends_well(child):
    child.join(20)
    child.kill()
    assert child.exitcode == 0


def test_a_childs_writes_outlast_a_parent_that_was_reading(sqlite_db):
    log = TutorLog(sqlite_db)
    chat = log.start_chat().id
    sent, closed = FORK.Event(), FORK.Event()
    slow_read = (
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 500000) "
        "SELECT count(*) FROM tutorlog_chats, n"
    )

    def write():
        log.send(chat, text("First."))
        sent.set()
        closed.wait()
        for _ in range(20):
            log.send(chat, text("More."))

    with meanwhile(lambda: log._app.database.query(slow_read)):
        child = forked(write)
    assert sent.wait(20)
    log.close()
    closed.set()
    assert_ends_well(child)
    assert sql(sqlite_db, "SELECT message_count FROM tutorlog_chats") == [(21,)]


def test_children_of_a_busy_parent_neither_hang_nor_lose_writes(db):
    with TutorLog(db, timeout=10) as log:
        busy, chat = log.start_chat().id, log.start_chat().id

        def work(chat=chat):
            log.send(chat, text("Hi."))
            log.transcript(chat, "openai")

        with meanwhile(lambda: work(busy), lambda: work(busy), log.feed_head):
            children = [forked(work) for _ in range(8)]
        for child in children:
            assert_ends_well(child)
        assert log.state(chat).message_count == 8


def test_a_child_does_not_inherit_the_transcript_caches_lock(sqlite_log, monkeypatch):
    chat = sqlite_log.start_chat().id
    monkeypatch.setattr(sqlite_log.transcripts, "_take", lambda chat: time.sleep(0.1))
    with meanwhile(lambda: sqlite_log.transcripts.forget(chat)):
        child = forked(lambda: sqlite_log.transcript(chat, "openai"))
    assert_ends_well(child)
