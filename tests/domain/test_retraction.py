"""Held turns, approvals and retraction."""

import contextlib
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.chats import call, conclude, pose, posed_chat, reply, text, thinking
from support.provider_rules import check
from tutorlog import Refused, TurnRunning, repair

CONTINUE, REGENERATE = {"type": "continue"}, {"type": "regenerate"}


def edit(words):
    return {"type": "edit", "text": words}


def texts(log, chat, **options):
    return [message.text for message in log.messages(chat, **options)]


def test_a_held_turn_can_take_a_reply_back_once_and_ask_again(log):
    chat = log.start_chat().id
    with log.turn(chat, text("Hi."), hold=True) as turn:
        turn.record_step(reply(text("Rude.")))
        assert turn.ended
        with pytest.raises(TurnRunning):
            log.send(chat, text("Meanwhile."))
        turn.retract_step()
        assert not turn.ended
        assert "Rude." not in str(turn.transcript("openai"))
        with pytest.raises(Refused, match="no reply"):
            turn.retract_step()
        turn.record_step(reply(text("Kind.")))
    assert (texts(log, chat), log.state(chat).turn_running) == (["Hi.", "Kind."], False)
    assert "Rude." in str(log.export(chat))


def test_regenerate_and_edit_close_the_calls_that_they_take_back(sqlite_log):
    log, chat = sqlite_log, sqlite_log.start_chat().id
    log.send(chat, text("Hi."))
    log.record_step(chat, reply(text("Wait."), call("read", "r")))
    state = log.send(chat, REGENERATE)
    assert (state.open_calls, state.needs_continuation, state.calls.dangling) == ([], True, 1)
    log.send(chat, edit("Hello."))
    assert log.transcript(chat, "openai") == {"messages": [{"role": "user", "content": "Hello."}]}
    assert texts(log, chat) == ["Hello."]
    assert [finding.kind for finding in log.report(chat).findings] == ["unanswered_input"]
    assert repair(log.export(chat)).changes == []


@pytest.mark.parametrize("taking", [REGENERATE, edit("Other.")])
@pytest.mark.parametrize(
    ("cause", "happens"),
    [
        ("a move of the slot", lambda log, chat: log.record_step(chat, reply(conclude()))),
        ("a dismissal", lambda log, chat: log.dismiss(chat, "p1")),
        ("a compaction", lambda log, chat: log.compact(chat, "So far.", log.messages(chat)[0].id)),
        (
            "an approval",
            lambda log, chat: (
                log.record_step(chat, reply(call("pay", "c"))),
                log.await_approval(chat, "c"),
            ),
        ),
    ],
)
def test_what_a_retraction_cannot_cross(sqlite_log, taking, cause, happens):
    chat = posed_chat(sqlite_log)
    sqlite_log.send(chat, text("7"))
    happens(sqlite_log, chat)
    with pytest.raises(Refused, match=f"would cross {cause}"):
        sqlite_log.send(chat, taking)


def test_work_on_a_problem_cannot_be_edited(sqlite_log):
    chat = posed_chat(sqlite_log)
    sqlite_log.send(chat, thinking("7", commit=True))
    with pytest.raises(Refused, match="only a text"):
        sqlite_log.send(chat, edit("8"))


def awaiting(log):
    chat = log.start_chat().id
    with log.turn(chat, text("Go.")) as turn:
        turn.record_step(reply(pose(), call("pay", "a"), call("pay", "b")))
        turn.await_approval("a")
        assert not turn.ended
        turn.await_approval("b")
        assert turn.ended
    return chat


def test_an_approval_outlives_its_turn_and_resumes_beside_a_pose_and_a_dismissal(log):
    chat = awaiting(log)
    report = log.report(chat)
    assert ([c.awaiting for c in report.open_calls], report.findings) == (["approval"] * 2, [])
    log.dismiss(chat, "p1")
    with log.turn(chat, CONTINUE) as turn:
        turn.record_result("b", "Paid.")
        state = turn.record_result("a", "Denied.", is_error=True)
    assert (state.pending_dismissal, state.calls.dangling, state.turn_running) == ("p1", 0, False)


def test_any_other_input_denies_first(sqlite_log):
    chat = awaiting(sqlite_log)
    assert sqlite_log.send(chat, text("No.")).calls.errored == 2
    assert "not approved" in sqlite_log.transcript(chat, "openai")["messages"][-2]["content"]


MOVES = [
    lambda log, chat, n: log.send(chat, text(f"Typed {n}.")),
    lambda log, chat, n: log.send(chat, edit(f"Typed {n}.")),
    lambda log, chat, n: log.send(chat, REGENERATE),
    lambda log, chat, n: log.retract_step(chat),
    lambda log, chat, n: log.record_step(chat, reply(text(f"Said {n}."))),
    lambda log, chat, n: log.record_step(chat, reply(text(f"Said {n}."), call("read", "r"))),
    lambda log, chat, n: log.record_step(chat, reply(pose(), conclude())),
    lambda log, chat, n: log.record_result(chat, "r", "Done."),
    lambda log, chat, n: log.await_approval(chat, "r"),
    lambda log, chat, n: log.update(chat, title=str(n)),
]


def test_the_model_the_learner_and_an_import_of_the_export_all_agree(sqlite_log):
    log = sqlite_log

    @given(st.lists(st.sampled_from(MOVES), max_size=14))
    def agree(moves):
        chat = log.start_chat().id
        for number, move in enumerate([MOVES[0], *moves]):
            with contextlib.suppress(Refused):
                move(log, chat, number)
            sent = log.transcript(chat, "openai")
        check("openai", sent, owed=log.state(chat).needs_continuation)
        heard = [m["content"] for m in sent["messages"] if m["role"] != "tool" and m["content"]]
        shown = [m for m in log.messages(chat) if m.kind in ("text", "reply")]
        assert [message.text for message in shown] == heard
        for message in log.messages(chat):
            assert log.messages(chat, limit=1, cursor=message.position - 1)[0] == message
        moved = log.import_record({**log.export(chat), "id": f"{chat}-moved"})
        # An alias holds its call's position, which a change of title moves.
        unaliased = [
            re.sub(r"_\d+", "", str(t)) for t in (log.transcript(moved.id, "openai"), sent)
        ]
        assert (unaliased[0], texts(log, moved.id)) == (unaliased[1], texts(log, chat))
        assert moved.needs_continuation == log.state(chat).needs_continuation

    agree()
