"""Thinking and calls in a reply's text reach neither the stream nor the messages."""

import pytest

from support.chats import SOLUTION, text
from support.provider import Call, Reply, Thinking
from support.turns import CONCLUDE, CONTINUE, POSE
from tutorlog import Failure, TutorLog


def test_tags_in_the_text_reach_neither_the_stream_nor_the_messages(learner):
    tagged = f"<think>{SOLUTION}</think>\n\nIs 1 < 2?<thought>{SOLUTION}</thought> Yes <"
    learner.sends(text("Quiz me."), Reply(tagged))
    assert learner.heard == "Is 1 < 2? Yes <"
    assert learner.log.messages(learner.chat)[-1].text.strip() == learner.heard


@pytest.mark.parametrize(
    "written", ["<tool_call>%s</tool_call>", "<function=problem>%s", '{"modelSolution": "%s"}']
)
def test_a_call_written_as_text_is_hidden_and_still_owed(learner, written):
    learner.meets(Failure.EMPTY, Reply("Try this. " + written % SOLUTION))
    assert SOLUTION not in learner.heard + learner.log.messages(learner.chat)[-1].text
    assert learner.replies[-1]["usage"]["totalTokens"] == 18
    assert learner.sends(CONTINUE, Reply(POSE)).active_problem


def test_a_tag_in_a_code_span_is_text_and_a_lone_closing_tag_ends_thinking(learner):
    learner.sends(text("Tags?"), Reply("Hm.</think>", "Write `", "<think>", "` first."))
    assert learner.replies[-1]["content"][-1]["text"] == "Write `<think>` first."


MUSING = f"So it is {SOLUTION}."


@pytest.mark.parametrize("end", ["ink>\n\n", "ink>"])
def test_thinking_that_the_prompt_opened_is_held_back_whatever_the_name(learner, end):
    learner.sends(text("Quiz me."), Reply("\n", MUSING, " A ` </th", end, "Try `x`.", POSE))
    assert learner.heard == "Try `x`."
    assert SOLUTION not in learner.read
    assert MUSING in "".join(block.get("thinking", "") for block in learner.replies[0]["content"])


@pytest.mark.parametrize("end", [{"cut": True}, {"cut": "clean"}, {"truncated": True}])
def test_cut_text_is_shown_only_once_a_whole_reply_has_had_no_thinking(learner, provider, end):
    provider.serves = "glm-4-9b-chat"
    learner.meets(Failure.CUT, Reply(MUSING, **end))
    assert learner.heard + learner.read == ""
    learner.sends(CONTINUE, Reply("Hello."))
    learner.meets(Failure.CUT, Reply("Try twelfths.", **end))
    assert learner.heard == learner.log.messages(learner.chat)[-1].text == "Try twelfths."


def test_thinking_around_a_call_or_cut_off_in_one_is_never_shown(learner):
    broken = Reply(MUSING, Call("problem", '{"statement": "Add'), truncated=True)
    learner.sends(text("Quiz me."), broken, Reply(MUSING, POSE, "Yes.</think>Try it."))
    assert learner.heard == "Try it."
    # Now that it has been seen to think first, even an unclosed thought is known for one.
    learner.sends(text("7/12"), Reply(MUSING, CONCLUDE), Reply("Well done."))
    assert learner.heard == "Well done."
    assert SOLUTION not in learner.read


def test_held_text_flows_once_it_is_known_for_text(learner):
    assert learner.hears_before_the_end(Thinking(MUSING), "Try") == "Try"
    assert learner.hears_before_the_end(f"<think>{MUSING}</think>Try") == "Try"
    assert learner.hears_before_the_end("Try") == ""
    learner.sends(CONTINUE, Reply("Is 1 <", POSE))
    assert learner.heard == learner.replies[-1]["content"][0]["text"] == "Is 1 <"


@pytest.mark.parametrize(("setting", "heard"), [("true", ""), ("false", "Try")])
def test_the_setting_overrules_the_evidence(learner, monkeypatch, setting, heard):
    learner.sends(text("Hi."), Reply("Hello." if setting == "true" else "Hm.</think>Hello."))
    monkeypatch.setenv("TUTORLOG_THINKS_FIRST", setting)
    assert learner.hears_before_the_end("Try") == heard


def test_evidence_is_for_one_model_and_outlives_a_restart(learner, provider, sqlite_db):
    learner.sends(text("Hi."), Reply("Hello."))
    provider.serves = "thinker"
    assert learner.hears_before_the_end(MUSING) == ""
    learner.sends(CONTINUE, Reply(MUSING, "</think>Hi."))
    with TutorLog(sqlite_db) as learner.log:
        learner.sends(text("Quiz me."), Reply(MUSING, POSE))
        assert SOLUTION not in learner.heard + learner.read
        # One reply without thinking does not clear a model that has shown some.
        learner.sends(text("Hi."), Reply("Hello."))
        assert learner.hears_before_the_end(MUSING) == ""
        provider.serves = None
        assert learner.hears_before_the_end("Try") == "Try"


def test_a_trusted_model_that_thinks_first_after_all_leaves_no_trace(learner):
    learner.sends(text("Hi."), Reply("Hello."))
    learner.hears_before_the_end(MUSING, "</think>Try")
    assert SOLUTION not in learner.read
    assert learner.hears_before_the_end(MUSING) == ""


@pytest.mark.parametrize("api", ["openai", "anthropic", "gemini", "responses"])
def test_a_mentioned_mark_is_text(learner):
    words = 'In XML, <thought> opens an element. It is </think>. See {"name": "problem" here.'
    learner.sends(text("How?"), Reply(words))
    assert learner.heard == learner.read == words


@pytest.mark.parametrize("api", ["anthropic", "gemini", "responses"])
def test_a_protocol_that_keeps_thinking_apart_has_no_filter(learner):
    assert learner.hears_before_the_end("<think>A tag") == learner.read == "<think>A tag"
