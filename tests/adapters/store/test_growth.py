"""A chat stops growing while its export can still be imported."""

import contextlib
import io
import json
import resource
import subprocess
import tracemalloc

import pytest

from support.chats import CASES, TUTORLOG, call, cli, pose, record, reply, result, text, user
from support.databases import sql
from tutorlog import TooLarge, TutorLog
from tutorlog.adapters import plain_json
from tutorlog.adapters.cli.terminal import say_json_pieces
from tutorlog.adapters.importing import json_files
from tutorlog.adapters.importing.files import read_file, read_upload
from tutorlog.adapters.json_output import json_pieces
from tutorlog.adapters.store import growth
from tutorlog.adapters.store.postgres import database, pieces
from tutorlog.domain import size

LIMIT = 200_000


@pytest.fixture
def small_limit(monkeypatch):
    monkeypatch.setattr(growth, "MAX_CHAT_SIZE", LIMIT)
    for module in (plain_json, json_files):
        monkeypatch.setattr(module, "MAX_DOCUMENT_SIZE", LIMIT + 500)
    monkeypatch.setattr(plain_json, "_LITTLE", 0)


def fill(log, chat, message):
    for filler in (message, reply()):
        with pytest.raises(TooLarge, match=f"chat '{chat}' would be larger than the limit"):  # noqa: PT012
            for _ in range(1000):
                log.record_step(chat, filler)


@pytest.mark.parametrize(
    "message",
    [
        reply(text("x" * 20_000)),
        reply(text("分" * 5000)),
        reply(text("\N{ABACUS}" + "x" * 5000)),
        reply(text("\x7f\x80\u2028" * 1000)),
        reply(*[call("search", "s", deep=[[[[]]]] * 9)] * 3),
    ],
    ids=["Latin", "Chinese", "emoji", "controls", "values"],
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


def test_an_open_problem_counts_for_each_copy_in_the_row(log, small_limit):
    posed = reply(pose(statement="x" * (LIMIT // 3)))
    with pytest.raises(TooLarge, match="chat 'c' would be larger"):
        log.import_record(record(posed, result("p1", "problem")))
    log.import_record(record(user("x" * (LIMIT // 2))))


def test_an_import_past_the_limit_stores_nothing(log, small_limit):
    with pytest.raises(TooLarge, match="chat 'c' would be larger"):
        log.import_record(record(*[user("")] * 120))
    with pytest.raises(TooLarge, match="each JSON value counts extra"):
        log.import_record(record(user([[]] * 2000)))
    assert log.feed_head() == 0


@pytest.mark.parametrize("at_once", [1, 7, 2**20])
@pytest.mark.parametrize("ensure_ascii", [False, True])
@pytest.mark.parametrize(
    ("value", "marks", "widening"),
    [
        ('prose, with: {braces}, "quotes, too" and a \\', 0, 0),
        (["é" * 9, "\\u2014"], 2, 0),
        ({"a": "x—x", "b": "x" * 50}, 4, 3),
        (['"\N{ABACUS}—"\\', "x" * 50, "分"], 3, 3 * 8 + 1),
        ({"arguments": ' {"a": [1, 2]}'}, 6, 0),
    ],
)
def test_a_size_charges_only_values_and_the_texts_that_are_wide(
    monkeypatch, at_once, ensure_ascii, value, marks, widening
):
    monkeypatch.setattr(size, "_BYTES_AT_ONCE", at_once)
    data = json.dumps(value, ensure_ascii=ensure_ascii).encode()
    assert size.size_of(data) == len(data) + size.SIZE_OF_A_MARK * marks + widening
    assert size.at_most(data) >= size.size_once_exported(data) >= size.size_of(data)


@pytest.mark.parametrize("indent", [None, 1])
def test_one_emoji_widens_neither_a_file_nor_a_row(sqlite_log, tmp_path, indent):
    photo = user([text("\N{ABACUS}"), {"type": "image", "data": "A" * 2**18}])
    path = tmp_path / "chat.json"
    path.write_text(json.dumps(record(*[photo] * 80), ensure_ascii=False, indent=indent))
    tracemalloc.start()
    try:
        for _ in range(2):
            for found in read_file(path):
                sqlite_log.import_record(found.record)
            del found
        sqlite_log.transcript("c", "openai")
        assert tracemalloc.get_traced_memory()[1] < 4 * path.stat().st_size
    finally:
        tracemalloc.stop()


def test_each_chat_of_an_array_has_a_limit_of_its_own(small_limit):
    chats = [record(user([[]] * n), id=str(n)) for n in (600, 2000, 601, 602)]
    first, refused, *rest = read_upload(json.dumps(chats, indent=1).encode(), "chats.json")
    assert [found.record.id for found in (first, *rest)] == ["600", "601", "602"]
    assert refused.source == "chats.json:2"
    assert "larger than the limit" in refused.cause


def test_an_import_in_pieces_is_stored_whole(log, monkeypatch):
    monkeypatch.setattr(database, "PIECE_BYTES", 1)
    monkeypatch.setattr(pieces, "PIECE_BYTES", 1)
    messages = [user("Hi."), reply(pose()), result("p1", "problem"), reply(text("Go on."))]
    for count in (3, 4):
        log.import_record(written := record(*messages[:count]), idempotency_key=str(count))
        assert log.export("c")["messages"] == written["messages"]
        assert not log.heal().chats


@pytest.mark.parametrize("stored", [0, 10**12])
def test_a_size_that_is_unknown_or_wrong_is_counted_from_the_log(log, db, stored, monkeypatch):
    # So near its limit, a chat is measured exactly.
    monkeypatch.setattr(growth, "MAX_CHAT_SIZE", 16_000)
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
