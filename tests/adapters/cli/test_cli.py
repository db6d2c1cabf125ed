"""The command line, run as a user runs it."""

import json
import os
import pty
import subprocess
import sys

import pytest

from support.chats import CASES, TUTORLOG, case, cli, json_lines, pose, record, reply, result, user


def save(path, value):
    path.write_text(json.dumps(value))
    return path


def test_the_report_sets_the_blind_reading_beside_the_true_one():
    output = cli("inspect", CASES / "stuck-slot.json", CASES / "clean-pose.json", check=True).stdout
    problem_rows = [line.split() for line in output.splitlines() if line.startswith("  Problem")]
    assert problem_rows[0] == ["Problem", "p3:", "Divide", "3/4", "by", "9/8.", "none"]
    assert "frozen_gate at message 6" in output
    assert "2 chats, 16 messages" in output


def test_bad_files_are_named_and_the_others_still_imported(tmp_path, sqlite_db):
    folder = tmp_path / "chats"
    (folder / "deep").mkdir(parents=True)
    (folder / "a-cut.json").write_text('{"id": "x", "messages": [')
    (folder / "notes.txt").write_text("Not a chat.")
    save(folder / "b.JSON", record(user("One.")))
    save(folder / "c-contradicts.json", record(user("Other.")))
    save(folder / "deep" / "d.json", case("stuck-slot"))
    learners = save(folder / "learners.json", {"c": "mapped"})
    options = ["--json", "--db", sqlite_db, "--learner", "usual", "--learner-map", learners]

    done = cli("import", folder, tmp_path / "missing.json", *options)
    assert done.returncode == 1
    stored = [(report["id"], report["learner"]) for report in json_lines(done.stdout)]
    assert stored == [("c", "mapped"), ("stuck-slot", "usual")]
    cut, contradicts, missing = done.stderr.splitlines()
    assert "a-cut.json: the JSON ends too soon" in cut
    assert "c-contradicts.json: chat 'c' contradicts the log: message 0" in contradicts
    assert "missing.json: No such file" in missing


def test_import_stores_everything_though_its_reader_leaves(sqlite_db, sqlite_log):
    command = [TUTORLOG, "import", CASES, "--db", sqlite_db]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert (process.returncode, len(sqlite_log.summaries())) == (0, 28)


def test_list_show_and_export_read_what_was_imported(sqlite_db):
    env = {**os.environ, "TUTORLOG_DB": sqlite_db}
    cli("import", CASES, env=env, check=True)
    assert len(json_lines(cli("--db", sqlite_db, "list", "--json").stdout)) == 28
    assert len(cli("list", "--kind", "teach", env=env).stdout.splitlines()) == 1 + 3
    earlier = json.loads(cli("show", "stuck-slot", "--at", "5", "--json", env=env).stdout)
    assert (earlier["version"], earlier["active_problem"]["call_id"]) == (5, "p1")
    assert json.loads(cli("export", "stuck-slot", env=env).stdout) == case("stuck-slot")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["show", "nope"], "no chat has the id 'nope'"),
        (["heal", "nope"], "no chat has the id 'nope'"),
        (["show", "c", "--at", "9"], "versions 1 to 1"),
        (["erase"], "either a chat or a learner"),
        (["list", "--db", "typo.db"], "typo.db: there is no such database"),
        (["list", "--db", CASES / "empty.json"], "empty.json: file is not a database"),
        (["import", CASES, "--db", "no/folder.db"], "no/folder.db: cannot open"),
        (["list", "--db", "mysql://u:secret@host/db"], "mysql:// is not supported"),
        (["list", "--db", "postgresql://u:secret@%2Fno%2Fsocket/db"], "No such file"),
        (["inspect", CASES, "--error-pattern", "("], "not a regular expression"),
    ],
)
def test_a_refusal_is_one_line_with_its_cause(sqlite_db, sqlite_log, tmp_path, arguments, cause):
    sqlite_log.start_chat(id="c")
    done = cli(*arguments, cwd=tmp_path, env={**os.environ, "TUTORLOG_DB": sqlite_db})
    (line,) = done.stderr.splitlines()
    assert (done.returncode, cause in line, "secret" in line) == (1, True, False)


def test_stored_text_cannot_control_the_terminal(tmp_path, sqlite_db):
    evil = "\x1b[2J\x9b\r\u202e\nfake"
    messages = reply(pose(evil, statement=evil)), result(evil, evil), result(evil, evil)
    path = save(tmp_path / "evil.json", record(*messages, id=evil, title=evil, kind=evil))
    for command in (["import", path, "--learner", evil], ["list"], ["list", "--json"]):
        output = cli(*command, "--db", sqlite_db, check=True).stdout
        assert "fake" in output
        assert not {*output} & {*"\x1b\x9b\u202e"}
        assert "\nfake" not in output


def test_a_terminal_gets_a_progress_bar_and_a_pipe_gets_clean_json():
    ours, theirs = pty.openpty()
    command = [TUTORLOG, "inspect", CASES, "--json"]
    env = {**os.environ, "TERM": "xterm"}
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=theirs, env=env, text=True)
    assert b"Replaying" in os.read(ours, 10_000)
    assert len(json_lines(done.stdout)) == 28
    os.close(ours)
    os.close(theirs)


def test_inspect_loads_no_web_model_or_postgres_library():
    command = [sys.executable, "-X", "importtime", TUTORLOG, "inspect", CASES]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "tutorlog.domain.chat" in loaded
    assert not loaded & {"fastapi", "uvicorn", "jinja2", "pydantic_ai", "openai", "psycopg"}
