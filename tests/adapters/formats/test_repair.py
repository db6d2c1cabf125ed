"""`repair` pairs calls and results in the history's own format, and touches nothing else."""

import copy

from hypothesis import given
from hypothesis import strategies as st

from support.chats import call, record, reply, text, user
from support.provider_rules import check
from tutorlog import repair
from tutorlog.domain.wording import INTERRUPTED


def calling(*ids):
    function = {"name": "read", "arguments": "{}"}
    calls = [{"id": each, "type": "function", "function": function} for each in ids]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def answer(call_id, words="Done."):
    return {"role": "tool", "tool_call_id": call_id, "content": words}


def use(call_id):
    return {"type": "tool_use", "id": call_id, "name": "read", "input": {}}


def used(call_id):
    return {"type": "tool_result", "tool_use_id": call_id, "content": "Done."}


def test_results_are_added_moved_and_dropped_inside_the_same_wrapper():
    hi = {"role": "Human", "content": "Hi.", "mine": 1}
    messages = [hi, calling("a", "b"), user("Wait."), answer("b"), answer("x")]
    row = {"id": 7, "messages": messages, "tags": ["t"]}
    before = copy.deepcopy(row)
    fixed = repair(row)
    mended = [hi, calling("a", "b"), answer("b"), answer("a", INTERRUPTED), user("Wait.")]
    assert (fixed.format, fixed.history, row) == ("openai", {**row, "messages": mended}, before)
    assert [finding.kind for finding in fixed.findings] == ["dangling_call", "stray_result"]
    assert sorted(change.split()[1] for change in fixed.changes) == ["1:", "3:", "4:"]


def test_a_waiting_question_stays():
    waiting = record(user("Hi."), reply(call("quiz", "q", question="Why?")))
    assert repair(waiting).history == waiting
    assert repair(record(user("Hi."), reply(call("read", "r")))).history["messages"][-1]["isError"]


IDS = st.sampled_from("abc")
CALLS = st.lists(IDS, min_size=1, unique=True)
ANTHROPIC = st.one_of(
    CALLS.map(lambda ids: reply(*map(use, ids))).map(lambda made: [user("Go."), made]),
    st.lists(IDS.map(used) | st.just(text("Hm.")), min_size=1).map(lambda blocks: [user(blocks)]),
    st.just([reply(text("So."))]),
)


@given(st.lists(ANTHROPIC, max_size=6))
def test_any_jumble_becomes_valid_keeps_its_text_and_then_stays(runs):
    history = copy.deepcopy([user("Hi."), *(message for run in runs for message in run)])
    fixed = repair(history, format="anthropic")
    check("anthropic", {"messages": [*fixed.history, user("Next.")]})
    assert str(fixed.history).count("Hm.") == str(history).count("Hm.")
    again = repair(fixed.history, format="anthropic")
    assert (again.history, again.changes) == (fixed.history, [])
    assert again.state.calls.acked == fixed.state.calls.acked
