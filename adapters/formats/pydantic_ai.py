"""pydantic-ai's message JSON. The built-in tutor speaks to every provider through it."""

import re
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any

from ...domain import wording
from ...domain.messages import ASSISTANT, USER, Message
from ...domain.parts import (
    PDF,
    REASONING_FIELDS,
    Media,
    Part,
    Thinking,
    ToolCall,
    ToolResult,
    text,
    thinking,
    tool_call,
)
from ...domain.values import JsonObject, as_list, as_object, as_text
from ...projections.transcript.fold import opened
from ...projections.transcript.view import NewWriter, Writer
from ...projections.transcript.words import as_words
from . import anthropic, openai
from .base import arguments_from, usage_of

RESPONSES_API = "openai-responses"
GEMINI_API = "google-generative-ai"

_STOP_REASONS = {"length": "length", "content_filter": "aborted", "error": "error"}
_COUNTS = ("input", "output", "cache_read", "cache_write")
# pydantic-ai's id for Anthropic's redacted thinking.
_REDACTED = "redacted_thinking"
# By this pydantic-ai knows that Anthropic must be told to drop stale thinking in this chat.
_DROPPED = "input_transformations"
# Mistral, Mixtral, Ministral, Magistral, Devstral and so on.
_MISTRAL = re.compile(r"[sx]tral(?![a-z])", re.IGNORECASE)
# For any other, pydantic-ai would download what is linked.
_TAKES_IMAGE_LINKS = (anthropic.API, openai.API, RESPONSES_API)
_TAKES_PDF_LINKS = (anthropic.API, RESPONSES_API)
_TAKES_PDFS = (*_TAKES_IMAGE_LINKS, GEMINI_API)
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
    """Neighbours of one role are joined, since Gemini takes a call only after a user's turn."""

    def __init__(self, recalled: Sequence[Message], target: Target) -> None:
        self._target = target
        self._provider = target.writer and target.writer(recalled)
        self._served = target.name

    def __copy__(self) -> "PydanticAIWriter":
        twin = PydanticAIWriter((), self._target)
        twin._provider, twin._served = copy(self._provider), self._served
        return twin

    def settled(self, messages: list[Message]) -> int:
        return self._provider.settled(messages) if self._provider else len(messages)

    def fit(self, messages: list[Message]) -> list[Message]:
        return self._provider.fit(messages) if self._provider else messages

    def write(self, written: list[JsonObject], messages: list[Message]) -> None:
        for message in messages if written else opened(messages):
            kind = written[-1]["kind"] if written else None
            if message.role != ASSISTANT:
                if kind != "request":
                    written.append({"kind": "request", "parts": []})
                self._add_request(written, message)
            elif kind == "response":
                # Thinking must open a reply.
                written[-1]["parts"] += _response(message, None)["parts"]
            else:
                is_own = message.api == self._target.api
                written.append(_response(message, self._target if is_own else None))
                # A server may answer to any name, and give the model's own only in its replies.
                self._served = message.model or self._served

    def _add_request(self, written: list[JsonObject], message: Message) -> None:
        target, parts = self._target, written[-1]["parts"]
        if message.role != USER:
            parts += [_result(p, target) for p in message.parts if type(p) is ToolResult]
            return
        items = [_content(part, target) for part in message.parts]
        # Mistral's templates want a reply with no call between any two messages of the user's.
        if not (
            parts and target.api == openai.API and _MISTRAL.search(f"{target.name} {self._served}")
        ):
            parts.append(_prompt(items))
        elif parts[-1]["part_kind"] == "user-prompt":
            said = parts[-1]["content"]
            parts[-1]["content"] = [*(said if type(said) is list else [said]), *items]
        else:
            filler = {"part_kind": "text", "content": wording.FILLER}
            written.append({"kind": "response", "parts": [filler]})
            written.append({"kind": "request", "parts": [_prompt(items)]})

    def request(self, system: list[Message], written: list[JsonObject]) -> JsonObject:
        return {"instructions": [message.text for message in system], "messages": written}


def read_reply(response: JsonObject, api: str) -> Message:
    parts = [part for given in as_list(response.get("parts")) if (part := _read_part(given))]
    usage, details = as_object(response.get("usage")), as_object(response.get("provider_details"))
    stop_reason = "toolUse" if ToolCall in map(type, parts) else "stop"
    stop_reason = _STOP_REASONS.get(as_text(response.get("finish_reason")), stop_reason)
    # On Chat Completions, pydantic-ai takes a silent end for a normal one.
    is_cut = api == openai.API and openai.is_cut_short(
        details.get("finish_reason"), usage.get("output_tokens")
    )
    own = {
        "stopReason": "error" if is_cut or response.get("state") != "complete" else stop_reason,
        "api": api,
        "canonicalSystem": response.get("canonical_system"),
        "responseId": response.get("provider_response_id"),
        "provider": response.get("provider_name"),
        "model": response.get("model_name"),
        "usage": usage_of(*[usage.get(f"{count}_tokens") for count in _COUNTS], has_cached=True),
    }
    if details.get(_DROPPED):
        own["providerDetails"] = {_DROPPED: details[_DROPPED]}
    return Message(ASSISTANT, parts, own)


def _read_part(part: JsonObject) -> Part | None:
    details, part_id = dict(as_object(part.get("provider_details"))), part.get("id")
    named = {
        # `content` is the id of thinking that was found between tags in the text.
        "partId": part_id if part_id != "content" else None,
        "extra_content": details.pop("extra_content", None),
        "providerDetails": details,
        "redacted": part_id == _REDACTED,
    }
    own, words = {key: value for key, value in named.items() if value}, as_text(part.get("content"))
    match part.get("part_kind"):
        case "text":
            return text(words, **own)
        case "thinking":
            field = part_id if part_id in REASONING_FIELDS else ""
            return thinking(words, as_text(part.get("signature") or field), **own)
        case "tool-call":
            call_id, name = as_text(part.get("tool_call_id")), as_text(part.get("tool_name"))
            return tool_call(call_id, name, arguments_from(part.get("args") or {}), own)
        case _:
            return None


def _prompt(items: list[Any]) -> JsonObject:
    return {"part_kind": "user-prompt", "content": _bare(items)}


def _bare(items: list[Any]) -> Any:
    return items[0] if len(items) == 1 and type(items[0]) is str else items or ""


def _result(result: ToolResult, target: Target) -> JsonObject:
    return {
        "part_kind": "tool-return",
        "tool_name": result.name,
        "tool_call_id": result.call_id,
        "content": _bare([_content(part, target) for part in result.parts]),
        "outcome": "failed" if result.is_error else "success",
    }


def _content(part: Part, target: Target) -> str | JsonObject:
    """A link is passed on, and never fetched from here."""
    if type(part) is not Media or not (part.is_image or part.file_id or part.media_type == PDF):
        return as_words(part)
    # Without its type, a file in a result is taken for the tool's own JSON.
    typed = {"media_type": part.media_type or ("image/png" if part.is_image else PDF)}
    is_sound = part.data and len(part.data) % 4 == 0 and _is_base64(part.data)
    if is_sound and (part.is_image or target.api in _TAKES_PDFS):
        return {"kind": "binary", "data": part.data, **typed}
    takes_link = target.api in (_TAKES_IMAGE_LINKS if part.is_image else _TAKES_PDF_LINKS)
    if takes_link and part.url.startswith(("http://", "https://")):
        return {"kind": "image-url" if part.is_image else "document-url", "url": part.url, **typed}
    issuer = "openai" if part.block["type"] == "file" else "anthropic"
    if part.file_id and issuer == target.system:
        named = {"file_id": part.file_id, "identifier": None, "provider_name": issuer}
        return {"kind": "uploaded-file", **named, **typed}
    return as_words(part)


def _response(message: Message, same_api: Target | None) -> JsonObject:
    """Thinking and a provider's own fields go back only to where they came from."""
    logged, parts, provider = message.own, list[JsonObject](), None
    response: JsonObject = {"kind": "response", "parts": parts, "model_name": message.model or None}
    if same_api:
        name = response["provider_name"] = as_text(logged.get("provider")) or same_api.system
        system = response["canonical_system"] = as_text(logged.get("canonicalSystem")) or None
        if same_api.accepts(name, system):
            provider = name
            response["provider_details"] = as_object(logged.get("providerDetails")) or None
    # OpenAI refuses an item's id without the reasoning item that led to it, which a cut removes.
    keeps_ids = any(type(part) is Thinking and part.signature for part in message.parts)
    for field in REASONING_FIELDS if provider else ():
        if words := as_text(logged.get(field)):
            own = {"id": field, "provider_name": provider}
            parts.append({"part_kind": "thinking", "content": words, **own})
    for part in message.parts:
        own: JsonObject = {}
        if provider:
            details = as_object(part.block.get("providerDetails"))
            if "extra_content" in part.block:
                details = {**details, "extra_content": part.block["extra_content"]}
            part_id = part.block.get("partId") if keeps_ids else None
            own = {"id": part_id, "provider_name": provider, "provider_details": details or None}
        if type(part) is ToolCall:
            call = {"tool_name": part.name, "args": part.arguments, "tool_call_id": part.id}
            parts.append({"part_kind": "tool-call", **call, **own})
        elif type(part) is not Thinking:
            parts.append({"part_kind": "text", "content": as_words(part), **own})
        elif own:
            own["id"] = _REDACTED if part.is_redacted else part.field or own["id"]
            # With nothing to know it by, pydantic-ai would send it as the reply's text.
            if part.signature or own["id"] or own["provider_details"]:
                thought = {"content": part.text, "signature": part.signature or None}
                parts.append({"part_kind": "thinking", **thought, **own})
    return response
