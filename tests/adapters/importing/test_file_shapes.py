"""One history, however a file lays it out: read, and copied by `repair`."""

import json
import sqlite3
from contextlib import closing

import pytest
import typer

from support.chats import cli, json_lines, pose, reply, user
from support.server import serving
from tutorlog import InvalidInput, TutorLog, repair
from tutorlog.adapters.cli.repair import repair as repair_files
from tutorlog.adapters.formats.registry import FORMATS
from tutorlog.adapters.importing.files import read_file, read_upload

CALL = {"id": "c1", "type": "function", "function": {"name": "search", "arguments": "{}"}}
STUCK = [user("Größe?"), {"role": "assistant", "tool_calls": [CALL]}, user("Hello?")]
VALID = repair(STUCK).history


def lines(*values):
    return "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values)


SHAPES = {
    "list": lambda items, key: json.dumps(items, indent="\t"),
    "row": lambda items, key: json.dumps({"id": 7, key: items}, indent=2) + "\n",
    "text column": lambda items, key: lines({"id": 7, key: json.dumps(items)}),
    "compact": lambda items, key: json.dumps({key: items}, separators=(",", ":")),
    "message a line": lambda items, key: lines(*items),
    "chat a line": lambda items, key: lines({key: items}, items),
    "array": lambda items, key: json.dumps([{key: items}, items], indent=1),
}


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_reads_the_same_in_every_shape(sqlite_log, name):
    key = FORMATS[name].history_key
    items = sqlite_log.transcript(sqlite_log.import_record(VALID).id, name)[key]
    read = [
        found.record.messages
        for shape in SHAPES.values()
        for found in read_upload(shape(items, key).encode(), "chat.json")
    ]
    assert read == [read[0]] * (len(SHAPES) + 2)
    assert [message["role"] for message in read[0]].count("toolResult") == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lines(STUCK[0]) + '{"role": "assi\n' + lines(STUCK[2]), "line 2: "),
        (lines({"messages": json.dumps(STUCK)[:50]}), "text, but not valid JSON"),
        (lines(STUCK[0], STUCK), "line 2: it is no message"),
        (lines(*({**user("Hi."), "chat_id": n} for n in (1, 2))), "2 chats, by their 'chat_id'"),
    ],
)
def test_lines_that_are_not_one_whole_chat_are_refused(content, cause):
    (found,) = read_upload(content.encode(), "chat.jsonl")
    assert cause in found.cause


def test_a_pi_session_is_read_around_a_torn_line():
    ids = [None, "a", "b", "c"]
    a, b, c = (
        {"type": "message", "id": ids[n + 1], "parentId": ids[n], "message": user(f"Line {n}.")}
        for n in range(3)
    )
    content = lines({"type": "session", "version": 3}, a) + lines(b)[:30] + "\n" + lines(c)
    (found,) = read_upload(content.encode(), "pi.jsonl")
    assert [message["content"] for message in found.record.messages] == ["Line 0.", "Line 2."]
    assert "line 3 is torn" in found.note


def test_a_pi_session_is_repaired_as_one(tmp_path):
    posed = {"type": "message", "id": "a", "parentId": None, "message": reply(pose())}
    content = (lines({"type": "session", "version": 3}) + "{torn\n" + lines(posed)).encode()
    added = json.loads(copied(tmp_path, content).removeprefix(content))
    assert (added["parentId"], added["message"]["isError"]) == ("a", True)


def copied(tmp_path, content):
    (tmp_path / "chat.json").write_bytes(content)
    repair_files([tmp_path / "chat.json"], tmp_path / "out")
    return (tmp_path / "out" / "chat.json").read_bytes()


@pytest.mark.parametrize(
    ("mark", "encoding", "end"),
    [("", "utf-8", "\n"), ("\ufeff", "utf-8", "\r\n"), ("\ufeff", "utf-16-be", "\r\n")],
)
@pytest.mark.parametrize("shape", SHAPES)
def test_a_copy_is_what_the_app_would_have_saved(tmp_path, shape, mark, encoding, end):
    def saved(items):
        return (mark + SHAPES[shape](items, "messages").replace("\n", end)).encode(encoding)

    assert copied(tmp_path, saved(STUCK)) == saved(VALID)


def test_messages_are_dropped_and_added_around_a_torn_last_line(tmp_path):
    stray, torn = {"role": "tool", "tool_call_id": "x", "content": "Late."}, '{"role": "to'
    content = "\ufeff" + lines(stray, *STUCK[:2]) + torn
    assert copied(tmp_path, content.encode()).decode() == "\ufeff" + lines(*VALID[:3]) + torn


def test_a_last_line_without_its_end_is_not_run_into(tmp_path):
    assert copied(tmp_path, lines(*STUCK[:2]).strip().encode()).decode() == lines(*VALID[:3])


def test_other_lines_stay_byte_for_byte_and_bad_ones_are_named(tmp_path):
    others = b'[ {"role":"user",  "content":"\\u0041"} ]\r\n\n["\x92"]\n{broken\n'
    folder, out = tmp_path / "in", tmp_path / "in" / "out"
    (folder / "deep").mkdir(parents=True)
    (folder / "deep" / "a.jsonl").write_bytes(others + lines(STUCK).encode() + others)
    (folder / "bad.json").write_text("{")
    done = cli("repair", folder, "--out", out, "--json")
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 5)
    assert [len(told["changes"]) for told in json_lines(done.stdout)] == [0, 1, 0]
    assert [path.name for path in out.rglob("*")] == ["deep", "a.jsonl"]
    assert (out / "deep" / "a.jsonl").read_bytes() == others + lines(VALID).encode() + others


def test_no_file_is_overwritten(tmp_path, capsys):
    (path := tmp_path / "chat.json").write_text(json.dumps(STUCK))
    with pytest.raises(typer.Exit):
        repair_files([path], tmp_path)
    assert "exists" in capsys.readouterr().err
    assert (json.loads(path.read_text()), list(tmp_path.iterdir())) == (STUCK, [path])


def test_a_frameworks_database_is_found_uploaded_and_repaired(tmp_path):
    agents = pytest.importorskip("agents")
    path = tmp_path / "sessions"
    agents.SQLiteSession("any", path).close()
    with closing(sqlite3.connect(path)) as connection, connection:
        for session, items in {"fine": [user("Hi.")], "../stuck": STUCK}.items():
            connection.execute("INSERT INTO agent_sessions (session_id) VALUES (?)", [session])
            connection.executemany(
                "INSERT INTO agent_messages (session_id, message_data) VALUES (?, ?)",
                [(session, json.dumps(item)) for item in items],
            )
    TutorLog(tmp_path / "ours.db").close()
    for read in (read_file(path), read_upload(path.read_bytes(), "sessions")):
        assert {found.record.id for found in read} == {"fine", "../stuck"}
    repair_files([tmp_path], tmp_path / "out")
    (thread,) = (tmp_path / "out" / "sessions").iterdir()
    assert json.loads(thread.read_text())["input"] == VALID


def test_a_named_format_overrides_recognition(tmp_path, sqlite_log):
    (path := tmp_path / "chat.json").write_text(json.dumps(STUCK))
    assert "'anthropic' would leave" in cli("inspect", path, "--format", "anthropic").stderr
    with pytest.raises(InvalidInput, match="not in 'pi'"):
        sqlite_log.import_record(STUCK, format="pi")


def test_repair_and_a_named_format_over_http(sqlite_db):
    with serving(sqlite_db) as api:
        fixed = api.post("/v1/repairs", json={"history": STUCK}).json()
        assert (fixed["history"], fixed["state"]["calls"]["dangling"]) == (VALID, 1)
        for path, key in {"/v1/repairs": "history", "/v1/imports": "record"}.items():
            for body in ({key: STUCK, "format": "anthropic"}, {key: STUCK, "format": "x"}, {}):
                assert api.post(path, json=body).status_code == 422
            assert api.post(path, json={key: STUCK}, headers=api.learner("l")).status_code == 403
        assert api.get("/v1/chats").json()["items"] == []
