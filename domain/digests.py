"""What tells one imported chat from another, in a form that holds none of its text."""

from collections.abc import Iterator, Sequence
from hashlib import sha256
from typing import Any

from msgspec import json

from .events import ChatChanged, ChatStarted, Event, RecordImported
from .messages import ASSISTANT, SYSTEM, TOOL, messages_of
from .values import JsonObject, as_list, as_object, without

_encode = json.Encoder(order="sorted").encode
_SAID_AT_ONCE = 4


def digest_of(messages: list[JsonObject], learner: str | None, tenant: str | None = None) -> str:
    """Of what the messages say, whatever their ids, times and spelling.

    Digests are stored and outlive their chats, so what goes into one must never change.
    """
    said: list[Any] = [tenant, learner]
    for message in messages:
        role, content = message["role"], message.get("content")
        if role == TOOL:
            said.append((message.get("toolCallId"), bool(message.get("isError")), None))
        elif role not in ("user", ASSISTANT, SYSTEM):
            said.append(without(message, "id", "timestamp"))
            continue
        for block in as_list(content) or [content]:
            if gist := block if type(block) is str else _gist(block):
                said.append((role, gist))
    # That of the list's JSON, which is never in memory whole.
    digest = sha256()
    for start in range(0, len(said), _SAID_AT_ONCE):
        digest.update(b"," if start else b"[")
        digest.update(memoryview(_encode(said[start : start + _SAID_AT_ONCE]))[1:-1])
    digest.update(b"]")
    return digest.hexdigest()[:32]


def _gist(block: Any) -> Any:
    fields = as_object(block)
    kind = fields.get("type")
    if kind in ("text", "thinking"):
        return fields.get(kind)
    if kind == "toolCall":
        return fields.get("id"), fields.get("name"), fields.get("arguments")
    return [fields["data"]] if "data" in fields else block


def has_reply(messages: list[JsonObject]) -> bool:
    return any(message["role"] == ASSISTANT for message in messages)


def unread_system(fields: JsonObject) -> Any:
    """Format 1 left the `system` beside an OpenAI history among the request's other keys."""
    return as_object(fields.get("request")).get("system")


def digests_of_format_1(events: Sequence[Event]) -> Iterator[str]:
    """Its imports noted none, so they are worked out from the chat as each left it."""
    learner = None
    for count, event in enumerate(events):
        if type(event) in (ChatStarted, ChatChanged):
            learner = event.data.get("learner", learner)
        elif type(event) is RecordImported and "digest" not in event.data:
            system = {"role": SYSTEM, "content": unread_system(event.data["record"])}
            yield digest_of([system, *messages_of(events[:count])], learner)
