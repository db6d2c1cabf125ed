"""Transcripts as the AI SDK's `UIMessage`s."""

from collections.abc import Iterator

from ...domain.messages import ASSISTANT, SYSTEM, TOOL, USER, Message
from ...domain.parts import (
    Media,
    Opaque,
    Part,
    Thinking,
    ToolCall,
    ToolResult,
    text,
)
from ...domain.values import JsonObject, as_object, without
from ...projections.transcript.words import as_words
from ...projections.transcript.writing import Writer
from . import anthropic
from .base import words_of_result

# Parts carry each provider's signatures under its name, so the SDK knows where they go back.
API = "ai-sdk"

METADATA = "providerMetadata"


class VercelWriter(Writer):
    def write(self, written: list[JsonObject], messages: list[Message]) -> None:
        for message in messages:
            if message.role == ASSISTANT:
                if not written or written[-1]["role"] != ASSISTANT:
                    _begin(written, ASSISTANT, [])
                written[-1]["parts"] += _step(message)
            elif message.role != TOOL:
                _begin(written, USER, [_ui_part(part) for part in message.parts])
            elif attached := _answer(written[-1]["parts"], message.parts):
                _begin(written, USER, attached)

    def request(self, system: list[Message], written: list[JsonObject]) -> JsonObject:
        written[:0] = [
            {"id": f"s{index}", "role": SYSTEM, "parts": [text(message.text).block]}
            for index, message in enumerate(system)
        ]
        return {"messages": written}


def _begin(written: list[JsonObject], role: str, parts: list[JsonObject]) -> None:
    written.append({"id": f"m{len(written)}", "role": role, "parts": parts})


def _step(reply: Message) -> Iterator[JsonObject]:
    yield {"type": "step-start"}
    is_own = reply.api == API
    for part in reply.parts:
        metadata = as_object(part.block.get(METADATA)) if is_own else {}
        if reply.after_cut:
            # OpenAI refuses an item's id without the reasoning item that led to it.
            metadata = without(metadata, "openai")
        if type(part) is ToolCall:
            call = {"type": f"tool-{part.name}", "toolCallId": part.id, "input": part.arguments}
            yield call | {"callProviderMetadata": metadata} if metadata else call
        elif type(part) is Thinking:
            if reply.api == anthropic.API and part.signature:
                key = "redactedData" if part.is_redacted else "signature"
                metadata = {"anthropic": {key: part.signature}}
            if (is_own or metadata) and not reply.after_cut:
                thought = {"type": "reasoning", "text": part.text}
                yield thought | {METADATA: metadata} if metadata else thought
        elif is_own and type(part) is Opaque and _is_whole_ui_part(part.block):
            yield part.block
        else:
            yield _ui_part(part) | {METADATA: metadata} if metadata else _ui_part(part)


def _is_whole_ui_part(block: JsonObject) -> bool:
    if block.get("providerExecuted"):
        return block.get("state") in ("output-available", "output-error")
    return block["type"] == "custom" and "kind" in block and "providerOptions" not in block


def _answer(parts: list[JsonObject], results: list[Part]) -> list[JsonObject]:
    """Puts each result into its call. An output reaches the model as text, so files come back."""
    # A call that has no state yet is one of the newest step's.
    unanswered = (part for part in reversed(parts) if "input" in part and "state" not in part)
    calls = [next(unanswered) for _ in results]
    attached: list[JsonObject] = []
    for result in (part for part in results if type(part) is ToolResult):
        words = words_of_result(result, _ui_part, attached)
        if result.is_error:
            calls.pop().update(state="output-error", errorText=words)
        else:
            calls.pop().update(state="output-available", output=words)
    return attached


def _ui_part(part: Part) -> JsonObject:
    if type(part) is Media and part.link.startswith(("data:", "http://", "https://")):
        media_type = part.media_type or ("image/*" if part.is_image else "application/octet-stream")
        file = {"type": "file", "mediaType": media_type, "url": part.link}
        return file | {"filename": part.name} if part.name else file
    return {"type": "text", "text": as_words(part)}
