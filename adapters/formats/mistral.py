"""Mistral's Chat Completions. It is read as OpenAI's is, but takes much less."""

import hashlib
import re
from collections.abc import Sequence

from msgspec.structs import replace

from ...domain import wording
from ...domain.messages import ASSISTANT, SYSTEM, TOOL, USER, Message
from ...domain.parts import PDF, Media, Part, Thinking, ToolCall, ToolResult, text
from ...domain.values import JsonObject, as_text
from ...projections.pictures import MediaLimits
from ...projections.transcript.fold import opened
from ...projections.transcript.words import as_words
from ...projections.transcript.writing import copied
from .base import Note
from .openai import OpenAI, OpenAIWriter, function_call
from .openai_repair import with_valid_calls, without_empty_messages

API = "mistral-conversations"

_is_call_id = re.compile(r"[A-Za-z0-9]{9}").fullmatch
_FAMILIES = ("mistral", "magistral", "ministral", "codestral", "devstral", "pixtral", "voxtral")


class MistralWriter(OpenAIWriter):
    media = MediaLimits(8000, 10_000_000, 8, 80_000_000, checks_type=False)

    def __init__(self, recalled: Sequence[Message]) -> None:
        self._last_role: str | None = None

    def fit(self, messages: list[Message]) -> list[Message]:
        """Ids have nine letters or digits, and the model speaks between a result and the user."""
        fitted: list[Message] = []
        place = 0
        for message in messages if self._last_role else opened(messages):
            if message.role == ASSISTANT:
                place = message.position
            elif message.role == USER and self._last_role == TOOL:
                fitted.append(Message(ASSISTANT, [text(wording.FILLER)]))
            fitted.append(replace(message, parts=[_with_id(p, place) for p in message.parts]))
            self._last_role = message.role
        return fitted

    def write(self, written: list[JsonObject], messages: list[Message]) -> None:
        for message in messages:
            super().write(written, [message])
            # The results' images and files follow them as the user's.
            if message.role == TOOL and written[-1]["role"] == USER:
                written.insert(-1, _filler())

    def request(self, system: list[Message], written: list[JsonObject]) -> JsonObject:
        return super().request([replace(message, role=SYSTEM) for message in system], written)

    def reply(self, message: Message) -> JsonObject:
        chunks: list[JsonObject] = []
        for part in message.parts:
            if type(part) is Thinking and message.api == API and (part.text or part.signature):
                signed = {"signature": part.signature} if part.signature else {}
                chunks.append({"type": "thinking", "thinking": [text(part.text).block], **signed})
        said = (part for part in message.parts if type(part) not in (Thinking, ToolCall))
        words = "\n\n".join(map(as_words, said))
        content = [*chunks, text(words).block] if chunks and words else chunks or words or None
        calls = {"tool_calls": list(map(function_call, message.calls))} if message.calls else {}
        return {"role": ASSISTANT, "content": content, **calls}

    def block(self, part: Part) -> JsonObject:
        if type(part) is Media and part.link:
            if part.is_image:
                return {"type": "image_url", "image_url": {"url": part.link}}
            if part.media_type == PDF:
                return {"type": "document_url", "document_url": part.link}
            if part.media_type.startswith("audio/"):
                return {"type": "input_audio", "input_audio": part.data or part.url}
        return text(as_words(part)).block


class Mistral(OpenAI):
    name = "mistral"
    api = API
    hints = OpenAI.hints | {f"request.model={family}" for family in _FAMILIES}
    writer = MistralWriter

    def for_client(self, transcript: JsonObject) -> JsonObject:
        # Mistral's client has no `extra_body`.
        return copied(transcript)

    def mended(self, items: list[JsonObject], note: Note) -> list[JsonObject]:
        items = without_empty_messages(items, note, has_content=bool)
        mended: list[JsonObject] = []
        for item in with_valid_calls(items, note, _is_call_id, _call_id):
            role, before = item["role"], mended[-1]["role"] if mended else None
            if role == "developer" or (role == SYSTEM and before in (ASSISTANT, "tool")):
                item["role"] = role = USER if before in (ASSISTANT, "tool") else SYSTEM
                note(item, f"made it a {role} message, as Mistral needs it to be there")
            if role == USER and before == "tool":
                mended.append(_filler())
                note(item, "put a reply between the result and this message")
            elif role == ASSISTANT and before is None:
                mended.append({"role": USER, "content": wording.OPENING})
                note(item, "put a user message first")
            mended.append(item)
        # Or the next user message would break the history again.
        if mended and as_text(mended[-1].get("content")) == wording.INTERRUPTED:
            mended.append(_filler())
            note(mended[-1], "put a reply after the last result")
        return mended


def _filler() -> JsonObject:
    return {"role": ASSISTANT, "content": wording.FILLER}


def _call_id(call_id: str, place: int) -> str:
    return hashlib.sha256(f"{place}:{call_id}".encode()).hexdigest()[:9]


def _with_id(part: Part, place: int) -> Part:
    if type(part) is ToolCall and not _is_call_id(part.id):
        return replace(part, id=_call_id(part.id, place))
    if type(part) is ToolResult and not _is_call_id(part.call_id):
        return replace(part, call_id=_call_id(part.call_id, place))
    return part
