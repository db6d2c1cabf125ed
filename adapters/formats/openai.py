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
    thinking,
    tool_call,
    tool_result,
    words_in,
)
from ...domain.values import JsonObject, as_list, as_object, as_text, spelled_out, text_of, without
from ...projections.pictures import MediaLimits
from ...projections.transcript.words import as_words
from ...projections.transcript.writing import Writer
from . import openai_repair
from .base import (
    ErrorTest,
    Note,
    ProviderFormat,
    arguments_from,
    listed,
    role_of,
    usage_of,
    words_of_result,
)
from .finish_reasons import stop_reason_for
from .gemini import signature_of
from .openai_repair import result_id_key

API = "openai-completions"

# What compatible servers add to a reply and need back.
_ECHOED = (*REASONING_FIELDS, "reasoning_details", "extra_content")
_OWN_PARTS = ("image_url", "file", "input_audio")
_NEEDED_FIELD = "reasoning_content"
# Google's documented value for a call that its model did not make.
_NO_SIGNATURE = "skip_thought_signature_validator"
_encode = json.Encoder().encode


class OpenAIWriter(Writer):
    """Some servers refuse a call without the reasoning or the signature that theirs come with.

    Once a reply has shown such a field, later calls that lack it, such as a dismissal's, get one.
    """

    # 30,000 patches of 32 pixels a side, and 50 MB for a request.
    media = MediaLimits(5500, 20_000_000, 500, 45_000_000, checks_type=False)

    # True from the start for a server that was named.
    needs_reasoning = needs_signature = False
    _user_has_spoken = False

    def __init__(self, recalled: Sequence[Message]) -> None:
        self._is_named = self.needs_reasoning or self.needs_signature
        # Where the fields came from, since they go back only there.
        self._origin: JsonObject = {}
        self.fit([*recalled])

    def fit(self, messages: list[Message]) -> list[Message]:
        return [self._fitted(m) if m.role == ASSISTANT else m for m in messages]

    def _fitted(self, reply: Message) -> Message:
        own, api = reply.own, reply.own.get("api")
        if api != API and not (self._is_named or self._origin):
            return reply
        if api and api != API:
            # Its own fields stay behind, but its calls need the stand-ins like any other.
            parts = [part for part in reply.parts if type(part) is not Thinking]
            if self.needs_signature and as_text(api).startswith("google"):
                parts = [_signed(p, signature_of(p)) for p in parts]
            own, api = {"api": API}, None
            reply = replace(reply, parts=parts, own=own)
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
        shows_reasoning = has_reasoning or _NEEDED_FIELD in own
        if api and (shows_reasoning or has_signature):
            self.needs_reasoning |= shows_reasoning
            self.needs_signature |= has_signature
            self._origin = {key: own.get(key) for key in ("api", "provider", "canonicalSystem")}
        if first_call is None or not (self._is_named or self._origin):
            return reply
        if self.needs_signature and not has_signature:
            signed = _signed(first_call, _NO_SIGNATURE)
            reply = replace(reply, parts=[signed if p is first_call else p for p in reply.parts])
        if self.needs_reasoning and not has_reasoning:
            # Not an empty text, which Kimi takes for a missing one.
            reply = reply.with_own(**{_NEEDED_FIELD: wording.FILLER})
        return reply if api else reply.with_own(**(self._origin or {"api": API}))

    def write(self, written: list[JsonObject], messages: list[Message]) -> None:
        for message in messages:
            parts = message.parts
            if message.role == ASSISTANT:
                # Gemini refuses a call that no user message comes before.
                if not self._user_has_spoken and message.calls:
                    self._from_user(written, wording.OPENING)
                written.append(self.reply(message))
            elif message.role == TOOL:
                # A tool message holds only text, so its images and files follow the last result.
                attached: list[JsonObject] = []
                written += [self._result(p, attached) for p in parts if type(p) is ToolResult]
                if attached:
                    self._from_user(written, attached)
            elif len(parts) == 1 and type(parts[0]) is Text:
                self._from_user(written, parts[0].text)
            else:
                self._from_user(written, list(map(self.block, parts)))

    def _from_user(self, written: list[JsonObject], content: str | list[JsonObject]) -> None:
        written.append({"role": USER, "content": content})
        self._user_has_spoken = True

    def request(self, system: list[Message], written: list[JsonObject]) -> JsonObject:
        written[:0] = [{"role": message.role, "content": message.text} for message in system]
        return {"messages": written}

    def reply(self, message: Message) -> JsonObject:
        return _reply(message)

    def block(self, part: Part) -> JsonObject:
        return _block(part)

    def _result(self, result: ToolResult, attached: list[JsonObject]) -> JsonObject:
        words = words_of_result(result, self.block, attached)
        content = wording.as_error(words) if result.is_error else words
        return {"role": "tool", "tool_call_id": result.call_id, "content": content}


class OpenAI(ProviderFormat):
    name = "openai"
    api = API
    marks = frozenset({"tool_calls", "function_call", "choices"})
    hints = frozenset(
        {"role=tool", "role=function", "role=developer", "content.type=refusal"}
        | {"content.type=reasoning"}
        | {f"content.type={kind}" for kind in _OWN_PARTS}
    )
    reply_keys = ("role", "content", "tool_calls", "choices")
    writer = OpenAIWriter

    def for_client(self, transcript: JsonObject) -> JsonObject:
        # The client walks every message, except in `extra_body`, which overrides the rest. A
        # tuple, so that adding to it fails instead of being ignored.
        return {"messages": (), "extra_body": transcript}

    def read_message(self, item: JsonObject, reads_as_error: ErrorTest) -> list[Message]:
        if role_of(item) == ASSISTANT:
            return [_read_assistant(item, self.api)]
        key = "tool_calls" if item.get("tool_calls") else "function_call"
        # A result may repeat the call that it answers.
        if item.get(key) and not self.is_result(item) and _read_assistant(item, self.api).calls:
            raise InvalidInput(f"it has `{key}`, which a {item['role'][:40]!r} message cannot make")
        parts = _read_content(item.get("content"))
        if item["role"] == USER and (images := _ollamas_images(item)):
            return [Message(USER, parts + images, without(item, "images", "content"))]
        if item["role"] not in ("tool", "function"):
            own = item if _is_blocks(item.get("content")) else {**item, "content": words_in(parts)}
            return [Message(item["role"], parts, own)]
        call_id, name = as_text(item.get(result_id_key(item))), as_text(item.get("name"))
        own, is_error = without(item, "tool_call_id", "name"), reads_as_error(words_in(parts))
        return [Message(TOOL, [tool_result(call_id, name, parts, is_error=is_error, own=own)])]

    def read_reply(self, reply: JsonObject) -> Message:
        """A message, or a whole completion, which also tells the usage and why it stopped."""
        if "choices" not in reply:
            if reply.get("stop_reason") and reply.get("type") == "message":
                raise InvalidInput("`stop_reason` is in the 'anthropic' format")
            return _read_assistant(reply, self.api)
        choice = as_object(next(iter(as_list(reply["choices"])), None))
        if "message" not in choice and (key := "delta" if "delta" in choice else "text") in choice:
            raise InvalidInput(f"its choice has `{key}` in the place of a whole `message`")
        message = _read_assistant(as_object(choice.get("message")), self.api)
        finish, usage = as_text(choice.get("finish_reason")), as_object(reply.get("usage"))
        own = {"stopReason": stop_reason_for(finish, has_calls=bool(message.calls))}
        is_cut = "object" in reply and is_cut_short(finish, usage)
        if is_cut or not choice or reply.get("error") or choice.get("error"):
            own["stopReason"] = "error"
        message = message.with_own(**own, model=reply.get("model"))
        cache = as_object(usage.get("prompt_tokens_details"))
        cached = cache.get("cached_tokens"), cache.get("cache_write_tokens")
        counts = usage.get("prompt_tokens"), usage.get("completion_tokens"), *cached
        return message.with_own(usage=usage_of(*counts, has_cached=True)) if usage else message

    def is_result(self, piece: JsonObject) -> bool:
        return piece.get("role") in ("tool", "function")

    def fail(self, call: ToolCall, item: JsonObject, words: str) -> JsonObject:
        if not call.id and not item.get("tool_calls"):
            return {"role": "function", "name": call.name, "content": words}
        return {"role": "tool", "tool_call_id": call.id, "content": words}

    def mended(self, items: list[JsonObject], note: Note) -> list[JsonObject]:
        return openai_repair.without_empty_lists(openai_repair.mended(items, note), note)

    def tools(self, described: list[tuple[str, str, JsonObject]]) -> list[JsonObject]:
        keys = ("name", "description", "parameters")
        return [
            {"type": "function", "function": dict(zip(keys, tool, strict=True))}
            for tool in described
        ]


def is_cut_short(finish_reason: object, usage: object) -> bool:
    """A whole stream ends with a finish reason or, from the few servers that send none, usage."""
    return not (finish_reason or usage)


def _read_assistant(message: JsonObject, api: str) -> Message:
    parts = _read_content(message["content"]) if message.get("content") not in (None, "") else []
    if refusal := as_text(message.get("refusal")):
        parts.append(text(refusal))
    if not parts and (spoken := as_text(as_object(message.get("audio")).get("transcript"))):
        parts.append(text(spoken))
    # A database column gives the list back as JSON text.
    given = unwrapped(message.get("tool_calls"))
    calls = [_read_call(as_object(call)) for call in listed(given)]
    if given and not calls:
        raise InvalidInput("a message's tool_calls is not a list of calls")
    # Snowflake sends one with an empty name in every reply.
    legacy_call = unwrapped(message.get("function_call"))
    if legacy_call and any(as_object(legacy_call).values()):
        calls.append(_read_call({"function": legacy_call}))
    elif legacy_call and type(legacy_call) is not dict:
        raise InvalidInput("a message's function_call is not a call")
    # What is left includes the reasoning fields, which some servers need back.
    others = without(message, "content", "refusal", "tool_calls", "function_call")
    own = {
        "role": ASSISTANT,
        **{key: value for key, value in others.items() if value not in (None, [])},
        "content": None,
        "api": api,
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
    # The Assistants API's.
    if block.get("type") == "text" and "value" in (held := as_object(block.get("text"))):
        return text(as_text(held["value"]), annotations=held.get("annotations"))
    if block.get("type") != "text" and (chunk := _read_mistrals(block)):
        return chunk
    part = part_of(given)
    if type(part) is Media and part.data and "image_url" in block:
        return media(part.media_type, data=part.data, own=without(block["image_url"], "url"))
    return part


def _ollamas_images(message: JsonObject) -> list[Part]:
    """Bare base64 beside the text. Its true type is told from its bytes when it is sent."""
    return [
        _read_block(each)
        if type(each) is not str
        else media("image/*", url=each)
        if ":" in each[:8]
        else media("image/png", data=each)
        for each in as_list(message.get("images"))
    ]


def _read_mistrals(chunk: JsonObject) -> Part | None:
    """It has no mark of its own, so its chunks are read whether or not it was named."""
    kind = as_text(chunk.get("type"))
    held = chunk.get(kind)
    if kind == "thinking" and type(held) is list:
        return thinking(text_of(held), as_text(chunk.get("signature")))
    if type(held) is not str:
        return None
    if kind == "document_url":
        return media(PDF, url=held, name=as_text(chunk.get("document_name")))
    if kind == "input_audio":
        return media("audio/mpeg", url=held) if ":" in held[:8] else media("audio/mpeg", data=held)
    return media("image/*", url=held) if kind == "image_url" else None


def _signed(part: Part, signature: Any) -> Part:
    if type(part) is not ToolCall or not signature:
        return part
    extra = {"google": {"thought_signature": signature}}
    return replace(part, block={**part.block, "extra_content": extra})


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
        # pi keeps each of these on its call, as JSON text.
        signatures = [part.block.get("thoughtSignature") for part in message.parts]
        if any(signatures) and (details := list(filter(as_object, map(unwrapped, signatures)))):
            reply.setdefault("reasoning_details", details)
    return reply


def function_call(part: ToolCall) -> JsonObject:
    function = {"name": part.name, "arguments": _encode(part.arguments).decode()}
    return {"id": part.id, "type": "function", "function": function}


def _call(part: ToolCall) -> JsonObject:
    call: JsonObject
    if part.block.get("freeform"):
        custom = {"name": part.name, "input": as_text(part.arguments.get("input"))}
        call = {"id": part.id, "type": "custom", "custom": custom}
    else:
        call = function_call(part)
    if "extra_content" in part.block:
        call["extra_content"] = part.block["extra_content"]
    return call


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
