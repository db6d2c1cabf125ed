"""Thinking and calls that a server left in a reply's text."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tutorlog.projections.hidden_text import TextFilter, filtered

FINAL = "<|end|><|start|>assistant<|channel|>final<|message|>"
# The text, what is shown of it, and whether it holds a call.
MARKED = [
    (
        "<think>a < b</think> One <b><thought>SECRET</thought>two</b> <t<thinking>SECRET",
        " One <b>two</b> <t",
        False,
    ),
    ("[THINK]SECRET[/THINK]Hi.", "Hi.", False),
    ("<seed:think>SECRET</seed:think>Hi.", "Hi.", False),
    (f"<|channel|>analysis<|message|>SECRET{FINAL}Hi.", "Hi.", False),
    ("<|channel|>analysis<|message|>SECRET<|channel|>commentary to=functions.problem {", "", True),
    ("So.<function=problem><parameter=modelSolution>SECRET</parameter></function>", "So.", True),
    ('So.{"name":"problem","parameters":{"modelSolution":"SECRET"}}', "So.", True),
    ('`problem(modelSolution="SECRET")`', "`problem(", True),
    ('```json\n{"modelSolution": "SECRET"}\n```', '```json\n{"', True),
    ("A<tool_call>SECRET</tool_call>B<tool_call>SECRET", "AB", True),
    ('<think>My modelSolution="SECRET".</think>Hi.', "Hi.", False),
    ("<think>I write </think> last. SECRET</think>Hi.", "Hi.", False),
    ("A stray ` and <think>SECRET</think> a model", "A stray ` and  a model", False),
    ("A stray ` and <think>SECRET `x`</think>", "A stray ` and ", False),
]
OPENED_BY_THE_PROMPT = [
    "SECRET.</think>Hi.",
    "SECRET </think>\nHi.",
    "SECRET[/THINK]Hi.",
    "analysisSECRETassistantfinalHi.",
    f"SECRET{FINAL}Hi.",
    'Then modelSolution="SECRET".</think>Hi.',
    "No <think> tags, and `</think>` is SECRET.</think>Hi.",
    "```\nSECRET `x`</think>Hi.",
    "A stray ` SECRET</think>Hi.",
    "It is **SECRET**</think>**Hi.**",
]
MENTIONED = [
    "In XML, <thought> opens an element and </thought> closes it.",
    "Reasoning starts at <think>, and ends at </think>",
    "A `<think>` tag ends at ``</think>``. See?",
    "It is </think>. Or (</think>).",
    "Try `<think>hello</think>`.",
    'Split on "</think>", or on [/THINK] in Magistral.',
    "```xml\n<think>An idea</think>\n<tool_call>\n```\nLike so.",
    'A call starts with {"name": "problem" and goes on.',
    '{"name": "problem", "level": 3}',
    '```\n{"name": "conclude", "arguments": {}}\n```',
    "The field modelSolution holds it, or `modelSolution` does.",
    "Write `<a><thought>` first, then ``x.split(</think>)[1]``.",
    "The **<think>** tag, or _</think>_, is special.",
    "Wrap it in <think>...</think> tags, or in <think></think>.",
    "## <thinking> tags\n- <think> starts it\n* </think>: ends it",
    "| <think> | opens |\n| </think> | closes |",
    "~~~xml\n<thought>a</thought>\n~~~",
]


def streamed(pieces, **options):
    found = TextFilter(**options)
    return found, "".join(map(found.feed, pieces)) + found.finish()


def every_cut(whole):
    return (whole, *([whole[:cut], whole[cut:]] for cut in range(len(whole))))


@pytest.mark.parametrize(("whole", "shown", "has_call"), MARKED)
def test_what_is_hidden_wherever_the_stream_is_cut(whole, shown, has_call):
    for pieces in every_cut(whole):
        found, heard = streamed(pieces)
        assert (found.shown, heard, found.has_call) == (shown, shown, has_call)


@pytest.mark.parametrize("whole", OPENED_BY_THE_PROMPT)
def test_held_thinking_ends_at_its_closing_mark(whole):
    for pieces in every_cut(whole):
        found, heard = streamed(pieces, holds=True)
        assert (heard.strip(" \n*"), found.began_in_thinking, found.has_call) == (
            "Hi.",
            True,
            False,
        )


@pytest.mark.parametrize("whole", MENTIONED)
def test_a_mark_that_is_only_mentioned_is_text(whole):
    for pieces in every_cut(whole):
        found, heard = streamed(pieces)
        assert (heard, found.has_call, found.ended_thinking) == (whole, False, False)


PIECES = [
    "<think>",
    "</think>",
    "<tool_call>",
    "</tool_call>",
    "modelSolution",
    "```",
    *"`\n m<='*-~",
]


@given(st.lists(st.sampled_from(PIECES)).map("".join), st.lists(st.integers(0, 60)))
def test_a_stream_and_its_whole_text_agree(whole, cuts):
    ends = sorted([0, *cuts, len(whole)])
    found, at_once = streamed(whole[a:b] for a, b in pairwise(ends))[0], filtered(whole)
    assert (found.shown, found.has_call) == (at_once.shown, at_once.has_call)
