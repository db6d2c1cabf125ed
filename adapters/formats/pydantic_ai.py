"""pydantic-ai's message JSON."""

from itertools import takewhile
from typing import Any

from ...domain.errors import InvalidInput
from ...domain.messages import ASSISTANT, PAUSED, SYSTEM, TOOL, USER, Message
from ...domain.parts import (
    REASONING_FIELDS,
    Opaque,
    Part,
    ToolCall,
    media,
    part_of,
    text,
    thinking,
    tool_call,
    tool_result,
)
from ...domain.values import JsonObject, as_list, as_object, as_text, spelled_out, without
from . import anthropic, gemini, openai, responses
from .base import ErrorTest, Note, WrittenFormat, arguments_from, usage_of
from .binary import standard_base64
from .finish_reasons import stop_reason_for
from .pydantic_ai_writer import DETAIL_KEYS, DETAILS, LINKS, REDACTED, PydanticAIWriter, tool_return

_APIS = {"anthropic": anthropic.API, "google": gemini.API, "openrouter": openai.API}
_FILES = frozenset({"binary", "uploaded-file", *LINKS})
_COUNTS = ("input", "output", "cache_read", "cache_write")
# By this pydantic-ai knows that Anthropic must be told to drop stale thinking in this chat.
_DROPPED = "input_transformations"


class PydanticAI(WrittenFormat):
    name = "pydantic-ai"
    marks = frozenset(
        {
            "kind=request",
            "kind=response",
            "parts.part_kind=tool-call",
            "parts.part_kind=tool-return",
        }
    )
    hints = frozenset({"parts.content"})
    reply_keys = ("parts",)
    blocks_key = "parts"
    holder = {"kind": "request"}
    results_come_first = False
    writer = PydanticAIWriter

    def read_message(self, item: JsonObject, reads_as_error: ErrorTest) -> list[Message]:
        if item.get("kind") == "response":
            return [_read_response(item).with_own(timestamp=item.get("timestamp"))]
        if item.get("kind") != "request":
            raise InvalidInput("kind: must be 'request' or 'response'")
        # As in pydantic-ai, an earlier request's `instructions` are kept but not sent again.
        shared = {k: v for k, v in item.items() if v and k not in ("kind", "parts", "state")}
        return [_read_request_part(part, shared) for part in _parts_in(item)]

    def ends_at_a_pause(self, items: list[JsonObject]) -> bool:
        """A run marks the requests that it writes as it pauses. With no result, it writes none."""
        requests = takewhile(lambda item: item.get("kind") == "request", reversed(items))
        notes = (as_object(as_object(r.get("metadata")).get("__pydantic_ai__")) for r in requests)
        return {note.get("deferred_pause") is True for note in notes} == {True}

    def read_reply(self, reply: JsonObject) -> Message:
        if reply.get("kind", "response") != "response":
            raise InvalidInput("kind: must be 'response'")
        return read_reply(reply)

    def text_block(self, words: str, keys: list[str]) -> Any:
        return words if "content" in keys else None

    def is_result(self, piece: JsonObject) -> bool:
        return _is_result(piece)

    def fail(self, call: ToolCall, item: JsonObject, words: str) -> JsonObject:
        failed = tool_return(tool_result(call.id, call.name, [text(words)], is_error=True), None)
        return failed | ({"timestamp": item["timestamp"]} if item.get("timestamp") else {})

    def mended(self, items: list[JsonObject], note: Note) -> list[JsonObject]:
        # pydantic-ai takes no new prompt after a suspended reply.
        if items and items[-1].get("state") == "suspended":
            items[-1]["state"] = "interrupted"
            note(items[-1], "marked the suspended reply as interrupted")
        return items


def read_reply(response: JsonObject, api: str = "") -> Message:
    """Stricter than a history's reading, since this reply's calls have yet to be acted on."""
    reply = _read_response(response, api)
    finish, has_calls = as_text(response.get("finish_reason")), bool(reply.calls)
    raw = as_text(as_object(response.get("provider_details")).get("finish_reason"))
    # pydantic-ai gives no reason of its own for one that it does not know.
    stop_reason = stop_reason_for(finish or raw, has_calls=has_calls)
    if stop_reason in ("stop", "toolUse"):
        stop_reason = stop_reason_for(raw, has_calls=has_calls, is_doubted=False)
    # On Chat Completions, it takes a silent end for a normal one.
    is_cut = api == openai.API and (
        openai.is_cut_short(raw, reply.own["usage"]["output"])
        or (has_calls and not (finish or raw))
    )
    is_unfinished = response.get("state", "complete") != "complete" and stop_reason != PAUSED
    return reply.with_own(stopReason="error" if is_cut or is_unfinished else stop_reason)


def _parts_in(message: JsonObject) -> list[JsonObject]:
    parts: Any = message.get("parts")
    if type(parts) is not list:
        raise InvalidInput("parts: must be a list")
    for part in as_list(parts):
        if type(as_object(part).get("part_kind")) is not str:
            raise InvalidInput("parts: each must have a part_kind")
    return as_list(parts)


def _is_result(part: JsonObject) -> bool:
    """A retry prompt that names no tool is about the reply's text."""
    kind = part.get("part_kind")
    return kind == "tool-return" or (kind == "retry-prompt" and bool(part.get("tool_name")))


def _read_request_part(part: JsonObject, shared: JsonObject) -> Message:
    kind, content = part["part_kind"], part.get("content")
    own = {**shared, "timestamp": part.get("timestamp") or shared.get("timestamp")}
    if kind == "user-prompt":
        return Message(USER, _read_content(content), own)
    if _is_result(part):
        is_error = kind == "retry-prompt" or part.get("outcome", "success") != "success"
        if part.get("metadata") is not None:
            own["details"] = part["metadata"]
        items = as_list(content) or [content]
        has_files = any(map(_is_file, items))
        said = _read_content(items if has_files else spelled_out(content))
        call_id, name = as_text(part.get("tool_call_id")), as_text(part.get("tool_name"))
        return Message(TOOL, [tool_result(call_id, name, said, is_error=is_error, own=own)])
    if kind == "speech":
        return Message(USER, [text(as_text(part.get("transcript")))], own | {"part": part})
    if kind in ("tool-call", "text", "thinking") or part.get("tool_name"):
        raise InvalidInput(f"parts: a request cannot hold a {kind[:40]!r} part")
    # The rest is the program's: prompts and feedback, or bookkeeping that says nothing.
    if kind != "system-prompt":
        own["part"] = without(part, "content")
    return Message(SYSTEM, _read_content(content), own)


def _is_file(item: Any) -> bool:
    return as_text(as_object(item).get("kind")) in _FILES and "media_type" in item


def _read_content(content: Any) -> list[Part]:
    if type(content) is not list:
        return [text(spelled_out(content))] if content not in (None, "") else []
    items = as_list(content)
    return [_read_item(item) for item in items if as_object(item).get("kind") != "cache-point"]


def _read_item(given: Any) -> Part:
    item = as_object(given)
    kind, media_type = as_text(item.get("kind")), as_text(item.get("media_type"))
    if kind == "binary":
        return media(media_type, data=standard_base64(item.get("data")))
    if kind in LINKS:
        return media(media_type or LINKS[kind], url=as_text(item.get("url")))
    if kind == "uploaded-file":
        named = {"fileId": item.get("file_id"), "issuer": item.get("provider_name")}
        return part_of({"type": "media", "mimeType": media_type, **named})
    if kind in ("text-content", "structured-content"):
        return text(spelled_out(item.get("content") or item.get("value")))
    return text(spelled_out(given))


def _read_response(response: JsonObject, api: str = "") -> Message:
    given = _parts_in(response)
    parts = [_read_part(part) for part in given]
    usage, details = as_object(response.get("usage")), as_object(response.get("provider_details"))
    is_complete = response.get("state", "complete") == "complete"
    finish = as_text(response.get("finish_reason")) or ("" if is_complete else "cancelled")
    has_calls = ToolCall in map(type, parts)
    own = {
        "stopReason": stop_reason_for(finish, has_calls=has_calls, is_doubted=False),
        "api": api or _api_of(response, parts),
        "canonicalSystem": response.get("canonical_system"),
        "responseId": response.get("provider_response_id"),
        "provider": response.get("provider_name"),
        "model": response.get("model_name"),
        "usage": usage_of(*[usage.get(f"{count}_tokens") for count in _COUNTS], has_cached=True),
    }
    if details.get(_DROPPED):
        own["providerDetails"] = {_DROPPED: details[_DROPPED]}
    if reasoning := details.get(DETAILS) or [_as_detail(p) for p in given if _is_detail(p)]:
        own[DETAILS] = reasoning
    return Message(ASSISTANT, parts, own)


def _api_of(response: JsonObject, parts: list[Part]) -> str:
    provider = as_text(response.get("provider_name"))
    is_responses = as_text(response.get("provider_response_id")).startswith("resp_")
    api = responses.API if is_responses else _APIS.get(provider)
    # A provider's own format would send back, as its own, a part in pydantic-ai's spelling.
    return api if api and Opaque not in map(type, parts) else f"pydantic-ai:{api or provider}"


def _read_part(part: JsonObject) -> Part:
    kind, words = part["part_kind"], spelled_out(part.get("content"))
    own: JsonObject = {}
    # `content` is the id of thinking that was found between tags in the text.
    if (part_id := part.get("id")) and part_id != "content":
        own["partId"] = part_id
    if details := as_object(part.get("provider_details")):
        if "extra_content" in details:
            own["extra_content"] = details["extra_content"]
        if rest := without(details, "extra_content"):
            own["providerDetails"] = rest
    match kind:
        case "text":
            return text(words, **own)
        case "speech":
            return text(as_text(part.get("transcript")))
        case "thinking" if _is_detail(part):
            return thinking(words)
        case "thinking":
            field = part_id if part_id in REASONING_FIELDS else ""
            own |= {"redacted": True} if part_id == REDACTED else {}
            return thinking(words, as_text(part.get("signature") or field), **own)
        case "tool-call":
            call_id, name = as_text(part.get("tool_call_id")), as_text(part.get("tool_name"))
            return tool_call(call_id, name, arguments_from(part.get("args") or {}), own)
        case "tool-return" | "retry-prompt" | "user-prompt":
            raise InvalidInput(f"parts: a response cannot hold a {kind!r} part")
        case _ if "tool_name" in part and not kind.startswith("builtin-"):
            raise InvalidInput(f"parts: {kind[:40]!r} is no part_kind of a call")
        case _:
            return Opaque(kind, {**part, "type": kind})


def _is_detail(part: JsonObject) -> bool:
    """OpenRouter's. They are stored as Chat Completions has them, which outlasts a cut."""
    details = part.get("provider_details")
    return bool(details) and as_text(as_object(details).get("type")) in DETAIL_KEYS


def _as_detail(part: JsonObject) -> JsonObject:
    details = part["provider_details"]
    words, seal = DETAIL_KEYS[details["type"]]
    named = {"id": part.get("id"), words: part.get("content"), seal: part.get("signature")}
    return {key: value for key, value in (details | named).items() if key and value is not None}
