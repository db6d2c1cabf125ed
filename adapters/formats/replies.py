"""A model's reply, as a client library hands it over, as a typed message."""

from typing import Any

from ...domain.errors import InvalidInput
from ...domain.messages import ASSISTANT, Message
from ...domain.parts import ToolCall, parts_of
from ...domain.values import JsonObject, as_object
from ..plain_json import plain
from .recognition import RECORD_MARKS, marks_in, unread_in
from .registry import FORMATS, PROVIDERS, RECORD, named

_MARKS = {name: each.marks for name, each in FORMATS.items()} | {RECORD: RECORD_MARKS}


def read_reply(given: Any, format_name: str) -> Message:
    read = named(format_name, _READERS)
    reply = as_object(plain(given, "message", exclude_none=True))
    if not reply.keys() & {"role", "content", "tool_calls", "choices"}:
        raise InvalidInput("invalid message: expected an assistant message, as an object")
    if reply.get("role", ASSISTANT) != ASSISTANT:
        raise InvalidInput("invalid message: role: must be 'assistant'")
    # Read in the wrong format, a reply would lose its calls without a word.
    foreign = marks_in([reply]) - _MARKS[format_name]
    for name, marks in _MARKS.items():
        if not foreign.isdisjoint(marks):
            raise InvalidInput(f"invalid format: this message is in the {name!r} format")
    if what := unread_in(foreign):
        raise InvalidInput(f"invalid message: {what} is in no format that tutorlog reads")
    return read(reply)


def _read_record_reply(reply: JsonObject) -> Message:
    content: Any = reply.get("content") or []
    if type(content) not in (str, list):
        raise InvalidInput("invalid message: content: must be text or a list of blocks")
    parts = parts_of(content)
    stop_reason = "toolUse" if ToolCall in map(type, parts) else "stop"
    return Message(ASSISTANT, parts, {"role": ASSISTANT, "stopReason": stop_reason, **reply})


_READERS = {name: each.read_reply for name, each in PROVIDERS.items()} | {
    RECORD: _read_record_reply
}
