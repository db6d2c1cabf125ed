"""A chat that outgrows its model's window goes on, with what a tutor needs to know."""

import json

import pytest

from support.chats import call, reply, text
from support.provider import Failure as HttpError
from support.provider import Reply
from support.turns import CONCLUDE, CONTINUE, POSE
from tutorlog import Failure

OVERFLOW = HttpError(400, "This model's maximum context length is 4000 tokens.")


@pytest.mark.parametrize(
    ("summary", "kept"),
    [(Reply("They mix up sums."), "They mix up sums."), (HttpError(500), "left out")],
)
def test_an_overflow_compacts_and_keeps_picks_attempts_and_the_active_problem(
    learner, provider, summary, kept
):
    log = learner.log
    learner.chat = log.start_chat(picks=[{"id": "add", "name": "Adding thirds"}]).id
    learner.sends(text("Quiz me."), Reply(POSE))
    learner.sends(text("7/12"), Reply(CONCLUDE, POSE))
    fill(learner)
    state = learner.sends(text("Help."), OVERFLOW, summary, Reply("Use twelfths."))
    assert (learner.heard, state.pending_problem) == ("Use twelfths.", True)
    assert "tools" not in provider.requests[-2]
    sent = json.dumps(provider.requests[-1]["messages"][1:])
    assert all(
        words in sent for words in (kept, "Adding thirds", "(solved) Right.", "modelSolution")
    )
    assert ("Guess 59." in sent, "Guess 30." in sent) == (True, False)
    assert "They mix" not in learner.read

    learner.sends(text("And?"), Reply("Add them."))
    before, after = (request["messages"] for request in provider.requests[-2:])
    assert after[: len(before)] == before


def test_a_huge_result_does_not_push_out_the_words_that_led_to_it(learner, provider):
    log = learner.log
    fill(learner, 30)
    log.send(learner.chat, text("Look it up."))
    log.record_step(learner.chat, reply(call("read", "r")))
    log.record_result(learner.chat, "r", "page " * 9000)
    learner.sends(CONTINUE, OVERFLOW, Reply("Notes."), Reply("Found it."))
    assert "Look it up." in json.dumps(provider.requests[-1])


def fill(learner, turns=60):
    for number in range(turns):
        learner.log.send(learner.chat, text(f"Guess {number}. " * 20))
        learner.log.record_step(learner.chat, reply(text("Not yet.")))


@pytest.mark.parametrize("api", ["openai", "anthropic"])
@pytest.mark.parametrize("is_error", [False, True])
def test_an_overflow_inside_a_stream_compacts_too(learner, provider, api, is_error):
    fill(learner)
    reason = "model_length" if api == "openai" else "model_context_window_exceeded"
    overflow = Reply(OVERFLOW) if is_error else Reply(reason=reason, usage=(300, 0))
    learner.sends(text("Help."), overflow, Reply("Notes.", usage=(5000, 9)), Reply("Here."))
    assert (learner.heard, "Notes." in json.dumps(provider.requests[-1])) == ("Here.", True)
    # Anthropic tells the input's tokens as a stream starts, so before an error too.
    dropped = 11 * (api == "anthropic") if is_error else 300
    assert sum(usage.input_tokens for usage in learner.log.usage()) == 5011 + dropped


def test_an_overflow_that_no_cut_mends_does_not_leave_the_chat_cut(learner, provider):
    fill(learner)
    provider.otherwise = lambda body: OVERFLOW if "tools" in body else Reply("Notes.")
    learner.meets(Failure.TOO_LONG)
    assert sum("tools" not in request for request in provider.requests) == 1
    learner.sends(text("A long answer. " * 300), Reply("Right."))
    sent = json.dumps(provider.requests[-1])
    assert (sent.count("A long answer."), "Guess 59." in sent) == (300, True)
