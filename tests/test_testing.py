import tempfile

import pytest

from tutorlog import Failure, TutorFailed, run_turn
from tutorlog.testing import ScriptedTutor, call, conclude, pose, reply, temporary_log


def test_a_script_meets_the_real_gate():
    tutor = ScriptedTutor(["Try this. ", pose("1 + 1?", "2")])
    events = []
    with temporary_log() as log:
        chat = log.start_chat().id
        run_turn(log, chat, {"type": "text", "text": "Quiz me."}, tutor, on_event=events.append)
        tutor.then(pose("Too soon", "x"), [conclude(), pose("2 + 2?", "4")], "Unused.")
        assert (
            run_turn(log, chat, {"type": "text", "text": "2"}, tutor).active_problem.statement
            == "2 + 2?"
        )
        assert [attempt.outcome for attempt in log.attempts(chat)] == ["solved", None]
    assert [event.text for event in events if event.type == "delta"] == ["Try", " this.", " "]
    assert "already active" in tutor.transcripts[-1][-1]["content"]
    assert list(tutor.remaining) == [["Unused."]]


def test_failures_and_the_end_of_a_script():
    tutor = ScriptedTutor(["Half a", Failure.CUT])
    with temporary_log() as log:
        chat = log.start_chat().id
        with pytest.raises(TutorFailed, match="broke off"):
            run_turn(log, chat, {"type": "text", "text": "Hi."}, tutor)
        assert log.messages(chat).items[-1].text == "Half a"
        with pytest.raises(TutorFailed, match="no step 2"):
            run_turn(log, chat, {"type": "continue"}, tutor)
    with pytest.raises(TypeError, match="not <function conclude"):
        ScriptedTutor(conclude)


def test_a_temporary_log_takes_options_and_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with temporary_log(tool_roles={"questions": ["ask"]}) as log:
        chat = log.start_chat().id
        log.record_step(chat, reply(call("ask", question="Why?")))
        assert log.state(chat).pending_question
        assert list(tmp_path.iterdir())
    assert not list(tmp_path.iterdir())
