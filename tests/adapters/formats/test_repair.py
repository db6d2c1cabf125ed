"""`repair` pairs calls and results in the history's own format, and touches nothing else."""

import copy

import pytest
from hypothesis import given, settings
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


IDS = st.sampled_from(["a", "b", "aB3dE6gH9", "", "x.y:0", "z" * 50])
CALLS = st.lists(IDS, min_size=1, max_size=3)
THOUGHT = {"type": "thinking", "thinking": "So.", "signature": "genuine"}
SEARCH = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}}
FOUND = {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []}
FAILED = {**used("a"), "is_error": True, "content": [text(" ")]}
ODD = [text("Hm."), text(" "), THOUGHT, {**THOUGHT, "signature": ""}, SEARCH, FOUND]
ANTHROPIC = st.one_of(
    st.lists(IDS.map(use) | st.sampled_from(ODD), max_size=4).map(lambda blocks: reply(*blocks)),
    st.lists(IDS.map(used) | st.sampled_from([*ODD[:2], FAILED]), max_size=3).map(user),
)
OPENAI = st.one_of(
    CALLS.map(lambda ids: calling(*ids)),
    st.builds(answer, IDS, st.sampled_from(["Done.", None, [], {"rows": 1}])),
    st.sampled_from([user("Hm."), user([]), calling(), {**calling(), "content": "Hm."}]),
    st.just({"role": "developer", "content": "Hm."}),
)


@pytest.mark.parametrize("name", ["anthropic", "openai", "mistral"])
@settings(max_examples=150)
@given(data=st.data())
def test_any_jumble_becomes_valid_keeps_its_text_and_then_stays(name, data):
    jumble = data.draw(st.lists(ANTHROPIC if name == "anthropic" else OPENAI, max_size=7))
    history = [user("Hi."), *jumble, user("Next.")]
    fixed = repair(history, format=name)
    check(name, {"messages": fixed.history})
    assert str(fixed.history).count("Hm.") == str(history).count("Hm.")
    assert bool(fixed.changes) == (fixed.history != history)
    again = repair(fixed.history, format=name)
    assert (again.history, again.changes) == (fixed.history, [])
    assert again.state.calls.acked == fixed.state.calls.acked


def test_a_failed_reply_of_a_record_gets_no_result_since_it_is_never_sent():
    failed = record(user("Hi."), reply(call("read", "r"), stopReason="error"))
    assert repair(failed).history == failed


def test_outputs_for_a_response_that_the_provider_holds_are_not_stray():
    items = [{"type": "function_call_output", "call_id": "a", "output": "Done."}, user("Next.")]
    request = {"previous_response_id": "resp_1", "input": items}
    assert repair(request).history == request
    assert repair({"input": items}).history == {"input": items[1:]}
