"""The cache saves work and is never seen: not after a write, an erasure or a caller's change."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from support.chats import call, cli, marker, posed_chat, record, reply, result, text, user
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


def test_an_input_in_the_place_of_a_retracted_reply_reaches_the_model(sqlite_log):
    log, chat = sqlite_log, sqlite_log.start_chat().id
    log.send(chat, text("Go."))
    log.record_step(chat, reply(text("Taken back.")))
    log.transcript(chat, "openai", max_messages=1)
    log.retract_step(chat)
    log.send(chat, text("Are you there?"))
    sent = log.transcript(chat, "openai", max_messages=1)["messages"]
    assert sent == [{"role": "user", "content": "Are you there?"}]


THOUGHT = {"type": "thinking", "thinking": "Hm.", "thinkingSignature": "reasoning_content"}
TALK = [user("Go."), reply(text("Yes."), api="openai-completions")] * 8
SEARCH = [reply(call("search", "s"), api="openai-completions"), result("s", "search")]
REASONED = reply(THOUGHT, text("So."), api="openai-completions")


def compaction(first_kept):
    return marker("compaction", "So far.", firstKeptMessageId=f"m{first_kept}")


@pytest.mark.parametrize(
    ("messages", "limits"),
    [
        ([*TALK, REASONED, user("More."), *SEARCH, compaction(18)], [{}]),
        ([REASONED, compaction(0), *TALK, *TALK, *SEARCH], [{"max_messages": 3}]),
        (
            [*SEARCH, *TALK, *SEARCH, *TALK[:12], compaction(17)],
            [{"max_tokens": n} for n in range(90, 150)],
        ),
        (
            [
                user("Oops."),
                marker("retraction", messages=1),
                {"role": "system", "content": "Late."},
                *TALK,
                *TALK,
            ],
            [{"max_messages": 2}],
        ),
        (
            [user("Go. " * 75), reply(text("So. " * 75))] * 48,
            [{"max_messages": 40, "max_tokens": 6000}],
        ),
    ],
    ids=["recalled", "forgotten", "aliased", "late prompt", "both limits"],
)
def test_what_a_cut_leaves_unread_changes_no_transcript(sqlite_db, sqlite_log, messages, limits):
    chat = sqlite_log.import_record(record(*messages[:1])).id
    sqlite_log.transcript(chat, "openai")
    sqlite_log.import_record(record(*messages))
    for each in limits:
        with TutorLog(sqlite_db) as cold:
            assert cold.transcript(chat, "openai", **each) == sqlite_log.transcript(
                chat, "openai", **each
            )
