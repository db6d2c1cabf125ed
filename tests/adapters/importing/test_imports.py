"""Importing a record that the log already knows."""

from itertools import product

import pytest

from support.chats import (
    call,
    conclude,
    marker,
    pose,
    posed_chat,
    record,
    reply,
    result,
    text,
    user,
)
from tutorlog import Contradiction, TurnRunning, TutorLog

START = [user("Quiz me."), reply(pose()), result("p1", "problem")]


@pytest.fixture
def log(sqlite_log):
    return sqlite_log


def test_the_same_record_and_one_that_the_log_has_outgrown_change_nothing(log):
    log.import_record(record(*START))
    assert log.import_record(record(*START)).outcome == "unchanged"
    log.update("c", title="Renamed")
    assert log.import_record(record(*START)).outcome == "unchanged"
    state = log.send("c", text("More."))
    for older in (record(*START), record(*START[:1], title="Old"), log.export("c")):
        assert log.import_record(older).outcome == "unchanged"
    assert log.state("c") == state


def test_a_grown_record_appends_and_updates_its_other_fields(log):
    log.import_record(record(*START[:2], tag="old"), learner="l")
    grown = record(*START, title="Longer", updatedAt="2026-11-01T00:00:00Z", mood="calm")
    imported = log.import_record(grown)
    assert (imported.outcome, imported.title, imported.pending_problem) == (
        "updated",
        "Longer",
        True,
    )
    assert log.export("c") == {**grown, "learner": "l"}


def test_a_renamed_record_updates_the_title_unless_it_is_older(log):
    log.import_record(record(*START))
    assert log.import_record(record(*START, title="New")).title == "New"
    assert log.import_record(record(*START)).title == "New"
    assert log.import_record(record(*START, title="Old", updatedAt="2020-01-01")).title == "New"


def test_a_contradiction_names_the_first_message_that_differs(log):
    state = log.import_record(record(*START))
    with pytest.raises(Contradiction, match=r"'c'.*message 1 \(id 'm1'\)"):
        log.import_record(record(START[0], reply(pose("other")), user("A"), user("B")))
    assert log.state("c").version == state.version


def test_an_import_can_name_a_missing_learner_but_not_replace_one(log):
    first = log.import_record(record(*START))
    named = log.import_record(record(*START), learner="l")
    assert (named.learner, named.updated_at) == ("l", first.updated_at)
    assert len(log.attempts(learner="l")) == 1
    assert log.export("c") == record(*START, learner="l")
    with pytest.raises(Contradiction, match="belongs to learner 'l'"):
        log.import_record(record(*START), learner="other")


def test_an_import_does_not_grow_a_chat_under_a_running_turn(log):
    log.import_record(record(user("Quiz me.")))
    with log.turn("c", {"type": "continue"}), pytest.raises(TurnRunning):
        log.import_record(record(*START))


def test_a_live_chat_moves_to_another_log_through_its_export(log, tmp_path):
    chat = posed_chat(log, kind="teach", learner="l", picks=[{"id": "s", "name": "Skill"}])
    log.update(chat, coverage=0.25)
    log.dismiss(chat, "p1")
    with TutorLog(tmp_path / "other.db") as other:
        other.import_record(log.export(chat))
        assert other.export(chat) == log.export(chat)
        assert other.state(chat).model_dump(exclude={"version"}) == log.state(chat).model_dump(
            exclude={"version"}
        )


def test_results_out_of_order_give_the_same_attempts_and_no_frozen_gate(log):
    step = reply(conclude(), pose("p2"), pose("p3"))
    refusal = result("p3", "problem", "A problem is already active.", error=True)
    results = [result("c1", "conclude"), result("p2", "problem"), refusal]
    for name, order in {"ab": (0, 1, 2), "ba": (2, 1, 0), "gap": (0, 2, 1)}.items():
        report = log.import_record(record(*START, step, *(results[n] for n in order), id=name))
        assert [finding.kind for finding in report.findings] == ["phantom_problem"]
        assert [attempt.outcome for attempt in log.attempts(name)] == ["solved", None]


def test_a_problem_that_was_never_concluded_keeps_its_solution_hidden(log):
    dismissal = marker("problem-dismissed", problemCallId="p2")
    second = [reply(pose("p2")), result("p2", "problem")]
    log.import_record(
        record(*START, *second, reply(conclude()), dismissal, result("c1", "conclude"))
    )
    endings = [(attempt.outcome, attempt.solution) for attempt in log.attempts("c")]
    assert endings == [("superseded", None), ("dismissed", None)]


TALK = [user("Quiz me."), {"role": "assistant", "content": "Ready?", "refusal": None}, user("Yes.")]
CACHED = user([{**text("Quiz me."), "cache_control": {"type": "ephemeral"}}])
TALKS = {
    "plain": TALK,
    "stamped": [{**message, "id": f"x{n}", "timestamp": 5} for n, message in enumerate(TALK)],
    "split": [CACHED, reply(text("Well."), stop_reason="end_turn"), reply(text("Go?")), TALK[2]],
}
DATES = {"createdAt": "2026-01-01T00:00:00Z", "updatedAt": "2026-01-02T00:00:00Z"}
POSES = {
    "record": START[1:],
    "openai": [
        {"role": "assistant", "tool_calls": [{"id": "p", "function": {"name": "problem"}}]},
        {"role": "tool", "tool_call_id": "p", "content": "Done."},
    ],
    "anthropic": [
        reply({"type": "tool_use", "id": "p", "name": "problem", "input": {}}),
        user([{"type": "tool_result", "tool_use_id": "p", "content": "Done."}]),
    ],
}


@pytest.mark.parametrize("calls", POSES)
@pytest.mark.parametrize("talk", TALKS)
def test_a_file_can_grow_into_showing_its_format(log, talk, calls):
    whole = [*TALKS[talk], *POSES[calls], user("Hm.")]
    keys = [{}, DATES, {**DATES, "title": "T"}, {"model": "claude"}, {**DATES, "system": "Help."}]
    for number, (fields, step) in enumerate(product(keys, (1, len(TALKS[talk])))):
        chat = f"h{number}"
        sizes = [*range(step, len(whole), step), len(whole)]
        saved = [{"id": chat, **fields, "messages": whole[:size]} for size in sizes]
        first, *later = map(log.import_record, saved)
        assert (first.outcome, {each.outcome for each in later}) == ("created", {"updated"})
        assert (later[-1].pending_problem, later[-1].calls.acked) == (True, 1)
        assert str(log.export(chat)["messages"]).count("Yes.") == 1
        assert "Help." in str(log.export(chat)) or "system" not in fields
        assert {log.import_record(each).outcome for each in saved} == {"unchanged"}
        edited = [user("No.") if message is whole[-4] else message for message in whole]
        index = len(log.export(chat)["messages"]) - 4
        with pytest.raises(Contradiction, match=f"message {index} "):
            log.import_record({**saved[-1], "messages": edited})


def test_dates_do_not_make_a_history_a_chat_record(log):
    for fields in (DATES, {**DATES, "id": "h", "title": "Quiz me.", "system": "Help."}):
        imported = log.import_record({**fields, "messages": TALK})
        assert (imported.kind, imported.title) == ("agent", "Quiz me.")
    assert log.export("h")["messages"][0]["content"] == [text("Help.")]


def test_a_changed_or_added_system_prompt_is_a_contradiction(log):
    for chat, fields in {"changed": {"system": "Help."}, "added": {}}.items():
        log.import_record({"id": chat, **fields, "messages": TALK})
        with pytest.raises(Contradiction, match="message 0 "):
            log.import_record({"id": chat, "system": "Other.", "messages": TALK})


@pytest.mark.parametrize("column", ["[]", "null"])
def test_an_empty_column_of_calls_does_not_hide_anthropics(sqlite_log, column):
    rows = [{**message, "tool_calls": column} for message in [user("Hi."), *POSES["anthropic"]]]
    assert sqlite_log.import_record(rows).calls.acked == 1


def test_a_lone_text_block_is_its_words(sqlite_log):
    assert sqlite_log.import_record([user(text("Hi."))]).title == "Hi."


def test_a_complete_record_keeps_a_system_key_and_cannot_grow_to_lose_it(log):
    whole = {"id": "r", "title": "T", **DATES, "system": "Help.", "messages": TALKS["stamped"]}
    log.import_record(whole)
    with pytest.raises(Contradiction, match="message 0 "):
        log.import_record({**whole, "messages": TALKS["stamped"] + POSES["anthropic"]})
    assert log.export("r") == whole


def test_a_records_own_learner_is_not_overruled(log):
    with pytest.raises(Contradiction, match="names the learner 'own'"):
        log.import_record(record(learner="own"), learner="other")


@pytest.mark.parametrize("limit", [None, 1])
def test_the_learner_sees_only_results_that_answer_a_question(log, limit):
    messages = [
        reply(call("quiz", "q", question="Which?"), pose()),
        user("Hm."),
        result("p1", "quiz", "Mislabelled."),
        result("q", "", "The first."),
        result("q", "quiz", "Duplicate."),
    ]
    log.import_record(record(*messages))
    last = log.messages("c", limit=limit, newest_first=True)[0]
    assert (last.kind, last.text) == ("answer", "The first.")
    assert [m.kind for m in log.messages("c")] == ["question", "problem", "text", "answer"]


def test_an_export_names_the_learner_that_the_chat_has_now(log):
    log.import_record(record(*START[:1], learner="first"))
    log.update("c", learner="second")
    assert log.import_record(record(*START, learner="first")).learner == "second"
    assert log.export("c")["learner"] == "second"
