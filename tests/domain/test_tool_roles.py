"""The law, the gate and the learner's view, for a host's own tools."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.chats import call, conclude, marker, pose, record, reply, result, text, user
from tutorlog import Contradiction, InvalidInput, Refused, TutorLog, repair
from tutorlog.domain.events import ChatStarted
from tutorlog.domain.messages import events_of
from tutorlog.domain.records import record_of

QUIZ = {
    "name": "quiz",
    "opens": "show_quiz",
    "closes": "grade_quiz",
    "statement": "question",
    "shown": ["options"],
    "solution": "answer",
    "skills": "topics",
    "outcome": "result",
    "verdict": "feedback",
    "solved": ["correct"],
    "dismissal": {"result": "skipped"},
}
ESSAY = {"name": "essay", "opens": "set_essay", "closes": "mark_essay", "statement": "title"}
ROLES = {"problems": [QUIZ, ESSAY], "questions": [{"name": "ask_student", "text": "words"}]}


def show(call_id="q"):
    shown = {"question": "2+2?", "options": ["3", "4"], "topics": ["sums"]}
    return call("show_quiz", call_id, **shown, answer="SECRET", note="PRIVATE", mode="PRIVATE")


def grade(call_id="g"):
    return call("grade_quiz", call_id, result="correct", feedback="Yes.", rung="PRIVATE")


def seen(log, chat):
    views = (log.state(chat), log.messages(chat), log.attempts(chat))
    return " ".join(view.model_dump_json() for view in views)


def quizzed(log):
    chat = log.start_chat(tool_roles=ROLES).id
    with log.turn(chat, text("Quiz me.")) as turn:
        step = turn.record_step(reply(show()))
        assert (step.results, step.state.active_problem, turn.ended) == ([], None, False)
        turn.record_result("q", "Shown.")
        assert turn.ended
    return chat


def test_a_hosts_clean_result_moves_the_slot_and_only_listed_arguments_show(log):
    chat = quizzed(log)
    problem = log.active_problem(chat)
    assert (problem.kind, problem.shown) == ("quiz", {"options": ["3", "4"]})
    log.record_step(chat, reply(grade()))
    log.record_result(chat, "g", "The grader is down.", is_error=True)
    assert log.state(chat).pending_problem
    assert "SECRET" not in seen(log, chat)
    log.record_step(chat, reply(grade()))
    log.record_result(chat, "g", "Graded.")
    (attempt,) = log.attempts(skill="sums")
    assert (attempt.solved, attempt.verdict, attempt.solution) == (True, "Yes.", "SECRET")
    assert "PRIVATE" not in seen(log, chat)
    assert log.heal(dry_run=True).chats == []


def test_the_gate_judges_in_order_in_the_hosts_words_even_when_ids_are_empty(sqlite_log):
    log, chat = sqlite_log, quizzed(sqlite_log)
    step = log.record_step(chat, reply(call("mark_essay", ""), grade(""), show(""), show("")))
    assert [(r.name, "`grade_quiz`" in r.text) for r in step.results] == [
        ("mark_essay", True),
        ("show_quiz", True),
    ]
    assert [c.position for c in step.open_calls] == [step.results[1].position - n for n in (2, 1)]
    for each in step.open_calls:
        state = log.record_result(chat, "", "Done.", position=each.position)
    assert state.active_problem.position == step.open_calls[1].position


@pytest.mark.parametrize("meanwhile", ["the closing call fails", "a dismissal"])
def test_a_clean_pose_is_stored_as_an_error_if_the_slot_has_changed(sqlite_log, meanwhile):
    log, chat = sqlite_log, quizzed(sqlite_log)
    log.record_step(chat, reply(grade(), show("next")))
    if meanwhile == "a dismissal":
        log.dismiss(chat, "q")
    log.record_result(chat, "g", "No.", is_error=meanwhile != "a dismissal")
    assert log.record_result(chat, "next", "Shown.").calls.acked == 1 + (meanwhile == "a dismissal")
    assert len(log.attempts(chat)) == 1
    assert "SECRET" not in seen(log, chat)


def test_a_dismissal_reaches_the_model_through_the_hosts_closing_tool(sqlite_log):
    log, chat = sqlite_log, quizzed(sqlite_log)
    log.dismiss(chat, "q")
    assert log.send(chat, text("Another.")).pending_dismissal is None
    told = log.transcript(chat, "anthropic")["messages"][-2]["content"][0]
    assert (told["name"], told["input"]) == ("grade_quiz", {"result": "skipped"})
    assert [(a.outcome, a.solution) for a in log.attempts(chat)] == [("dismissed", None)]


def test_an_answer_is_the_questions_result_and_the_turn_waits_for_the_last(sqlite_log):
    log, chat = sqlite_log, sqlite_log.start_chat(tool_roles=ROLES).id
    asking = [call("ask_student", n, words="Why?", options=["A"], key="PRIVATE") for n in "ab"]
    assert log.record_step(chat, reply(*asking)).state.status == "Waiting for input"
    for call_id, is_last in (("b", False), ("a", True)):
        with log.turn(chat, {"type": "answer", "call_id": call_id, "text": "So."}) as turn:
            assert turn.ended is not is_last
    assert [(m.kind, m.text) for m in log.messages(chat)][1:3] == [
        ("question", "Why?"),
        ("answer", "So."),
    ]
    assert "PRIVATE" not in seen(log, chat)
    with pytest.raises(Refused, match="no question 'a'"):
        log.send(chat, {"type": "answer", "call_id": "a", "text": "Again."})


@pytest.mark.parametrize("kind", ["practice", "agent"])
def test_a_private_tool_named_like_a_question_stays_private_after_an_export(sqlite_log, kind):
    log, chat = sqlite_log, sqlite_log.start_chat(kind=kind).id
    assert not log.record_step(chat, reply(call("recall", "r", prompt="PRIVATE"))).ends_turn
    log.record_result(chat, "r", "PRIVATE")
    moved = log.import_record({**log.export(chat), "id": "moved"}).id
    history = log.import_record(log.transcript(chat, "openai")).id
    assert "PRIVATE" not in seen(log, chat) + seen(log, moved) + seen(log, history)


@pytest.mark.parametrize(
    ("roles", "cause"),
    [
        ({"problems": [QUIZ], "questions": ["show_quiz"]}, "'show_quiz' has two roles"),
        ({"questions": ["conclude"]}, "'conclude' has two roles"),
        ({"problems": [QUIZ, {**ESSAY, "name": "quiz"}]}, "named 'quiz'"),
        ({"problems": [{**QUIZ, "shown": ["answer"]}]}, "'answer' would also be shown"),
        ({"problems": [{**ESSAY, "solved": ["yes"]}]}, "`outcome` must name"),
        ({"problems": [{**QUIZ, "shown": [" options"]}]}, "stray spaces"),
        ({"questions": [{"text": "words"}]}, "^[^;]*name: Field required$"),
        ({"problems": [{**ESSAY, "solutoin": "x"}]}, "solutoin"),
    ],
)
def test_roles_that_make_no_sense_are_refused(sqlite_log, roles, cause):
    with pytest.raises(InvalidInput, match=cause):
        sqlite_log.start_chat(tool_roles=roles)


def test_an_import_keeps_the_stored_roles_and_refuses_others(sqlite_db):
    messages = [user("Go."), reply(show()), result("q", "show_quiz")]
    with TutorLog(sqlite_db, tool_roles=ROLES) as log:
        log.import_record(record(messages[0]))
    with TutorLog(sqlite_db) as log:
        assert log.import_record(record(*messages)).active_problem.kind == "quiz"
        assert log.import_record({**log.export("c"), "id": "d"}).active_problem.kind == "quiz"
        with pytest.raises(Contradiction, match="tool roles"):
            log.import_record(record(*messages), tool_roles={"problems": [ESSAY]})


def test_a_history_takes_its_kind_from_its_roles_and_keeps_a_dismissal_hidden(sqlite_log):
    log, chat = sqlite_log, quizzed(sqlite_log)
    log.dismiss(chat, "q")
    log.send(chat, text("Another."))
    history = log.transcript(chat, "anthropic")
    moved = log.import_record(history, tool_roles=ROLES)
    assert (moved.kind, repair(history).state.kind) == ("practice", "agent")
    assert [(a.outcome, a.solution) for a in log.attempts(moved.id)] == [("dismissed", None)]
    reordered = {**ROLES, "problems": [ESSAY, QUIZ]}
    assert log.import_record(log.export(moved.id), tool_roles=reordered).outcome == "unchanged"


def test_a_records_own_roles_are_checked_and_win_over_the_logs(sqlite_db):
    with TutorLog(sqlite_db, tool_roles={"problems": [ESSAY]}) as log:
        log.import_record(record(user("Go."), toolRoles=ROLES))
        assert [kind.name for kind in log.tool_roles("c").problems] == ["quiz", "essay"]
        with pytest.raises(InvalidInput, match=r"toolRoles.*two roles"):
            log.import_record(record(id="d", toolRoles={"questions": ["problem"]}))
        with pytest.raises(Contradiction, match="tool roles"):
            log.import_record(record(id="d", toolRoles=ROLES), tool_roles={"questions": []})


@pytest.mark.parametrize("tool", ["recall", "search"])
def test_the_first_formats_export_gains_roles_only_if_it_needs_them(tool):
    started = ChatStarted("c", 1, {"kind": "agent", "title": "", "learner": None, "timestamp": 1})
    exported = record_of([started, *events_of(reply(call(tool, "r")), "c", 2)])
    assert exported.get("toolRoles") == ({"questions": []} if tool == "recall" else None)


IDS = st.sampled_from(["a", "b", ""])
CALLS = st.one_of(IDS.map(pose), IDS.map(conclude), IDS.map(lambda i: call("quiz", i)))
MESSAGES = st.one_of(
    st.builds(lambda calls, stop: reply(*calls, stopReason=stop), st.lists(CALLS, max_size=3),
              st.sampled_from(["toolUse", "toolUse", "aborted"])),
    st.builds(result, IDS, st.sampled_from(["problem", "conclude", ""]),
              st.just("It is already active."), error=st.booleans()),
    st.sampled_from([user("Hm."), marker("problem-dismissed")]),
)  # fmt: skip
RENAMED = {
    "problem": "show_quiz",
    "conclude": "grade_quiz",
    "quiz": "ask_student",
    "statement": "question",
    "modelSolution": "answer",
    "outcome": "result",
    "verdict": "feedback",
    "solved": "correct",
}


def test_renamed_tools_give_the_same_state_under_matching_roles(sqlite_log):
    def outline(report):
        # The gate alone answers our own tools, so only a host's are open calls.
        state = report.model_dump(exclude={"id", "open_calls", "findings"})
        for key in ("active_problem", "result_blind_problem"):
            state[key] = state[key] and (state[key]["position"], state[key]["statement"])
        endings = [(a.position, a.solved, a.solution) for a in sqlite_log.attempts(report.id)]
        return state, endings, [(finding.kind, finding.position) for finding in report.findings]

    @given(st.lists(MESSAGES, max_size=12))
    def check(messages):
        chat = str(sqlite_log.feed_head())
        written = json.dumps(record(*messages, id=chat))
        ours = sqlite_log.import_record(json.loads(written))
        for name, other in RENAMED.items():
            written = written.replace(f'"{name}"', f'"{other}"')
        roles = {"problems": [QUIZ], "questions": ["ask_student"]}
        theirs = {**json.loads(written), "id": f"{chat}-renamed"}
        assert outline(sqlite_log.import_record(theirs, tool_roles=roles)) == outline(ours)

    check()


@pytest.mark.parametrize("statement", [{}, {"question": " "}, {"question": {"text": "2+2?"}}])
def test_a_pose_with_nothing_to_read_is_refused(sqlite_log, statement):
    chat = sqlite_log.start_chat(tool_roles=ROLES).id
    step = sqlite_log.record_step(chat, reply(call("show_quiz", "q", **statement)))
    assert step.results[0].is_error
    assert not step.open_calls
    assert "question: must be the problem's text" in step.model_dump_json()


def test_a_questions_option_shows_its_label_or_text_and_nothing_else(sqlite_log):
    chat = sqlite_log.start_chat(tool_roles=ROLES).id
    options = ["a", 0, {"label": "b", "text": "PRIVATE"}, {"text": "c", "why": "PRIVATE"}]
    sqlite_log.record_step(chat, reply(call("ask_student", "a", words="Which?", options=options)))
    assert sqlite_log.messages(chat)[0].choices == ["a", "0", "b", "c"]


def test_a_plain_string_is_a_text_input(sqlite_log):
    chat = sqlite_log.start_chat().id
    first = sqlite_log.send(chat, "Hi.", idempotency_key="k")
    assert sqlite_log.send(chat, text("Hi."), idempotency_key="k") == first
    with sqlite_log.turn(chat, "next"):
        said = [(message.kind, message.text) for message in sqlite_log.messages(chat)]
    assert said == [("text", "Hi."), ("text", "next")]
