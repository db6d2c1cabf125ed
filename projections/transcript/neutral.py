"""What `neutral_transcript` gives: a repaired transcript that belongs to no provider.

A renderer of your own can rely on this:

- An `AssistantMessage` is followed at once by one `ToolResult` for each call, in the calls' order.
- No user or assistant message is empty, no text is blank and no reply ends on thinking.
- The first message is the user's. Roles need not alternate.
- An errored result has content; a clean one may have none.

Blocks are those of the chat record format, with every other key that they came with:

| `type` | Keys |
|---|---|
| `text` | `text` |
| `image` | `data` and a `mimeType` that providers take; or a `source` that links to it |
| `thinking` | `thinking`, perhaps `thinkingSignature`, which only the message's `api` can check |
| `toolCall` | a unique `id` and a `name` that providers take; `arguments`, always an object |
| any other | a file, or a provider's own block |
"""

from collections.abc import Iterator

from msgspec import Struct, convert, to_builtins

from ...domain import parts
from ...domain.messages import ASSISTANT, USER, Message
from ...domain.values import JsonObject, as_text


class SystemMessage(Struct, frozen=True, gc=False):
    # `system` or `developer`.
    role: str
    text: str


class UserMessage(Struct, frozen=True, gc=False, tag=True):
    # The place in the log, or 0 for a text that stands for no event.
    position: int
    content: list[JsonObject]


class AssistantMessage(Struct, frozen=True, gc=False, tag=True):
    position: int
    content: list[JsonObject]
    # As logged: for keys such as `reasoning_content`, not for `content`.
    logged: JsonObject
    api: str
    provider: str
    model: str


class ToolResult(Struct, frozen=True, gc=False, tag=True):
    position: int
    content: list[JsonObject]
    call_id: str
    name: str
    is_error: bool


class Transcript(Struct, frozen=True):
    system: list[SystemMessage]
    messages: list[UserMessage | AssistantMessage | ToolResult]


def neutral(system: list[Message], messages: list[Message]) -> Transcript:
    """It shares no list or dict with the messages."""
    prompt = [SystemMessage(message.role, message.text) for message in system]
    return convert(to_builtins(Transcript(prompt, list(_flattened(messages)))), Transcript)


def _flattened(messages: list[Message]) -> Iterator[UserMessage | AssistantMessage | ToolResult]:
    for m in messages:
        if m.role == USER:
            yield UserMessage(m.position, _blocks(m.parts))
        elif m.role == ASSISTANT:
            provider = as_text(m.own.get("provider"))
            yield AssistantMessage(m.position, _blocks(m.parts), m.own, m.api, provider, m.model)
        for r in m.parts:
            if type(r) is parts.ToolResult:
                yield ToolResult(r.position, _blocks(r.parts), r.call_id, r.name, r.is_error)


def _blocks(content: list[parts.Part]) -> list[JsonObject]:
    return [
        parts.tool_call(part.id, part.name, part.arguments, part.block).block
        if type(part) is parts.ToolCall
        else {**part.block, "text": part.text}
        if type(part) is parts.Text
        else part.block
        for part in content
    ]
