"""Anthropic Messages."""

from itertools import pairwise
from typing import Any

from msgspec.structs import replace

from ...domain import wording
from ...domain.messages import ASSISTANT, TOOL, USER, Message
from ...domain.parts import (
    PDF,
    Media,
    Opaque,
    Part,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    media,
    part_of,
    parts_of,
    text,
    tool_call,
    tool_result,
)
from ...domain.values import JsonObject, as_list, as_object, as_text, without
from ...projections.transcript.fold import opened
from ...projections.transcript.words import as_words
from ...projections.transcript.writing import Writer
from . import anthropic_repair
from .base import ErrorTest, Note, ProviderFormat, error_flag, listed, role_of, usage_of
from .finish_reasons import stop_reason_for

API = "anthropic-messages"

_COUNTS = ("input", "output", "cache_read_input", "cache_creation_input")
# Any other object in the place of content is a tool's own JSON.
_LONE_BLOCKS = ("text", "tool_use", "tool_result")
_SOURCED = ("image", "document", "search_result")
_ONLY_IN_RESULTS = ("tool_reference", "browser_state")
_UNMIXED = ("tool_reference", "search_result")
_NEVER_IN_REPLIES = (*_SOURCED, *_ONLY_IN_RESULTS, "refusal", "tool_use", "tool_result")


class AnthropicWriter(Writer):
    def settled(self, messages: list[Message]) -> int:
        return _ServerTools(messages).settled

    def fit(self, messages: list[Message]) -> list[Message]:
        return [
            _with_thinking_in_order(m) if len(m.parts) > 1 and m.own.get("api") == API else m
            for m in _ServerTools(messages).paired()
        ]

    def write(self, written: list[JsonObject], messages: list[Message]) -> None:
        last_role = written[-1]["role"] if written else None
        for message in messages if written else opened(messages):
            role = ASSISTANT if message.role == ASSISTANT else USER
            if role != last_role:
                written.append({"role": role, "content": []})
                last_role = role
            blocks: list[JsonObject] = written[-1]["content"]
            if role == ASSISTANT:
                _add_reply(blocks, message)
            elif message.role == TOOL:
                attached: list[JsonObject] = []
                blocks += [_result(p, attached) for p in message.parts if type(p) is ToolResult]
                blocks += attached
            else:
                blocks += map(_input, message.parts)

    def request(self, system: list[Message], written: list[JsonObject]) -> JsonObject:
        prompt = {"system": "\n\n".join([message.text for message in system])} if system else {}
        return {**prompt, "messages": written}


class Anthropic(ProviderFormat):
    name = "anthropic"
    api = API
    trusted_as = "anthropic"
    marks = frozenset({"content.type=tool_use", "content.type=tool_result"})
    hints = frozenset(
        {"content.source", "content.signature", "content.tool_use_id", "content.input"}
        | {"content.type=redacted_thinking", "request.system", "request.model=claude"}
    )
    joins_replies = True
    blocks_key = "content"
    writer = AnthropicWriter

    def read_message(self, item: JsonObject, reads_as_error: ErrorTest) -> list[Message]:
        if role_of(item) == ASSISTANT:
            return [_read_assistant(item)]
        return [Message(item["role"], _read_content(item.get("content")), item)]

    def read_system(self, system: Any) -> list[Part]:
        return _read_content(system)

    def read_reply(self, reply: JsonObject) -> Message:
        # The client hands over what it has of a stream that ended early.
        is_cut = ("usage" in reply or reply.get("type") == "message") and not reply.get(
            "stop_reason"
        )
        message = _read_assistant(reply)
        return message.with_own(stopReason="error") if is_cut else message

    def is_result(self, piece: JsonObject) -> bool:
        return piece.get("type") == "tool_result"

    def fail(self, call: ToolCall, item: JsonObject, words: str) -> JsonObject:
        return _result(tool_result(call.id, call.name, [text(words)], is_error=True), [])

    def mended(self, items: list[JsonObject], note: Note) -> list[JsonObject]:
        return anthropic_repair.mended(items, note)

    def tools(self, described: list[tuple[str, str, JsonObject]]) -> list[JsonObject]:
        keys = ("name", "description", "input_schema")
        return [dict(zip(keys, tool, strict=True)) for tool in described]


def _read_assistant(source: JsonObject) -> Message:
    content, reason = source.get("content"), as_text(source.get("stop_reason"))
    parts = _read_content(content)
    if Opaque in map(type, parts) and (declined := anthropic_repair.declined(as_list(content))):
        left_out = set(map(id, declined))
        parts = [_read_block(block) for block in as_list(content) if id(block) not in left_out]
        source = {**source, "beforeFallback": declined}
    own = {
        "role": ASSISTANT,
        **without(source, "type", "stop_reason", "stop_sequence", "usage"),
        "content": None,
        "api": API,
        "stopReason": stop_reason_for(reason, has_calls=ToolCall in map(type, parts)),
    }
    if usage := as_object(source.get("usage")):
        own["usage"] = usage_of(*[usage.get(f"{count}_tokens") for count in _COUNTS])
    return Message(ASSISTANT, parts, own)


def _read_content(content: Any) -> list[Part]:
    if type(content) is list or as_object(content).get("type") in _LONE_BLOCKS:
        return [_read_block(block) for block in listed(content)]
    return parts_of(content)


def _read_block(given: Any) -> Part:
    # A cache mark is part of one request, not of the history: it moves on with each turn.
    block = without(as_object(given), "cache_control")
    kind = block.get("type")
    if kind == "tool_use":
        call_id, name = as_text(block.get("id")), as_text(block.get("name"))
        return tool_call(call_id, name, block.get("input"), without(block, "input"))
    if kind == "tool_result":
        call_id, parts = as_text(block.get("tool_use_id")), _read_content(block.get("content"))
        own = without(block, "type", "tool_use_id", "is_error")
        return tool_result(call_id, "", parts, is_error=bool(error_flag(block)), own=own)
    if kind == "thinking" and "signature" in block:
        return part_of({**without(block, "signature"), "thinkingSignature": block["signature"]})
    part = part_of(block or given)
    if kind == "image" and type(part) is Media and part.data:
        return media(part.media_type or "image/*", data=part.data)
    return part


def _with_thinking_in_order(reply: Message) -> Message:
    """Signed blocks that a blank text parted must stay apart."""
    parts = reply.parts
    if Thinking not in map(type, parts[1:]):
        return reply
    logged = pairwise(as_list(reply.own["content"]))
    parted = {id(block) for before, block in logged if as_object(before).get("type") == "text"}
    ordered = parts[:1]
    for before, part in pairwise(parts):
        if id(part.block) in parted and _is_signed(before) and _is_signed(part):
            ordered.append(text(wording.FILLER))
        ordered.append(part)
    return replace(reply, parts=ordered)


def _is_signed(part: Part) -> bool:
    return type(part) is Thinking and bool(part.signature)


class _ServerTools:
    """Tools that the provider runs itself. It refuses a use without its result, and the reverse."""

    def __init__(self, messages: list[Message]) -> None:
        self._messages = messages
        # How many messages leave no use waiting.
        self.settled = 0
        # By identity, since a log can hold a use's id twice.
        self._lone: set[int] = set()
        # A use that waits, then the calls that its code made.
        self._waiting: dict[str, list[Part]] = {}
        api = None
        for count, message in enumerate(messages, 1):
            if message.role == ASSISTANT:
                if api != (api := message.own.get("api")):
                    self._waiting.clear()
                for part in message.parts:
                    if type(part) is Opaque or "caller" in part.block:
                        self._meet(part)
            elif self._waiting and (message.role == USER or any(map(_spills, message.parts))):
                self._waiting.clear()
            if not self._waiting:
                self.settled = count
        if messages and messages[-1].stop_reason == "paused":
            self._lone.difference_update(id(p) for parts in self._waiting.values() for p in parts)
        # The provider runs these once it has the results of the newest reply's calls.
        for parts in self._waiting.values() if messages and messages[-1].role == TOOL else ():
            if any(part is parts[-1] for part in messages[-2].parts):
                self._lone.difference_update(map(id, parts))

    def _meet(self, part: Part) -> None:
        block, kind = part.block, part.block["type"]
        use_id = as_text(block.get("tool_use_id", block.get("id")))
        caller = as_text(as_object(block.get("caller")).get("tool_id"))
        if kind.endswith("_tool_result") and use_id in self._waiting:
            self._lone.difference_update(map(id, self._waiting.pop(use_id)))
        elif caller or kind.endswith(("_tool_use", "_tool_result")):
            self._lone.add(id(part))
            if kind.endswith("_tool_use"):
                self._waiting[use_id] = [part]
            elif caller in self._waiting:
                self._waiting[caller].append(part)

    def paired(self) -> list[Message]:
        """With each half that stands alone turned into text."""
        if not self._lone:
            return self._messages
        return [replace(m, parts=list(map(self._mended, m.parts))) for m in self._messages]

    def _mended(self, part: Part) -> Part:
        if id(part) not in self._lone:
            return part
        if type(part) is ToolCall:
            return replace(part, block=without(part.block, "caller"))
        return text(as_words(part))


def _add_reply(blocks: list[JsonObject], message: Message) -> None:
    is_own = message.own.get("api") == API
    for part in message.parts:
        if type(part) is Text:
            blocks.append({"type": "text", "text": part.text})
            # They count documents by their place, which a cut changes.
            if is_own and part.block.get("citations") and not message.after_cut:
                blocks[-1]["citations"] = [_citation(c) for c in as_list(part.block["citations"])]
        elif type(part) is ToolCall:
            blocks.append(_call(part, is_own=is_own))
        elif type(part) is Thinking:
            if is_own and part.signature:
                blocks.append(_thinking(part))
        elif is_own and type(part) is Opaque and part.type not in _NEVER_IN_REPLIES:
            blocks.append(part.block)
        else:
            blocks.append(text(as_words(part)).block)
    # A final reply may not end in white space. Trimming each keeps the prefix stable.
    if blocks[-1]["type"] == "text":
        blocks[-1]["text"] = blocks[-1]["text"].rstrip()


def _call(part: ToolCall, *, is_own: bool) -> JsonObject:
    call = {"type": "tool_use", "id": part.id, "name": part.name, "input": part.arguments}
    if is_own:
        for key in ("caller", "toolset_name"):
            if part.block.get(key):
                call[key] = part.block[key]
    return call


def _thinking(part: Thinking) -> JsonObject:
    if part.is_redacted:
        return {"type": "redacted_thinking", "data": part.signature}
    return {"type": "thinking", "thinking": part.text, "signature": part.signature}


def _citation(given: Any) -> JsonObject:
    """A request needs the title even when it is null, and has no place for the `file_id`."""
    citation = without(as_object(given), "file_id")
    citation.setdefault("document_title" if "document_index" in citation else "title", None)
    return citation


def _only_kind(result: ToolResult) -> str | None:
    """An errored result holds only text, and two kinds of block mix with no other."""
    if result.is_error:
        return "text"
    return next((p.block["type"] for p in result.parts if p.block["type"] in _UNMIXED), None)


def _spills(result: Part) -> bool:
    """Whether some of its parts have to follow the results, as if the user had sent them."""
    if type(result) is not ToolResult or not (kind := _only_kind(result)):
        return False
    return any(part.block["type"] != kind for part in result.parts)


def _result(result: ToolResult, attached: list[JsonObject]) -> JsonObject:
    content: str | list[JsonObject]
    parts = result.parts
    if len(parts) == 1 and type(parts[0]) is Text:
        content = parts[0].text
    else:
        own, kind = () if result.is_error else _ONLY_IN_RESULTS, _only_kind(result)
        blocks = [part.block if part.block["type"] in own else _input(part) for part in parts]
        content = [block for block in blocks if kind in (None, block["type"])]
        if len(content) < len(blocks):
            attached.append(text(wording.attachments_of(result.call_id)).block)
            attached += [_input(part_of(block)) for block in blocks if block["type"] != kind]
            content = content or [text(wording.ATTACHED_BELOW).block]
    return {
        "type": "tool_result",
        "tool_use_id": result.call_id,
        "content": content,
        "is_error": result.is_error,
    }


def _input(part: Part) -> JsonObject:
    if type(part) is Text:
        return {"type": "text", "text": part.text}
    kind = part.block["type"]
    if (kind in _SOURCED and part.block.get("source")) or kind == "container_upload":
        return part.block
    if type(part) is Media and (part.is_image or part.media_type == PDF):
        kind = "image" if part.is_image else "document"
        if part.data:
            source = {"type": "base64", "media_type": part.media_type, "data": part.data}
            return {"type": kind, "source": source}
        if part.url.startswith("http"):
            return {"type": kind, "source": {"type": "url", "url": part.url}}
    return {"type": "text", "text": as_words(part)}
