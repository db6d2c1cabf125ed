"""A chat stops growing while its export can still be imported."""

import contextlib
import io
import resource
import subprocess

import pytest

from support.chats import CASES, TUTORLOG, call, cli, record, reply, text, user
from support.databases import sql
from tutorlog import TooLarge, TutorLog
from tutorlog.adapters import plain_json
from tutorlog.adapters.cli.terminal import say_json_pieces
from tutorlog.adapters.importing.files import read_upload
from tutorlog.adapters.json_output import json_pieces
from tutorlog.adapters.store import growth

LIMIT = 30_000


@pytest.fixture
def small_limit(monkeypatch):
    monkeypatch.setattr(growth, "MAX_CHAT_SIZE", LIMIT)
    monkeypatch.setattr(plain_json, "MAX_DOCUMENT_SIZE", LIMIT + 500)


def fill(log, chat, message):
    for filler in (message, reply()):
        with pytest.raises(TooLarge, match=f"chat '{chat}' would be larger than the limit"):  # noqa: PT012
            for _ in range(1000):
                log.record_step(chat, filler)


@pytest.mark.parametrize(
    "message",
    [
        reply(text("x" * 3000)),
        reply(text("分" * 1000)),
        reply(text("\x7f\x80\u2028" * 200)),
        reply(*[call("search", "s", deep=[[[[]]]] * 9)] * 3),
    ],
    ids=["Latin", "Chinese", "controls", "values"],
)
def test_a_full_chat_is_read_exported_imported_and_erased(log, small_limit, message, tmp_path):
    chat = log.start_chat(title="Full", learner="l").id
    fill(log, chat, message)
    assert log.report(chat).version == len(log.events(chat)) > 5
    assert not log.heal().chats

    with contextlib.redirect_stdout(io.TextIOWrapper(printed := io.BytesIO())):
        say_json_pieces(json_pieces(log.export(chat)))
        (found,) = read_upload(printed.getvalue(), "export.json")
    with TutorLog(tmp_path / "other.db") as other:
        other.import_record(found.record)
        assert other.export(chat) == log.export(chat)
    assert log.import_record(found.record).outcome == "unchanged"
    assert log.erase(chat) == [chat]


def test_an_import_past_the_limit_stores_nothing(log, small_limit):
    with pytest.raises(TooLarge, match="chat 'c' would be larger"):
        log.import_record(record(*[user("")] * 110))
    with pytest.raises(TooLarge, match="each JSON value counts extra"):
        log.import_record(record(user([[]] * 1000)))
    assert log.feed_head() == 0


@pytest.mark.parametrize("stored", [0, 10**12])
def test_a_size_that_is_unknown_or_wrong_is_counted_from_the_log(log, db, stored):
    for chat in "ab":
        log.import_record(record(user("\u2028é,"), reply(call("search", "s")), id=chat))
    sql(db, f"UPDATE tutorlog_chats SET size = {stored} WHERE chat_id = 'a'")
    for chat in "ab":
        log.send(chat, text("Hi."))
    assert len(set(sql(db, "SELECT size FROM tutorlog_chats"))) == 1


def test_an_older_chat_past_the_limit_opens_and_does_not_grow(log, db, request):
    written = record(*[user("x" * LIMIT)] * 3)
    log.import_record(written)
    turn_id = log.take_lease("c", text("Hi.")).turn_id
    sql(db, "UPDATE tutorlog_chats SET size = 0, fold = ''")
    request.getfixturevalue("small_limit")
    log.release_lease("c", turn_id)
    with pytest.raises(TooLarge, match="can still be read, exported and erased"):
        log.send("c", text("More."))
    assert log.export("c")["messages"][:3] == written["messages"]
    assert log.erase("c") == ["c"]


@pytest.mark.parametrize("command", [["export", "stuck-slot"], ["list"], ["list", "--json"]])
def test_output_to_a_full_disk_is_one_line(sqlite_db, command):
    cli("import", CASES / "stuck-slot.json", "--db", sqlite_db)
    with open("/dev/full", "w") as full:  # noqa: PTH123
        done = subprocess.run(
            [TUTORLOG, *command, "--db", sqlite_db], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert done.stderr == "error: cannot write the output: No space left on device\n"
    assert done.returncode == 1


def test_running_out_of_memory_is_one_line(tmp_path):
    (path := tmp_path / "chat.json").write_text("[" + "[[[[[[[[]]]]]]]]," * 270_000 + "0]")

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (150 * 2**20,) * 2)

    done = cli("inspect", path, preexec_fn=cap)
    assert (done.returncode, done.stderr) == (1, "error: out of memory\n")
