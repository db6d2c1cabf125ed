"""Thinking and calls that a server left in a reply's text."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tutorlog.projections.hidden_text import TextFilter, filtered, may_think_first, shown_part

# The text, what is shown of it, and whether it holds a call.
TEXTS = [
    (
        "<think>a < b</think> One <b><thought>c</thought>two</b> <t<thinking>d",
        " One <b>two</b> <t",
        False,
    ),
    ("So.<function=problem><parameter=modelSolution>SECRET</parameter></function>", "So.", True),
    ('So.{"name":"problem","parameters":{"modelSolution":"SECRET"}}', "So.", True),
    ('`problem(modelSolution="SECRET")`', "`problem(", True),
    ("A<tool_call>SECRET</tool_call>B<tool_call>SECRET", "AB", True),
    ("<think>My modelSolution is SECRET.</think>Hi.", "Hi.", False),
    ("Hm, my modelSolution is SECRET.</think>Hi.", "Hi.", False),
    ("Hm.</think>Hi.", "Hi.", False),
    (
        "A `<think>` tag ends at ``</think>``. See?",
        "A `<think>` tag ends at ``</think>``. See?",
        False,
    ),
    ("A stray ` and <think>SECRET</think> a model", "A stray ` and  a model", False),
    ('{"name": "Ada"}', '{"name": "Ada"}', False),
]


def streamed(pieces):
    found = TextFilter()
    return found, "".join(map(found.feed, pieces)) + found.finish()


@pytest.mark.parametrize(("whole", "shown", "has_call"), TEXTS)
def test_what_is_hidden_wherever_the_stream_is_cut(whole, shown, has_call):
    assert shown_part(whole) == shown
    for pieces in (whole, *([whole[:cut], whole[cut:]] for cut in range(len(whole)))):
        found, heard = streamed(pieces)
        assert (found.shown, shown_part(heard), found.has_call) == (shown, shown, has_call)
        assert "SECRET" not in heard


def test_the_families_that_may_think_first():
    do = """deepseek-r1:8b deepseek-ai/DeepSeek-V3.1 r1-1776 Qwen/QwQ-32B qwen3:4b Qwen3.5-27B
        Qwen3-30B-A3B-Thinking-2507 GLM-4.7-Flash MiniMax-M2.1 Olmo-3-7B-Think Kimi-K2.5
        NVIDIA-Nemotron-3-Nano-30B-A3B Step-3.5-Flash"""
    do_not = """gpt-5.5 claude-sonnet-4-5 gemini-3-flash-preview llama3.1:8b deepseek-chat qwen:7b
        Qwen2.5-7B Qwen3-4B-Instruct-2507 qwen3-coder:30b Kimi-K2-Instruct tutor1
        grok-4-fast-non-reasoning"""
    assert list(filter(may_think_first, f"{do} {do_not}".split())) == do.split()


PIECES = [
    "<think>",
    "</think>",
    "<tool_call>",
    "</tool_call>",
    "modelSolution",
    "`",
    "\n",
    "m",
    "<",
]


@given(st.lists(st.sampled_from(PIECES)).map("".join), st.lists(st.integers(0, 60)))
def test_a_stream_and_its_whole_text_agree(whole, cuts):
    ends = sorted([0, *cuts, len(whole)])
    found, at_once = streamed(whole[a:b] for a, b in pairwise(ends))[0], filtered(whole)
    assert (found.shown, found.has_call) == (at_once.shown, at_once.has_call)
