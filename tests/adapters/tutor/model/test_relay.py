"""Thinking and calls in a reply's text reach neither the stream nor the messages."""

import pytest

from support.chats import SOLUTION, text
from support.provider import Call, Reply, Thinking
from support.turns import CONCLUDE, CONTINUE, POSE
from tutorlog import Failure, TutorFailed, tutor_from_settings

BOTH = pytest.mark.parametrize("api", ["openai", "anthropic"])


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


R1 = "DeepSeek-R1-Distill-Qwen-32B-Q4_K_M.gguf"
MUSING = f"So it is {SOLUTION}."


@BOTH
@pytest.mark.parametrize("sign", ["asked for", "served", "set"])
def test_thinking_that_the_prompt_opened_is_held_back(api, learner, provider, sign, monkeypatch):
    if sign == "asked for":
        monkeypatch.setenv("TUTORLOG_MODEL", f"{api}:{R1}")
    elif sign == "set":
        monkeypatch.setenv("TUTORLOG_THINKS_FIRST", "true")
    provider.serves = R1 if sign == "served" else "alias"
    learner.sends(text("Quiz me."), Reply("\n", MUSING, " A ` </th", "ink>\n\nTry `x`.", POSE))
    assert learner.heard == "Try `x`."
    assert SOLUTION not in learner.read
    assert MUSING in "".join(block.get("thinking", "") for block in learner.replies[0]["content"])


@BOTH
@pytest.mark.parametrize("end", [{"cut": True}, {"cut": "clean"}, {"truncated": True}])
def test_thinking_that_is_cut_off_is_never_shown(learner, provider, end):
    provider.serves = R1
    learner.meets(Failure.CUT, Reply(MUSING, **end))
    assert learner.heard + learner.read == ""


def test_thinking_around_a_call_or_cut_off_in_one_is_never_shown(learner, provider):
    provider.serves = R1
    broken = Reply(MUSING, Call("problem", '{"statement": "Add'), truncated=True)
    learner.sends(text("Quiz me."), broken, Reply(MUSING, POSE, "Yes.</think>Try it."))
    assert learner.heard == "Try it."
    # Now that it has been seen to think first, even an unclosed thought is known for one.
    learner.sends(text("7/12"), Reply(MUSING, CONCLUDE), Reply("Well done."))
    assert learner.heard == "Well done."
    assert SOLUTION not in learner.read


def test_held_text_flows_once_it_is_known_for_text(learner, provider, monkeypatch):
    provider.serves = R1
    assert learner.hears_before_the_end(MUSING, "</think>Try") == "Try"
    assert learner.hears_before_the_end(Thinking(MUSING), "Try") == "Try"
    assert learner.hears_before_the_end(f"<think>{MUSING}</think>Try") == "Try"
    learner.sends(CONTINUE, Reply("Is 1 <", POSE))
    assert learner.heard == learner.replies[-1]["content"][0]["text"] == "Is 1 <"
    monkeypatch.setenv("TUTORLOG_THINKS_FIRST", "false")
    assert learner.hears_before_the_end("Try") == "Try"


@pytest.mark.parametrize("cut", range(1, 12))
def test_a_quoted_tag_does_not_end_held_thinking(learner, provider, cut):
    provider.serves, quoted = R1, "`</think>` or <tool_call>"
    learner.sends(text("Hi."), Reply(quoted[:cut], quoted[cut:], MUSING, "</think>", "Try."))
    assert learner.heard == learner.read == "Try."


def test_a_tag_that_one_learner_asked_for_costs_others_no_text(learner, provider):
    tutor, quoting = tutor_from_settings(), "It ends in `</think>`."
    provider.serves = R1
    learner.sends(text("How does it end?"), Reply(quoting), tutor=tutor)
    assert learner.heard == learner.read == quoting
    learner.sends(text("Write it bare."), Reply("It is </think>."), tutor=tutor)
    learner.chat = learner.log.start_chat().id
    learner.sends(text("Quiz me."), Reply("Try this.", POSE), tutor=tutor)
    assert learner.heard == "Try this."

    provider.serves = "another"
    learner.sends(text("Hi."), Reply("Hello."), tutor=tutor)
    with pytest.raises(TutorFailed):
        learner.sends(text("Hi."), Reply("Streamed", cut=True), tutor=tutor)
    assert learner.heard == "Streamed"


def test_an_alias_is_held_back_once_the_process_or_the_chat_has_seen_it_think(learner, provider):
    tutor, thinks = tutor_from_settings(), Reply(MUSING, "</think>Hi.")
    learner.sends(text("Hi."), thinks, tutor=tutor)
    learner.chat = learner.log.start_chat().id
    learner.sends(text("Hi."), thinks, tutor=tutor)
    assert learner.heard == "Hi."
    # Each of these has a new tutor, as after a restart.
    assert learner.hears_before_the_end(MUSING) == ""
    learner.sends(CONTINUE, Reply("Try this.", POSE))
    assert learner.heard == "Try this."
    provider.serves = "another"
    assert learner.hears_before_the_end("Try") == "Try"
