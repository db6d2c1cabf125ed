"""The rules of commands, through the Python API."""

import json

import pytest

from support.chats import SOLUTION, call, conclude, pose, posed_chat, reply, text, thinking
from tutorlog import InvalidInput, Refused, TextInput, TooLarge, UnknownChat
from tutorlog.domain import wording


@pytest.fixture
def log(sqlite_log):
    return sqlite_log


def roles(log, chat):
    return [m.get("customType", m["role"]) for m in log.export(chat)["messages"]]


def test_a_conclude_and_a_pose_in_one_step_see_each_other(log):
    chat = posed_chat(log)
    step = log.record_step(chat, reply(conclude(), pose("p2", statement="Next.")))
    assert [(r.call_id, r.is_error) for r in step.results] == [("c1", False), ("p2", False)]
    assert step.ends_turn
    assert log.active_problem(chat).statement == "Next."


@pytest.mark.parametrize(
    ("calls", "answer"),
    [
        ([pose(), pose("p2")], wording.already_active("conclude")),
        ([conclude()], wording.nothing_active("problem")),
        ([pose(), conclude()], wording.JUST_POSED),
        ([pose(modelSolution=" ")], "modelSolution"),
        ([pose(mode="guess")], "mode"),
        ([{**pose(), "arguments": '{"statement": "cut'}], "statement"),
        ([{**pose(), "arguments": None}], "statement"),
    ],
)
def test_the_gate_tells_the_model_why_it_refused(log, calls, answer):
    chat = log.start_chat().id
    last = log.record_step(chat, reply(*calls)).results[-1]
    assert last.is_error
    assert answer in last.text


def test_a_call_that_the_length_limit_may_have_cut_is_refused(log):
    step = log.record_step(posed_chat(log), reply(conclude(), pose("p2"), stopReason="length"))
    assert [answer.text for answer in step.results] == [wording.CONCLUDED, wording.CUT_SHORT]


def test_an_acked_conclude_or_a_refusal_does_not_end_the_turn(log):
    chat = posed_chat(log)
    assert not log.record_step(chat, reply(pose("p2"))).ends_turn
    assert not log.record_step(chat, reply(conclude())).ends_turn
    assert log.record_step(chat, reply(text("Good."))).ends_turn


def test_twice_encoded_arguments_are_read_as_meant_and_stored_as_written(log):
    chat = log.start_chat(picks=[{"id": "s1", "name": "Adding"}]).id
    written = pose(
        statement='"Add."', modelSolution='"2"', mode='"recall"', target='["Adding", "x"]'
    )
    closing = conclude(outcome='"solved"', rung="null", missClass='"cue"', retest="true")
    log.record_step(chat, reply(written))
    log.record_step(chat, reply(closing))
    (attempt,) = log.attempts(chat)
    assert (attempt.statement, attempt.solution, attempt.mode) == ("Add.", "2", "recall")
    assert (attempt.targets, attempt.outcome, attempt.rung) == (["s1", "x"], "solved", None)
    assert (attempt.miss_class, attempt.retest) == ("cue", True)
    assert log.export(chat)["messages"][1]["content"] == [written]


@pytest.mark.parametrize("solution", ["null", "[1, 2]", "true", '"quoted"', "42"])
def test_a_solution_that_looks_like_json_stays_as_it_is(log, solution):
    chat = log.start_chat().id
    log.record_step(chat, reply(pose(modelSolution=solution)))
    log.record_step(chat, reply(conclude()))
    assert log.attempts(chat)[0].solution == solution


def test_the_label_is_all_that_a_commit_changes_for_the_model(log):
    chat = posed_chat(log)
    log.send(chat, {"type": "thinking", "problemCallId": "p1", "text": "7/12"})
    log.send(chat, thinking("7/12", commit=True))
    contents = [message["content"] for message in log.export(chat)["messages"][-2:]]
    assert contents == ["Working:\n7/12", "Final answer:\n7/12"]
    assert (log.attempts(chat)[0].submissions, log.attempts(chat)[0].commits) == (2, 1)


@pytest.mark.parametrize(
    ("given", "error", "cause"),
    [
        (text(" \n"), Refused, "blank"),
        (thinking(""), Refused, "blank"),
        (thinking("x", "p2"), Refused, "not the active problem"),
        (thinking("x", position=99), Refused, "stale"),
        ({"type": "next"}, Refused, "still active"),
        ({"type": "continue"}, Refused, "owes no reply"),
        ({"type": "shout"}, InvalidInput, "type"),
        ({"type": "text"}, InvalidInput, "text"),
        (thinking("x", comit=True), InvalidInput, "comit"),
        (7, InvalidInput, "input"),
        (text("x" * 33 * 2**20), TooLarge, "32 MiB"),
    ],
    ids=range(11),
)
def test_a_refused_input_appends_nothing(log, given, error, cause):
    chat = posed_chat(log)
    before = log.state(chat)
    with pytest.raises(error, match=cause):
        log.send(chat, given)
    assert log.state(chat) == before


@pytest.mark.parametrize(
    "given", [TextInput(text="Easier."), {"type": "next"}, {"type": "continue"}]
)
def test_the_next_input_after_a_dismissal_brings_the_pair_once(log, given):
    chat = posed_chat(log)
    state = log.dismiss(chat, "p1")
    assert (state.pending_dismissal, state.needs_continuation) == ("p1", False)
    assert log.send(chat, given).needs_continuation
    log.send(chat, text("Well?"))
    messages = log.export(chat)["messages"]
    assert roles(log, chat)[3:6] == ["problem-dismissed", "assistant", "toolResult"]
    assert messages[4]["content"] == [call("conclude", "call_conc_p1", outcome="dismissed")]
    assert messages[5]["content"] == [text(wording.CONCLUDED)]
    assert roles(log, chat).count("toolResult") == 2
    assert [(a.outcome, a.solution) for a in log.attempts(chat)] == [("dismissed", None)]


def test_both_tools_are_refused_while_a_dismissal_is_pending(log):
    chat = posed_chat(log)
    log.dismiss(chat, "p1")
    step = log.record_step(chat, reply(conclude(), pose("p2")))
    assert [r.text for r in step.results] == [wording.SET_ASIDE] * 2
    assert step.ends_turn
    assert step.state.pending_dismissal == "p1"


def test_a_position_tells_problems_with_one_id_apart(log):
    chat = posed_chat(log)
    first = log.active_problem(chat)
    log.record_step(chat, reply(conclude(), pose("p1")))
    with pytest.raises(Refused, match="stale"):
        log.dismiss(chat, "p1", position=first.position)
    assert not log.dismiss(chat, "p1", position=log.active_problem(chat).position).pending_problem


def test_results_are_taken_only_for_open_calls_to_the_callers_tools(log):
    chat = log.start_chat().id
    step = log.record_step(chat, reply(pose(), call("read", "r", n=1), call("read", "r", n=2)))
    assert [c.arguments for c in step.open_calls] == [{"n": 1}, {"n": 2}]
    for call_id, options, cause in [
        ("p1", {}, "only the gate"),
        ("other", {}, "waits for a result"),
        ("r", {"position": 1}, "position 1"),
        ("r", {"position": step.open_calls[1].position}, "answer it first"),
    ]:
        with pytest.raises(Refused, match=cause):
            log.record_result(chat, call_id, "x", **options)
    log.record_result(chat, "r", "one")
    assert log.record_result(chat, "r", "two", is_error=True).open_calls == []
    with pytest.raises(Refused):
        log.record_result(chat, "r", "three")


def test_a_reply_in_another_format_than_the_one_named_is_refused(log):
    block = {"type": "tool_use", "id": "t", "name": "problem", "input": {}}
    with pytest.raises(InvalidInput, match="'anthropic' format"):
        log.record_step(log.start_chat().id, reply(block), format="openai")
    with pytest.raises(InvalidInput, match="type=tool-call"):
        log.record_step(log.start_chat().id, reply({"type": "tool-call"}))


def test_picks_become_the_first_message_and_are_limited(log):
    picks = [{"id": f"s{n}", "name": f"Skill {n}", "statement": "True."} for n in range(65)]
    (first,) = log.export(log.start_chat(picks=picks[:64]).id)["messages"]
    assert (first["customType"], first["details"]["propositions"]) == ("graph-context", picks[:64])
    assert "Skill 63 (id: s63): True." in first["content"]
    with pytest.raises(InvalidInput, match="picks"):
        log.start_chat(picks=picks)


def test_only_a_teach_chat_has_a_coverage_and_only_a_practice_chat_a_next(log):
    teach, practice = log.start_chat(kind="teach").id, log.start_chat().id
    state = log.update(teach, coverage=0.5, title="New")
    assert (state.coverage, state.title, state.phase) == (0.5, "New", "probe")
    assert log.update(teach, coverage=0.5) == state
    with pytest.raises(InvalidInput, match="coverage"):
        log.update(teach, coverage=2)
    with pytest.raises(Refused, match="teach"):
        log.update(practice, coverage=0.5)
    with pytest.raises(Refused, match="practice"):
        log.send(teach, {"type": "next"})


def test_compaction_keeps_the_log_and_needs_a_real_message(log):
    chat = posed_chat(log)
    before = log.export(chat)["messages"]
    with pytest.raises(Refused, match="no message"):
        log.compact(chat, "So far.", "nowhere")
    assert log.compact(chat, "So far.", before[1]["id"]).pending_problem
    *kept, added = log.export(chat)["messages"]
    assert (kept, added["details"]) == (before, {"firstKeptMessageId": before[1]["id"]})


def test_ids_are_unique_and_unknown_ones_are_named(log):
    log.start_chat(id="mine")
    with pytest.raises(Refused, match="'mine' already exists"):
        log.start_chat(id="mine")
    for read in (log.state, log.messages, log.attempts, log.export, log.events, log.report):
        with pytest.raises(UnknownChat, match="'nope'"):
            read("nope")


def test_a_learner_sees_no_thinking_no_error_text_and_no_early_solution(log):
    chat = log.start_chat(tool_roles={"questions": ["quiz"]}).id
    thought = {"type": "thinking", "thinking": SOLUTION}
    log.record_step(chat, reply(thought, text(f"<think>{SOLUTION}</think>Here."), pose()))
    log.record_step(chat, reply(pose("p2", statement="Refused."), call("quiz", "q", key=SOLUTION)))
    seen = [log.state(chat).model_dump_json()]
    log.record_result(chat, "q", SOLUTION, is_error=True)
    log.record_step(chat, reply(text("Cut"), stopReason="error", errorMessage=SOLUTION))
    log.compact(chat, SOLUTION, log.export(chat)["messages"][0]["id"])
    log.dismiss(chat, "p1")
    log.send(chat, text("Another."))
    seen += [read(chat).model_dump_json() for read in (log.state, log.messages, log.attempts)]
    assert SOLUTION not in json.dumps(seen)
    assert "Refused." not in json.dumps(seen)
    kinds = [message.kind for message in log.messages(chat)]
    assert kinds == ["reply", "problem", "question", "failure", "dismissal", "text"]

    log.record_step(chat, reply(pose("p3")))
    log.record_step(chat, reply(conclude()))
    assert log.messages(chat)[-1].solution == SOLUTION
