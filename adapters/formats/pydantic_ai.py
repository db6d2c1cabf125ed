"""pydantic-ai's message JSON. The built-in tutor speaks to every provider through it."""

import re
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import pairwise, takewhile
from typing import Any

from ...domain.errors import InvalidInput
from ...domain.messages import ASSISTANT, PAUSED, SYSTEM, TOOL, USER, Message
from ...domain.parts import (
    PDF,
    REASONING_FIELDS,
    Media,
    Opaque,
    Part,
    Thinking,
    ToolCall,
    ToolResult,
    media,
    part_of,
    text,
    thinking,
    tool_call,
    tool_result,
)
from ...domain.values import JsonObject, as_list, as_object, as_text, spelled_out, without
from ...projections.transcript.fold import opened
from ...projections.transcript.words import as_words
from ...projections.transcript.writing import NewWriter, Writer
from . import anthropic, gemini, mistral, openai, responses
from .base import ErrorTest, Note, WrittenFormat, arguments_from, usage_of
from .binary import standard_base64
from .finish_reasons import stop_reason_for

# Where routers put what a model needs back, such as Gemini's signatures.
DETAILS = "reasoning_details"

_APIS = {"anthropic": anthropic.API, "google": gemini.API, "openrouter": openai.API}
_PROVIDERS = {anthropic.API: "anthropic", gemini.API: "google", responses.API: "openai"}
# The key that holds the words of each type of `DETAILS`, and the one that holds its seal.
_DETAIL_KEYS = {
    "reasoning.text": ("text", "signature"),
    "reasoning.summary": ("summary", ""),
    "reasoning.encrypted": ("", "data"),
}
_LINKS = {f"{kind}-url": f"{kind}/*" for kind in ("image", "audio", "video")} | {"document-url": ""}
_FILES = frozenset({"binary", "uploaded-file", *_LINKS})
_COUNTS = ("input", "output", "cache_read", "cache_write")
# pydantic-ai's id for Anthropic's redacted thinking.
_REDACTED = "redacted_thinking"
# By this pydantic-ai knows that Anthropic must be told to drop stale thinking in this chat.
_DROPPED = "input_transformations"
# Mistral, Mixtral, Ministral, Magistral, Devstral and so on.
_MISTRAL = re.compile(r"[sx]tral(?![a-z])", re.IGNORECASE)
# For any other, pydantic-ai would download what is linked.
_TAKES_IMAGE_LINKS = (anthropic.API, openai.API, responses.API)
_TAKES_PDF_LINKS = (anthropic.API, responses.API)
_TAKES_PDFS = (*_TAKES_IMAGE_LINKS, gemini.API)
_is_base64 = re.compile(r"[\w+/-]*={0,2}", re.ASCII).fullmatch


@dataclass(frozen=True, slots=True)
class Target:
    """The model that the messages are for."""

    api: str
    system: str
    name: str
    # Whether it can check what was signed under a provider's name and canonical system.
    accepts: Callable[[str, str | None], bool]
    # That of its API's own format, for the provider's demands.
    writer: NewWriter | None


class PydanticAIWriter(Writer):
    """Neighbours of one role are joined, since Gemini takes a call only after a user's turn.

    With no target, the messages say where each reply came from, and pydantic-ai judges by that.
    """

    def __init__(self, recalled: Sequence[Message], target: Target | None = None) -> None:
        self._target = target
        self._provider = target.writer(recalled) if target and target.writer else None
        self.media = (self._provider or Writer).media
        self._mistral = mistral.MistralWriter(recalled)
        self._is_mistral = False

    def __copy__(self) -> "PydanticAIWriter":
        twin = PydanticAIWriter((), self._target)
        twin._provider, twin._mistral = copy(self._provider), copy(self._mistral)
        twin._is_mistral = self._is_mistral
        return twin

    def settled(self, messages: list[Message]) -> int:
        return self._provider.settled(messages) if self._provider else len(messages)

    def fit(self, messages: list[Message]) -> list[Message]:
        return self._provider.fit(messages) if self._provider else messages

    def write(self, written: list[JsonObject], messages: list[Message]) -> None:
        for message in self._as_served(messages if written else opened(messages)):
            kind = written[-1]["kind"] if written else None
            if message.role != ASSISTANT:
                if kind != "request":
                    written.append({"kind": "request", "parts": []})
                self._add_request(written, message)
            elif kind == "response":
                # Thinking must open a reply.
                written[-1]["parts"] += _reply_parts(message, None, self._target)
            else:
                written.append(_response(message, self._target))

    def _as_served(self, messages: list[Message]) -> Iterator[Message]:
        """A server may answer to any name, and show only in its replies that it runs Mistral's."""
        target = self._target
        if not (target and target.api == openai.API):
            yield from messages
            return
        is_named = bool(_MISTRAL.search(target.name))
        # A reply is fitted together with its results, so that their ids change alike.
        starts = [index for index, message in enumerate(messages) if message.role != TOOL]
        for start, end in pairwise([*starts, len(messages)]):
            first, together = messages[start], messages[start:end]
            if is_named or (first.role == ASSISTANT and first.model):
                self._is_mistral = is_named or bool(_MISTRAL.search(first.model))
            fitted = self._mistral.fit(together)
            yield from fitted if self._is_mistral else together

    def _add_request(self, written: list[JsonObject], message: Message) -> None:
        target, parts = self._target, written[-1]["parts"]
        if message.role != USER:
            parts += [_result(p, target) for p in message.parts if type(p) is ToolResult]
            return
        items = [_content(part, target) for part in message.parts]
        # Mistral's templates take no two messages of the user's in a row.
        if parts and parts[-1]["part_kind"] == "user-prompt" and self._is_mistral:
            said = parts[-1]["content"]
            parts[-1]["content"] = [*(said if type(said) is list else [said]), *items]
        else:
            parts.append(_prompt(items))

    def request(self, system: list[Message], written: list[JsonObject]) -> JsonObject:
        if system:
            written = written or [{"kind": "request", "parts": []}]
            prompts = [{"part_kind": "system-prompt", "content": each.text} for each in system]
            written[0]["parts"][:0] = prompts
        return {"messages": written}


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
        requests = takewhile(lambda item: item["kind"] == "request", reversed(items))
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
        failed = _result(tool_result(call.id, call.name, [text(words)], is_error=True), None)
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
    if kind in _LINKS:
        return media(media_type or _LINKS[kind], url=as_text(item.get("url")))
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
            own |= {"redacted": True} if part_id == _REDACTED else {}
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
    return bool(details) and as_text(as_object(details).get("type")) in _DETAIL_KEYS


def _as_detail(part: JsonObject) -> JsonObject:
    details = part["provider_details"]
    words, seal = _DETAIL_KEYS[details["type"]]
    named = {"id": part.get("id"), words: part.get("content"), seal: part.get("signature")}
    return {key: value for key, value in (details | named).items() if key and value is not None}


def _as_thought(detail: JsonObject) -> JsonObject:
    words, seal = _DETAIL_KEYS[detail["type"]]
    return {
        "part_kind": "thinking",
        "id": detail.get("id"),
        "content": as_text(detail.get(words)),
        "signature": detail.get(seal, "" if seal == "data" else None),
        "provider_details": without(detail, "id", words, seal),
    }


def _prompt(items: list[Any]) -> JsonObject:
    content = items[0] if len(items) == 1 and type(items[0]) is str else items or ""
    return {"part_kind": "user-prompt", "content": content}


def _returned(items: list[Any]) -> Any:
    """A list of texts alone would reach the model as JSON."""
    return "\n".join(items) if all(type(item) is str for item in items) else items


def _result(result: ToolResult, target: Target | None) -> JsonObject:
    return {
        "part_kind": "tool-return",
        "tool_name": result.name,
        "tool_call_id": result.call_id,
        "content": _returned([_content(part, target) for part in result.parts]),
        "outcome": "failed" if result.is_error else "success",
    }


def _content(part: Part, target: Target | None) -> str | JsonObject:
    """A link is passed on, and never fetched from here."""
    if type(part) is not Media:
        return as_words(part)
    if target and not (part.is_image or part.file_id or part.media_type == PDF):
        return as_words(part)
    # Without its type, a file in a result is taken for the tool's own JSON.
    known = part.media_type.replace("image/*", "")
    typed = {"media_type": known or ("image/png" if part.is_image else PDF)}
    is_sound = part.data and len(part.data) % 4 == 0 and _is_base64(part.data)
    if is_sound and (not target or part.is_image or target.api in _TAKES_PDFS):
        return {"kind": "binary", "data": part.data, **typed}
    takers = _TAKES_IMAGE_LINKS if part.is_image else _TAKES_PDF_LINKS
    if (not target or target.api in takers) and part.url.startswith(("http://", "https://")):
        kind = f"{typed['media_type'].partition('/')[0]}-url"
        return {"kind": kind if kind in _LINKS else "document-url", "url": part.url, **typed}
    issuer = part.block.get("issuer") or ("openai" if part.block["type"] == "file" else "anthropic")
    if part.file_id and (not target or issuer == target.system):
        named = {"file_id": part.file_id, "identifier": None, "provider_name": issuer}
        return {"kind": "uploaded-file", **named, **typed}
    return as_words(part)


def _origin_of(message: Message, target: Target | None) -> str:
    """The name of the reply's provider, if pydantic-ai can use what that provider left in it."""
    name = as_text(message.own.get("provider"))
    if target:
        return name or target.system if message.api == target.api else ""
    if "canonicalSystem" in message.own:
        return name
    return _PROVIDERS.get(message.api, "")


def _response(message: Message, target: Target | None) -> JsonObject:
    """Thinking and a provider's own fields go back only to where they came from."""
    logged, provider, thoughts = message.own, None, list[JsonObject]()
    response: JsonObject = {"kind": "response", "model_name": message.model or None}
    if name := _origin_of(message, target):
        system = as_text(logged.get("canonicalSystem")) or None
        response |= {"provider_name": name, "canonical_system": system}
        if not target or target.accepts(name, system):
            provider, details = name, as_object(logged.get("providerDetails"))
            reasoning = [as_object(detail) for detail in as_list(logged.get(DETAILS))]
            if name == "openrouter":
                known = (each for each in reasoning if as_text(each.get("type")) in _DETAIL_KEYS)
                thoughts = [_as_thought(each) | {"provider_name": name} for each in known]
            elif reasoning:
                details = {**details, DETAILS: reasoning}
            response["provider_details"] = details or None
    return {**response, "parts": thoughts + _reply_parts(message, provider, target)}


def _reply_parts(message: Message, provider: str | None, target: Target | None) -> list[JsonObject]:
    parts, is_responses = list[JsonObject](), message.api == responses.API
    # OpenAI refuses an item's id without the reasoning item that led to it, which a cut removes.
    keeps_ids = any(type(part) is Thinking and part.signature for part in message.parts)
    for field in REASONING_FIELDS if provider else ():
        if words := as_text(message.own.get(field)):
            own = {"id": field, "provider_name": provider}
            parts.append({"part_kind": "thinking", "content": words, **own})
    for part in map(responses.respelled, message.parts) if is_responses else message.parts:
        own: JsonObject = {}
        if provider:
            details = as_object(part.block.get("providerDetails"))
            if "extra_content" in part.block:
                details = {**details, "extra_content": part.block["extra_content"]}
            is_gemini = message.api == gemini.API and type(part) is not Thinking
            if is_gemini and (signature := gemini.signature_of(part)):
                details = {**details, "thought_signature": signature}
            part_id = part.block.get("partId") if keeps_ids else None
            own = {"id": part_id, "provider_name": provider, "provider_details": details or None}
        if type(part) is ToolCall:
            call = {"tool_name": part.name, "args": part.arguments, "tool_call_id": part.id}
            parts.append({"part_kind": "tool-call", **call, **own})
        elif type(part) is Opaque and "part_kind" in part.block and (provider or not target):
            parts.append(without(part.block, "type"))
        elif type(part) is not Thinking:
            parts.append({"part_kind": "text", "content": as_words(part), **own})
        elif own:
            own["id"] = _REDACTED if part.is_redacted else part.field or own["id"]
            # With nothing to know it by, pydantic-ai would send it as the reply's text.
            if part.signature or own["id"] or own["provider_details"]:
                thought = {"content": part.text, "signature": part.signature or None}
                parts.append({"part_kind": "thinking", **thought, **own})
    return parts
