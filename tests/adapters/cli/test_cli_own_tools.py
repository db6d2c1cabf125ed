"""`--tool-roles`, and `practice` on chats with declared tools."""

import json
import os

import pytest

from support.chats import call, cli, json_lines, record, reply, result, user
from support.needs import ROOT
from support.own_tools import ROLES, ROLES_FILE, ask, show
from tutorlog import InvalidInput
from tutorlog.adapters.cli.tool_roles import read_roles


def test_the_commands_that_read_files_take_roles(tmp_path):
    chats = tmp_path / "chats"
    chats.mkdir()
    stuck = record(user("Go."), reply(show()), result("q", "show_quiz", "No.", error=True))
    (chats / "stuck.json").write_text(json.dumps(stuck))
    (chats / "roles.json").write_text(json.dumps(ROLES), "utf-16")
    for command in (
        ["inspect"],
        ["import", "--db", tmp_path / "chats.db"],
        ["repair", "--out", tmp_path / "out"],
    ):
        done = cli(*command, chats, "--json", "--tool-roles", chats / "roles.json")
        assert done.returncode == 0, done.stderr
        (chat,) = json_lines(done.stdout)
        assert [finding["kind"] for finding in chat["findings"]] == ["phantom_problem"]


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ("# Soon.", "declares nothing"),
        ('{"questions": [}', "not valid JSON at line 1"),
        ("questions = [ask]", "not valid TOML"),
        (ROLES_FILE.read_text() + 'questions = ["ask"]', "problems.1.questions"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, written, cause):
    (tmp_path / "roles").write_text(written)
    with pytest.raises(InvalidInput, match=f"roles: .*{cause}"):
        read_roles(tmp_path / "roles")


def test_practice_answers_a_question_and_leaves_a_hosts_problems_alone(sqlite_db, sqlite_log):
    log = sqlite_log
    asked = log.start_chat(tool_roles={"questions": ROLES["questions"]}).id
    log.record_step(asked, reply(ask()))
    done = cli("practice", asked, "--db", sqlite_db, input="Why not?\n")
    assert "Are you sure?\n- Yes" in done.stdout
    assert [(m.kind, m.text) for m in log.messages(asked)][1] == ("answer", "Why not?")
    hosted = log.start_chat(tool_roles=ROLES).id
    done = cli("practice", hosted, "--db", sqlite_db, input="Hi.\n")
    assert (done.returncode, log.state(hosted).version) == (1, 1)
    assert "cannot run" in done.stderr


def test_practice_with_a_hosts_agent_shows_the_listed_arguments(sqlite_db, sqlite_log):
    log, env = sqlite_log, {**os.environ, "OPENAI_API_KEY": "x"}
    words = "practice", "--db", sqlite_db, "--agent", "pydantic_ai_agent:agent"
    cli(*words, "--tool-roles", ROLES_FILE, input="", cwd=ROOT / "examples", env=env)
    (chat,) = (state.id for state in log.summaries())
    log.record_step(chat, reply(call("show_quiz", "q", question="Q?", options=["A"], answer="KEY")))
    log.record_result(chat, "q", "Shown.")
    done = cli(*words, chat, input="", cwd=ROOT / "examples", env=env)
    assert "  Q?\n  - A\n" in done.stdout
    assert "KEY" not in done.stdout
