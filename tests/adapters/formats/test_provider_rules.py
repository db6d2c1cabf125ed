"""The stand-in for the providers' checks accepts what they accepted, and refuses bad histories."""

import json

import pytest

from support.chats import text, user
from support.needs import public_data
from support.provider_rules import Rejected, check

HI = user("Hi.")
PNG = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "iVBO"}}
SEARCH = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}}
FOUND = {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []}
REFERENCE = {"type": "tool_reference", "tool_name": "read"}


def says(*blocks):
    return {"role": "assistant", "content": list(blocks)}


def calls(*ids, name="read"):
    function = {"name": name, "arguments": "{}"}
    made = [{"id": call_id, "type": "function", "function": function} for call_id in ids]
    return {"role": "assistant", "tool_calls": made}


def tool(call_id, content="Done."):
    return {"role": "tool", "tool_call_id": call_id, "content": content}


def use(call_id="a", **fields):
    return {"type": "tool_use", "id": call_id, "name": "read", "input": {}, **fields}


def answer(call_id="a", **fields):
    return {"type": "tool_result", "tool_use_id": call_id, **fields}


def thought(signature):
    return {"type": "thinking", "thinking": "Hm.", "signature": signature}


def image(url):
    return {"type": "image_url", "image_url": {"url": url}}


@pytest.mark.parametrize(("provider", "count"), [("openai", 52), ("anthropic", 67), ("mistral", 8)])
def test_recorded_requests_are_accepted(provider, count):
    lines = public_data(f"{provider}-accepted.jsonl").read_bytes().splitlines()
    assert len(lines) == count
    for line in lines:
        check(provider, json.loads(line))


@pytest.mark.parametrize(
    ("messages", "complaint"),
    [
        ([], "empty"),
        ([HI, calls("a")], "no tool messages"),
        ([HI, calls("a"), HI, tool("a")], "no tool messages"),
        ([HI, tool("a")], "answers no"),
        ([HI, calls("a"), tool("a"), tool("a")], "answers no"),
        ([HI, calls("a", "a"), tool("a"), tool("a")], "duplicate"),
        ([HI, calls("a" * 41), tool("a" * 41)], "40 characters"),
        ([HI, calls("a", name="a.b"), tool("a")], "tool name"),
        ([HI, calls("a"), tool("a", [image("https://example.org/a.png")])], "field"),
        ([HI, calls()], "empty array"),
        ([HI, {"role": "assistant", "content": None}], "null"),
        ([{**HI, "timestamp": 1}], "field"),
        ([user([image("data:image/bmp;base64,Qk0=")])], "unsupported image"),
    ],
)
def test_openai_refuses(messages, complaint):
    with pytest.raises(Rejected, match=complaint):
        check("openai", {"messages": messages})


@pytest.mark.parametrize(
    ("messages", "complaint"),
    [
        ([user([])], "non-empty"),
        ([user(" ")], "non-whitespace"),
        ([HI, says(text("So "))], "whitespace"),
        ([HI, says(use()), HI], "one tool_result"),
        ([user([answer()])], "one tool_result"),
        ([HI, says(use()), user([text("Wait."), answer()])], "come first"),
        ([HI, says(use(), use()), user([answer(), answer()])], "unique"),
        ([HI, says(use("a:0")), user([answer("a:0")])], "invalid tool_use id"),
        ([HI, says(use(input="{")), user([answer()])], "field"),
        ([HI, says(use(partialJson="{")), user([answer()])], "field"),
        ([HI, says(use()), user([answer(is_error=True)])], "cannot be empty"),
        ([HI, says(use()), user([answer(is_error=True, content=[PNG])])], "must be text"),
        ([HI, says(use()), user([answer(content=[REFERENCE, text("And.")])])], "mixed"),
        ([HI, says(thought("forged"), text("So."))], "signature"),
        ([HI, says(thought("genuine")), HI], "final block"),
        ([HI, says(thought("genuine"), thought("parted"), text("B")), HI], "modified"),
        ([HI, says(text("A"))], "must not end"),
        ([HI, says(SEARCH), HI], "has no result"),
        ([HI, says(FOUND), HI], "no server tool use"),
        ([HI, says(PNG)], "not permitted"),
    ],
)
def test_anthropic_refuses(messages, complaint):
    signed = {"genuine": "Hm.", "parted": "Hm."}
    with pytest.raises(Rejected, match=complaint):
        check("anthropic", {"messages": messages}, signed=signed, parted={"parted"}, owed=True)


NINE = "aB3dE6gH9"


@pytest.mark.parametrize(
    ("provider", "messages", "complaint"),
    [
        ("mistral", [HI, calls("a"), tool("a")], "9 characters"),
        ("mistral", [HI, calls(NINE), tool(NINE), HI], "'user' after 'tool'"),
        ("mistral", [HI, calls(NINE), HI], "same number"),
        ("mistral", [HI, {"role": "assistant", "content": ""}, HI], "content or tool_calls"),
        ("mistral", [HI, {**says(text("So.")), "reasoning": "Hm."}, HI], "extra field"),
        ("openai-gemini", [calls("a"), tool("a")], "after a user turn"),
        ("openai-gemini", [HI, calls("a"), tool("a")], "missing signature"),
        ("kimi", [HI, calls("a"), tool("a")], "missing reasoning"),
    ],
)
def test_compatible_servers_refuse(provider, messages, complaint):
    with pytest.raises(Rejected, match=complaint):
        check(provider, {"messages": messages})
