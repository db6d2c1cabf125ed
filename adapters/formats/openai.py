"""OpenAI Chat Completions, with what compatible servers add to it."""

from collections.abc import Sequence
from typing import Any

from msgspec import json
from msgspec.structs import replace

from ...domain import wording
from ...domain.arguments import unwrapped
from ...domain.errors import InvalidInput
from ...domain.messages import ASSISTANT, TOOL, USER, Message
from ...domain.parts import (
    PDF,
    REASONING_FIELDS,
    Media,
    Part,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    media,
    part_of,
    text,
    tool_call,
    tool_result,
    words_in,
)
from ...domain.values import JsonObject, as_list, as_object, as_text, spelled_out, without
from ...projections.transcript.view import Writer
from ...projections.transcript.words import as_words
from .base import ErrorTest, ProviderFormat, arguments_from, listed, role_of, usage_of

API = "openai-completions"

_STOP_REASONS = {"length": "length", "content_filter": "aborted", "error": "error"}
# What compatible servers add to a reply and need back.
_ECHOED = (*REASONING_FIELDS, "reasoning_details", "extra_content")
_OWN_PARTS = ("image_url", "file", "input_audio")
_NEEDED_FIELD = "reasoning_content"
# Google's documented value for a call that its model did not make.
_NO_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}
_encode = json.Encoder().encode


class OpenAIWriter(Writer):
    """Some servers refuse a call without the reasoning or the signature that theirs come with.

    Once a reply has shown such a field, later calls that lack it, such as a dismissal's, get one.
    """

    def __init__(self, recalled: Sequence[Message]) -> None:
        self._needs_reasoning = self._needs_signature = False
        # Where the fields came from, since they go back only there.
        self._origin: JsonObject = {}
        self.fit([*recalled])

    def fit(self, messages: list[Message]) -> list[Message]:
        return [self._fitted(m) if m.role == ASSISTANT else m for m in messages]

    def _fitted(self, reply: Message) -> Message:
        own, api = reply.own, reply.own.get("api")
        if api != API and (api or not self._origin):
            return reply
        if reply.after_cut and "reasoning_details" in own:
            kept = [d for d in as_list(own["reasoning_details"]) if not _is_bound(as_object(d))]
            own = without(own, "reasoning_details") | ({"reasoning_details": kept} if kept else {})
            reply = replace(reply, own=own)
        has_reasoning, has_signature, first_call = bool(own.get(_NEEDED_FIELD)), False, None
        for part in reply.parts:
            if type(part) is ToolCall:
                first_call = first_call or part
                has_signature |= "google" in as_object(part.block.get("extra_content"))
            elif type(part) is Thinking:
                has_reasoning |= part.field == _NEEDED_FIELD
        if api and (has_reasoning or has_signature):
            self._needs_reasoning |= has_reasoning
            self._needs_signature |= has_signature
            self._origin = {key: own.get(key) for key in ("api", "provider", "canonicalSystem")}
        if first_call is None or not self._origin:
            return reply
        if self._needs_signature and not has_signature:
            signed = replace(first_call, block={**first_call.block, "extra_content": _NO_SIGNATURE})
            reply = replace(reply, parts=[signed if p is first_call else p for p in reply.parts])
        if self._needs_reasoning and not has_reasoning:
            # Not an empty text, which Kimi takes for a missing one.
            reply = reply.with_own(**{_NEEDED_FIELD: wording.FILLER})
        return reply if api else reply.with_own(**self._origin)

    def write(self, written: list[JsonObject], messages: list[Message]) -> None:
        for message in messages:
            parts = message.parts
            if message.role == ASSISTANT:
                written.append(_reply(message))
            elif message.role == TOOL:
                # A tool message holds only text, so its images and files follow the last result.
                attached: list[JsonObject] = []
                written += [_result(part, attached) for part in parts if type(part) is ToolResult]
                if attached:
                    written.append({"role": USER, "content": attached})
            elif len(parts) == 1 and type(parts[0]) is Text:
                written.append({"role": USER, "content": parts[0].text})
            else:
                written.append({"role": USER, "content": [_block(part) for part in parts]})

    def request(self, system: list[Message], written: list[JsonObject]) -> JsonObject:
        written[:0] = [{"role": message.role, "content": message.text} for message in system]
        return {"messages": written}


class OpenAI(ProviderFormat):
    name = "openai"
    api = API
    marks = frozenset({"tool_calls", "function_call", "choices"})
    hints = frozenset(
        {"role=tool", "role=function", "role=developer", "content.type=refusal"}
        | {f"content.type={kind}" for kind in _OWN_PARTS}
    )
    reply_keys = ("role", "content", "tool_calls", "choices")
    writer = OpenAIWriter

    def read_message(self, item: JsonObject, reads_as_error: ErrorTest) -> list[Message]:
        if role_of(item) == ASSISTANT:
            return [_read_assistant(item)]
        parts = _read_content(item.get("content"))
        if item["role"] not in ("tool", "function"):
            own = item if _is_blocks(item.get("content")) else {**item, "content": words_in(parts)}
            return [Message(item["role"], parts, own)]
        call_id, name = as_text(item.get("tool_call_id")), as_text(item.get("name"))
        own, is_error = without(item, "tool_call_id", "name"), reads_as_error(words_in(parts))
        return [Message(TOOL, [tool_result(call_id, name, parts, is_error=is_error, own=own)])]

    def read_reply(self, reply: JsonObject) -> Message:
        """A message, or a whole completion, which also tells the usage and why it stopped."""
        if "choices" not in reply:
            return _read_assistant(reply)
        choice = as_object(next(iter(as_list(reply["choices"])), None))
        message = _read_assistant(as_object(choice.get("message")))
        finish, usage = as_text(choice.get("finish_reason")), as_object(reply.get("usage"))
        own = {"stopReason": _STOP_REASONS.get(finish, message.stop_reason)}
        is_cut = "object" in reply and is_cut_short(finish, usage)
        if is_cut or not choice or reply.get("error") or choice.get("error"):
            own["stopReason"] = "error"
        message = message.with_own(**own, model=reply.get("model"))
        cached = as_object(usage.get("prompt_tokens_details")).get("cached_tokens")
        counts = usage.get("prompt_tokens"), usage.get("completion_tokens"), cached, 0
        return message.with_own(usage=usage_of(*counts, has_cached=True)) if usage else message

    def is_result(self, piece: JsonObject) -> bool:
        return piece.get("role") in ("tool", "function")

    def fail(self, call: ToolCall, item: JsonObject, words: str) -> JsonObject:
        return {"role": "tool", "tool_call_id": call.id, "content": words}

    def tools(self, described: list[tuple[str, str, JsonObject]]) -> list[JsonObject]:
        keys = ("name", "description", "parameters")
        return [
            {"type": "function", "function": dict(zip(keys, tool, strict=True))}
            for tool in described
        ]


def is_cut_short(finish_reason: object, usage: object) -> bool:
    """A whole stream ends with a finish reason or, from the few servers that send none, usage."""
    return not (finish_reason or usage)


def _read_assistant(message: JsonObject) -> Message:
    parts = _read_content(message["content"]) if message.get("content") not in (None, "") else []
    if refusal := as_text(message.get("refusal")):
        parts.append(text(refusal))
    # A database column gives the list back as JSON text.
    given = unwrapped(message.get("tool_calls"))
    calls = [_read_call(as_object(call)) for call in listed(given)]
    if given and not calls:
        raise InvalidInput("a message's tool_calls is not a list of calls")
    if legacy_call := message.get("function_call"):
        calls.append(_read_call({"function": legacy_call}))
    # What is left includes the reasoning fields, which some servers need back.
    others = without(message, "content", "refusal", "tool_calls", "function_call")
    own = {
        "role": ASSISTANT,
        **{key: value for key, value in others.items() if value not in (None, [])},
        "content": None,
        "api": API,
        "stopReason": "toolUse" if calls else "stop",
    }
    return Message(ASSISTANT, [*parts, *calls], own)


def _read_call(call: JsonObject) -> ToolCall:
    own = without(call, "id", "type", "function", "custom", "index")
    if call.get("type") == "custom":
        tool = as_object(call.get("custom"))
        arguments, own["freeform"] = tool.get("input"), True
    elif "function" not in call:
        # The shape of many a hand-written loop.
        tool, own = call, without(own, "args")
        arguments = arguments_from(call.get("arguments", call.get("args")))
    else:
        tool = as_object(call.get("function"))
        arguments = arguments_from(tool.get("arguments"))
    return tool_call(as_text(call.get("id")), as_text(tool.get("name")), arguments, own)


def _is_blocks(content: Any) -> bool:
    return type(content) is list or as_object(content).get("type") == "text"


def _read_content(content: Any) -> list[Part]:
    if _is_blocks(content):
        return [_read_block(block) for block in listed(content)]
    return [text(spelled_out(content))]


def _read_block(given: Any) -> Part:
    block = as_object(given)
    if block.get("type") in ("input_text", "output_text"):
        return part_of({**block, "type": "text"})
    part = part_of(given)
    if type(part) is Media and part.data and "image_url" in block:
        return media(part.media_type, data=part.data, own=without(block["image_url"], "url"))
    return part


def _is_bound(detail: JsonObject) -> bool:
    """Anthropic's thinking, through a router. Gemini's calls need theirs even after a cut."""
    is_sealed = bool(detail.get("signature") or detail.get("data"))
    return is_sealed and as_text(detail.get("format", "anthropic")).startswith("anthropic")


def _reply(message: Message) -> JsonObject:
    reply: JsonObject = {"role": ASSISTANT, "content": None}
    own = message.own
    is_own = own.get("api") == API
    for part in message.parts:
        if type(part) is ToolCall:
            reply.setdefault("tool_calls", []).append(_call(part))
        elif type(part) is not Thinking:
            words = as_words(part)
            reply["content"] = f"{reply['content']}\n\n{words}" if reply["content"] else words
        elif is_own and part.field:
            reply[part.field] = reply.get(part.field, "") + part.text
    if is_own:
        for key in _ECHOED:
            if key in own:
                reply[key] = own[key]
    return reply


def _call(part: ToolCall) -> JsonObject:
    call: JsonObject
    if part.block.get("freeform"):
        custom = {"name": part.name, "input": as_text(part.arguments.get("input"))}
        call = {"id": part.id, "type": "custom", "custom": custom}
    else:
        function = {"name": part.name, "arguments": _encode(part.arguments).decode()}
        call = {"id": part.id, "type": "function", "function": function}
    if "extra_content" in part.block:
        call["extra_content"] = part.block["extra_content"]
    return call


def _result(result: ToolResult, attached: list[JsonObject]) -> JsonObject:
    parts = result.parts
    if len(parts) == 1 and type(parts[0]) is Text:
        words = parts[0].text
    else:
        blocks = [_block(part) for part in parts]
        words = "\n".join([block["text"] for block in blocks if block["type"] == "text"])
        if files := [block for block in blocks if block["type"] != "text"]:
            attached += [text(wording.attachments_of(result.call_id)).block, *files]
            words = words or wording.ATTACHED_BELOW
    content = wording.as_error(words) if result.is_error else words
    return {"role": "tool", "tool_call_id": result.call_id, "content": content}


def _block(part: Part) -> JsonObject:
    if type(part) is Media:
        kind = part.block["type"]
        if kind in _OWN_PARTS and as_object(part.block.get(kind)):
            return {"type": kind, kind: part.block[kind]}
        if part.is_image and part.link:
            detail = {"detail": part.block["detail"]} if "detail" in part.block else {}
            return {"type": "image_url", "image_url": {"url": part.link, **detail}}
        if part.media_type == PDF and part.data:
            file = {"filename": part.name or "document.pdf", "file_data": part.link}
            return {"type": "file", "file": file}
    return {"type": "text", "text": as_words(part)}
