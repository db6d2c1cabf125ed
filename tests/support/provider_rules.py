"""What providers refuse in a request. It shares no code with the renderers.

Shapes are checked against the request types of the official clients, and order and content
against the providers' documentation and error messages.
"""

import re
from collections.abc import Iterable
from functools import cache
from itertools import pairwise
from types import NoneType, UnionType
from typing import Any, Literal, Required, Union, get_args, get_origin

from typing_extensions import get_type_hints, is_typeddict

TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
IMAGE_TYPES = ("image/jpeg", "image/png", "image/gif", "image/webp")
THINKING = ("thinking", "redacted_thinking")
# Not OpenAI's own: compatible servers add these to a reply and take them back.
COMPATIBLE_KEYS = ("reasoning_content", "reasoning", "reasoning_details", "extra_content")


class Rejected(AssertionError):
    """The provider would answer 400."""


def check(provider, request, *, signed=None, parted=(), owed=False):
    """`signed` maps each signature that Anthropic gave out to its thinking, if that is known, and
    `parted` holds those that came right after a text. `owed` says that a reply is asked for.
    """
    from .other_rules import RULES

    if provider in RULES:
        RULES[provider](request, owed=owed)
        return
    if provider in ("openai", "openai-gemini", "deepseek", "kimi"):
        _check_openai(request)
        _check_compatible(provider, request["messages"])
    elif provider == "mistral":
        _check_mistral(request)
    else:
        _check_anthropic(request, signed, parted)
    is_prefill = owed and request["messages"][-1]["role"] == "assistant"
    _require(not is_prefill, "messages: the conversation must not end with an assistant message")


def _require(condition, complaint):
    if not condition:
        raise Rejected(complaint)


def _check_openai(request):
    from openai.types.chat import ChatCompletionMessageParam, ChatCompletionToolUnionParam

    _require(request.get("messages"), "messages: the array is empty")
    for tool in request.get("tools", []):
        _require_shape(tool, ChatCompletionToolUnionParam, "tools")
        _require(TOOL_NAME.fullmatch(tool[tool["type"]]["name"]), "tools: invalid name")
    waiting = []
    for index, message in enumerate(request["messages"]):
        at, role, content = f"messages.{index}", message.get("role"), message.get("content")
        _require_shape(_as_openai_proper(message), ChatCompletionMessageParam, at)
        _require(content != [], f"{at}: content is an empty array")
        if role == "tool":
            _require(message["tool_call_id"] in waiting, f"{at}: it answers no preceding call")
            waiting.remove(message["tool_call_id"])
            continue
        _require(not waiting, f"{at}: calls {waiting} have no tool messages")
        _require(message.get("tool_calls") != [], f"{at}: tool_calls is an empty array")
        _require(content is not None or "tool_calls" in message, f"{at}: content is null")
        for call in message.get("tool_calls", []):
            _require(1 <= len(call["id"]) <= 40, f"{at}: a call id must have 1 to 40 characters")
            _require(call["id"] not in waiting, f"{at}: duplicate call id")
            _require(TOOL_NAME.fullmatch(call[call["type"]]["name"]), f"{at}: invalid tool name")
            waiting.append(call["id"])
        for part in content if isinstance(content, list) else []:
            if part["type"] == "image_url":
                starts = ("http://", "https://", *(f"data:{t};base64," for t in IMAGE_TYPES))
                _require(part["image_url"]["url"].startswith(starts), f"{at}: unsupported image")
    _require(not waiting, f"messages: calls {waiting} have no tool messages")


def _as_openai_proper(message):
    if message.get("role") != "assistant":
        return message
    proper = {key: value for key, value in message.items() if key not in COMPATIBLE_KEYS}
    if proper.get("tool_calls"):
        proper["tool_calls"] = [
            {key: value for key, value in call.items() if key != "extra_content"}
            for call in proper["tool_calls"]
        ]
    return proper


def _check_compatible(provider, messages):
    heard = False
    for index, message in enumerate(messages):
        heard |= message["role"] == "user"
        calls = message.get("tool_calls")
        if calls and provider == "openai-gemini":
            _require(heard, f"messages.{index}: a call must come after a user turn")
            google = calls[0].get("extra_content", {}).get("google", {})
            _require(google.get("thought_signature"), f"messages.{index}: missing signature")
        elif calls and provider != "openai":
            _require(message.get("reasoning_content"), f"messages.{index}: missing reasoning")


def _check_mistral(request):
    """By the `mistralai` client's types, `mistral-common`'s validator and recorded requests."""
    keys = {"assistant": {"tool_calls", "prefix"}, "tool": {"tool_call_id", "name"}}
    chunks = ("text", "thinking", "image_url", "document_url", "input_audio", "file", "reference")
    follows = {
        None: ("system", "user"),
        "system": ("system", "user", "assistant"),
        "user": ("system", "user", "assistant"),
        "assistant": ("user", "assistant", "tool"),
        "tool": ("assistant", "tool"),
    }
    _require(request.get("messages"), "messages: the array is empty")
    for tool in request.get("tools", []):
        _require(TOOL_NAME.fullmatch(tool["function"]["name"]), "tools: invalid name")
    before, waiting = None, []
    for index, message in enumerate(request["messages"]):
        at, role, content = f"messages.{index}", message["role"], message.get("content")
        _require(role in follows[before], f"{at}: unexpected role {role!r} after {before!r}")
        _require(message.keys() <= {"role", "content", *keys.get(role, ())}, f"{at}: extra field")
        for chunk in content if isinstance(content, list) else []:
            _require(chunk["type"] in chunks, f"{at}: unknown chunk")
        before, calls = role, message.get("tool_calls") or []
        if role == "tool":
            _require(message["tool_call_id"] in waiting, f"{at}: it answers no preceding call")
            waiting.remove(message["tool_call_id"])
            continue
        _require(not waiting, f"{at}: not the same number of calls and responses")
        _require(role != "assistant" or content or calls, f"{at}: needs content or tool_calls")
        for call in calls:
            _require(call.keys() <= {"id", "type", "function", "index"}, f"{at}: extra field")
            _require(re.fullmatch("[A-Za-z0-9]{9}", call["id"]), f"{at}: an id has 9 characters")
            _require(call["id"] not in waiting, f"{at}: duplicate call id")
            _require(TOOL_NAME.fullmatch(call["function"]["name"]), f"{at}: invalid tool name")
            waiting.append(call["id"])
    _require(not waiting, "messages: not the same number of calls and responses")


def _check_anthropic(request, signed, parted):
    from anthropic.types.beta import BetaMessageParam, BetaTextBlockParam, BetaToolUnionParam

    messages = request.get("messages")
    _require(messages, "messages: at least one message is required")
    _require_shape(request.get("system", ""), Union[str, Iterable[BetaTextBlockParam]], "system")  # noqa: UP007
    for tool in request.get("tools", []):
        _require_shape(tool, BetaToolUnionParam, "tools")
        _require(TOOL_NAME.fullmatch(tool.get("name", "toolset")), "tools: invalid name")
    turns = []
    for index, message in enumerate(messages):
        _require_shape(message, BetaMessageParam, f"messages.{index}")
        content = message["content"]
        _require(content, f"messages.{index}: all messages must have non-empty content")
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        # Consecutive messages of one role are combined.
        if turns and turns[-1][1] == message["role"]:
            turns[-1][2].extend(blocks)
        else:
            turns.append((f"messages.{index}", message["role"], list(blocks)))
    _check_client_tools(turns)
    _check_server_tools(turns)
    for at, role, blocks in turns:
        for block in blocks:
            _check_block(at, role, block, signed)
        _require(blocks[-1]["type"] != "thinking", f"{at}: the final block cannot be thinking")
        for before, block in pairwise(blocks):
            is_moved = before["type"] in THINKING and block.get("signature") in parted
            _require(not is_moved, f"{at}: thinking blocks cannot be modified")
    _, role, blocks = turns[-1]
    if role == "assistant" and blocks[-1]["type"] == "text":
        text = blocks[-1]["text"]
        _require(text == text.rstrip(), "final assistant content cannot end with whitespace")


def _check_client_tools(turns):
    """Recorded requests show that an id of an earlier message may be used again."""
    waiting = []
    for at, role, blocks in turns:
        answered = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        _require(sorted(answered) == sorted(waiting), f"{at}: each tool_use needs one tool_result")
        first = blocks[: len(answered)]
        _require(all(b["type"] == "tool_result" for b in first), f"{at}: results must come first")
        waiting = []
        for call in (block for block in blocks if block["type"] == "tool_use"):
            _require(role == "assistant", f"{at}: tool_use can only be in assistant messages")
            _require(re.fullmatch(r"[A-Za-z0-9_-]+", call["id"]), f"{at}: invalid tool_use id")
            _require(call["id"] not in waiting, f"{at}: tool_use ids must be unique")
            _require(1 <= len(call["name"]) <= 200, f"{at}: invalid tool name")
            waiting.append(call["id"])
    _require(not waiting, "messages: each tool_use needs one tool_result")


def _check_server_tools(turns):
    """A use may wait for its result only while the turn goes on with client results."""
    waiting = set()
    for at, role, blocks in turns:
        for block in blocks:
            kind = block["type"]
            if role == "user":
                _require(kind == "tool_result" or not waiting, f"{at}: {waiting} has no result")
            elif kind.endswith("_tool_use"):
                waiting.add(block["id"])
            elif kind.endswith("_tool_result"):
                _require(block["tool_use_id"] in waiting, f"{at}: {kind} has no server tool use")
                waiting.remove(block["tool_use_id"])
            elif caller := (block.get("caller") or {}).get("tool_id"):
                _require(caller in waiting, f"{at}: the caller of a tool_use was not found")


def _check_block(at, role, block, signed):
    kind = block["type"]
    if kind == "text":
        _require(block["text"].strip(), f"{at}: text blocks must contain non-whitespace text")
    elif kind in ("image", "document"):
        _require(role == "user", f"{at}: {kind} blocks are not permitted in assistant turns")
    elif kind in THINKING or kind.endswith(("_tool_use", "_tool_result")):
        _require(role == "assistant", f"{at}: {kind} can only be in assistant messages")
    if kind == "thinking":
        genuine = signed is None or signed.get(block["signature"]) == block["thinking"]
        _require(block["signature"] and genuine, f"{at}: invalid signature in thinking block")
    if kind == "tool_result":
        content = block.get("content", [])
        inner = content if isinstance(content, list) else []
        kinds = {each["type"] for each in inner}
        if block.get("is_error"):
            _require(content, f"{at}: content cannot be empty if is_error is true")
            _require(kinds <= {"text"}, f"{at}: all content must be text if is_error is true")
        unmixed = kinds & {"tool_reference", "search_result"}
        _require(not unmixed or len(kinds) == 1, f"{at}: {unmixed} cannot be mixed with others")
        for each in inner:
            _check_block(at, role, each, signed)


def _require_shape(value, wanted, at):
    _require(_fits(value, wanted), f"{at}: unknown, missing or mistyped field in {value!r:.300}")


@cache
def _fields(typed_dict):
    hints = get_type_hints(typed_dict, include_extras=True)
    required = {name for name, hint in hints.items() if get_origin(hint) is Required}
    return get_type_hints(typed_dict), required


def _fits(value, wanted):
    origin, arguments = get_origin(wanted), get_args(wanted)
    if origin in (Union, UnionType):
        return any(_fits(value, each) for each in arguments)
    if origin is Literal:
        return value in arguments
    if origin is dict:
        return isinstance(value, dict)
    if origin is not None:
        return isinstance(value, list) and all(_fits(item, arguments[0]) for item in value)
    if is_typeddict(wanted):
        fields, required = _fields(wanted)
        return (
            isinstance(value, dict)
            and required <= value.keys()
            and (value.keys() <= fields.keys() or _takes_extra_keys(wanted))
            and all(_fits(value[key], fields[key]) for key in value.keys() & fields.keys())
        )
    if wanted is float:
        return type(value) in (int, float)
    return wanted in (Any, object) or type(value) is (wanted or NoneType)


def _takes_extra_keys(typed_dict):
    return getattr(typed_dict, "__extra_items__", None) is object
