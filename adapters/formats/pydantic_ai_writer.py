"""Transcripts as pydantic-ai's messages. The built-in tutor speaks to every provider in them."""

import re
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from ...domain.messages import ASSISTANT, TOOL, USER, Message
from ...domain.parts import (
    PDF,
    REASONING_FIELDS,
    Media,
    Opaque,
    Part,
    Thinking,
    ToolCall,
    ToolResult,
)
from ...domain.values import JsonObject, as_list, as_object, as_text, without
from ...projections.transcript.fold import opened
from ...projections.transcript.words import as_words
from ...projections.transcript.writing import NewWriter, Writer
from . import anthropic, gemini, mistral, openai, responses

# Where routers put what a model needs back, such as Gemini's signatures.
DETAILS = "reasoning_details"
_PROVIDERS = {anthropic.API: "anthropic", gemini.API: "google", responses.API: "openai"}
# The key that holds the words of each type of `DETAILS`, and the one that holds its seal.
DETAIL_KEYS = {
    "reasoning.text": ("text", "signature"),
    "reasoning.summary": ("summary", ""),
    "reasoning.encrypted": ("", "data"),
}
LINKS = {f"{kind}-url": f"{kind}/*" for kind in ("image", "audio", "video")} | {"document-url": ""}
# pydantic-ai's id for Anthropic's redacted thinking.
REDACTED = "redacted_thinking"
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
            parts += [tool_return(p, target) for p in message.parts if type(p) is ToolResult]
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


def _as_thought(detail: JsonObject) -> JsonObject:
    words, seal = DETAIL_KEYS[detail["type"]]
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


def tool_return(result: ToolResult, target: Target | None) -> JsonObject:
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
        return {"kind": kind if kind in LINKS else "document-url", "url": part.url, **typed}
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
                known = (each for each in reasoning if as_text(each.get("type")) in DETAIL_KEYS)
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
            own["id"] = REDACTED if part.is_redacted else part.field or own["id"]
            # With nothing to know it by, pydantic-ai would send it as the reply's text.
            if part.signature or own["id"] or own["provider_details"]:
                thought = {"content": part.text, "signature": part.signature or None}
                parts.append({"part_kind": "thinking", **thought, **own})
    return parts
