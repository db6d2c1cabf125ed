"""The chat record format. It is the log's own, so its messages are stored as they are written."""

from ...domain.errors import InvalidInput
from ...domain.messages import ASSISTANT, TOOL, Message, message_of
from ...domain.parts import ToolCall, parts_of, text, tool_result
from ...domain.values import JsonObject, as_text
from .base import ErrorTest, Format, role_of

_OF_A_REPLY = frozenset({"api", "stopReason", "id", "timestamp"})


class ChatRecord(Format):
    name = "record"
    marks = frozenset({"role=toolResult", "content.type=toolCall"})

    def read_message(self, item: JsonObject, reads_as_error: ErrorTest) -> list[Message]:
        role_of(item)
        return [message_of(item)]

    def read_reply(self, reply: JsonObject) -> Message:
        content = reply.get("content", "") or ""
        if type(content) not in (str, list):
            raise InvalidInput("content: must be text or a list of blocks")
        parts = parts_of(content)
        stop_reason = "toolUse" if ToolCall in map(type, parts) else "stop"
        return Message(ASSISTANT, parts, {"role": ASSISTANT, "stopReason": stop_reason, **reply})

    def is_result(self, piece: JsonObject) -> bool:
        return piece.get("role") == TOOL

    def is_sent(self, item: JsonObject) -> bool:
        # pi leaves these out, so a result for one of their calls would answer nothing.
        return item.get("stopReason") not in ("error", "aborted")

    def fail(self, call: ToolCall, item: JsonObject, words: str) -> JsonObject:
        own = {"id": f"{as_text(item.get('id'))}-{call.id}", "timestamp": item.get("timestamp", 0)}
        return tool_result(call.id, call.name, [text(words)], is_error=True, own=own).block


RECORD = ChatRecord()


def is_surely_a_record(messages: list[JsonObject]) -> bool:
    """An export keeps the keys and blocks that its chat came with, other formats' marks too."""
    return any(each.get("role") == TOOL or each.keys() >= _OF_A_REPLY for each in messages)


def looks_like_a_record(fields: JsonObject, messages: list[JsonObject]) -> bool:
    """For a chat with no marks of any format. `fields` is the document without its messages."""
    if any(message.get("role") == "custom" or "stopReason" in message for message in messages):
        return True
    is_stamped = all("id" in message and "timestamp" in message for message in messages)
    is_complete = fields.keys() >= {"id", "title", "createdAt", "updatedAt"}
    # A record has no place for a system prompt, so only one that is complete can have this key.
    if fields.get("system"):
        return is_stamped and is_complete
    if is_stamped:
        return not fields.keys().isdisjoint(("id", "createdAt", "updatedAt"))
    # Apps date their providers' histories too, so it takes more than dates.
    return is_complete or fields.keys() >= {"id", "version"}
