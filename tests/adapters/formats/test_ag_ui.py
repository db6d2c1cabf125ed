"""The `ag-ui` format, against the protocol's own schemas and client."""

import json

import pytest
from hypothesis import given, settings
from test_conformance import PNG, WHOLE, meaning, odd_histories, written

from support.chats import record
from support.node import ThrownError, node
from tutorlog import InvalidInput, repair

ASKED = {"id": "u1", "role": "user", "content": "Plot it."}


@pytest.fixture(scope="module")
def protocol():
    with node("ag_ui.js") as run:
        yield run


def calling(name="plot", **keys):
    made = {"id": "c1", "type": "function", "function": {"name": name, "arguments": "{}"}, **keys}
    return {"id": "a1", "role": "assistant", "toolCalls": [made]}


def answer(content="Done.", **keys):
    return {"id": "t1", "role": "tool", "toolCallId": "c1", "content": content, **keys}


def saying(message_id, kind="TEXT", role="assistant"):
    return [
        {"type": f"{kind}_MESSAGE_START", "messageId": message_id, "role": role},
        {"type": f"{kind}_MESSAGE_CONTENT", "messageId": message_id, "delta": "So."},
        {"type": f"{kind}_MESSAGE_END", "messageId": message_id},
    ]


def streaming(call_id):
    return [
        {"type": "TOOL_CALL_START", "toolCallId": call_id, "toolCallName": "plot"},
        *({"type": "TOOL_CALL_ARGS", "toolCallId": call_id, "delta": d} for d in ('{"x":', "1}")),
        {"type": "TOOL_CALL_END", "toolCallId": call_id},
    ]


def test_the_schemas_accept_our_transcript(protocol):
    messages = written(record(*WHOLE), "ag-ui")["messages"]
    assert protocol("validated", messages) == messages
    with pytest.raises(ThrownError):
        protocol("validated", written(record(*WHOLE), "openai")["messages"])


@settings(max_examples=25)
@given(history=odd_histories())
def test_the_schemas_accept_any_transcript(protocol, history):
    messages = protocol("validated", written(history, "ag-ui")["messages"])
    assert len({message["id"] for message in messages}) == len(messages)


def test_a_run_cut_at_any_point_runs_again(protocol):
    shown = {"type": "ACTIVITY_SNAPSHOT", "messageId": "p", "activityType": "plan", "content": {}}
    results = [
        {"type": "TOOL_CALL_RESULT", "messageId": f"t{each}", "toolCallId": each, "content": "Ok."}
        for each in ("c2", "c1")
    ]
    thought = saying("r", "REASONING", "reasoning")
    events = [*thought, *streaming("c1"), shown, *streaming("c2"), *saying("a"), *results]
    histories = protocol("histories", [ASKED], [*events, *saying("b")])
    assert repair(histories[-1]).state.calls.acked == 2
    assert repair(histories[-1]).history == histories[-1]
    for history in histories:
        fixed = repair([*history, {**ASKED, "id": "u2"}])
        resumed = protocol("histories", fixed.history, saying("z"))[-1]
        calls = [made for message in resumed for made in message.get("toolCalls", [])]
        answered = [message["toolCallId"] for message in resumed if message["role"] == "tool"]
        assert sorted(answered) == [made["id"] for made in calls]
        assert all(type(json.loads(made["function"]["arguments"])) is dict for made in calls)
        again = repair(resumed)
        assert (again.format, again.history, again.changes) == ("ag-ui", resumed, [])
        assert again.state.calls.acked == fixed.state.calls.acked


def test_only_the_error_key_fails_a_pose():
    assert repair([ASKED, calling("problem"), answer("Error bars.")]).state.active_problem
    failed = [ASKED, calling("problem"), answer("Half done.", error="It is off.")]
    assert repair(failed).state.active_problem is None
    assert meaning(failed)[2] == [("problem", True, "Half done. It is off.")]


def test_a_result_goes_before_the_text_that_followed_its_call():
    said = {"id": "a2", "role": "assistant", "content": "So."}
    assert repair([ASKED, calling(), said, answer()]).history == [ASKED, calling(), answer(), said]


def test_an_activity_parts_nothing_and_reaches_no_model():
    shown = {"id": "p", "role": "activity", "activityType": "plan", "content": {"step": "Hidden"}}
    history = [ASKED, calling(), shown, answer()]
    assert repair(history).history == history
    assert "Hidden" not in json.dumps(written(history, "openai"))


def test_encrypted_values_go_back_to_the_agent_alone():
    thought = {"id": "r", "role": "reasoning", "content": "Hm.", "encryptedValue": "sealed-1"}
    history = [ASKED, thought, calling(encryptedValue="sealed-2"), answer()]
    sent = written(history, "ag-ui")["messages"]
    assert [{**m, "id": ""} for m in sent] == [{**m, "id": ""} for m in history]
    assert "sealed" not in json.dumps(written(history, "anthropic"))


@pytest.mark.parametrize(
    "image",
    [
        {"type": "binary", "mimeType": "image/png", "data": PNG["data"]},
        {
            "type": "image",
            "source": {"type": "data", "value": PNG["data"], "mimeType": "image/png"},
        },
    ],
)
def test_an_image_alone_tells_the_format(image):
    assert PNG["data"] in json.dumps(written([{**ASKED, "content": [image]}], "openai"))


@pytest.mark.parametrize("keys", [{"toolCalls": ["c1"]}, {"role": "user"}])
def test_calls_that_would_go_unread_are_refused(keys):
    with pytest.raises(InvalidInput, match=r"message 1: .*`toolCalls`"):
        repair([ASKED, calling() | keys])
