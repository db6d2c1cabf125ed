"""A model's reply, as a client library hands it over, turned into a record message."""

from typing import Any

from ...domain.errors import InvalidInput
from ...domain.messages import is_call
from ...domain.values import JsonObject, as_list, as_object
from ..plain_json import plain
from . import anthropic, openai
from .recognition import Format, foreign_call_in, format_of_calls


def read_reply(given: Any, reply_format: Format) -> JsonObject:
    reply = as_object(plain(given, "message", exclude_none=True))
    if not reply.keys() & {"role", "content", "tool_calls", "choices"}:
        raise InvalidInput("invalid message: expected an assistant message, as an object")
    if reply.get("role", "assistant") != "assistant":
        raise InvalidInput("invalid message: role: must be 'assistant'")
    # Read in the wrong format, a reply would lose its calls without a word.
    written_in = "openai" if "choices" in reply else format_of_calls(reply)
    if written_in not in (None, reply_format):
        raise InvalidInput(f"invalid format: this message is in the {written_in!r} format")
    if name := foreign_call_in(reply):
        raise InvalidInput(f"invalid message: a {name!r} block is in no format that tutorlog reads")
    match reply_format:
        case "openai":
            return openai.read_reply(reply)
        case "anthropic":
            return anthropic.read_reply(reply)
        case "record":
            return _read_record_reply(reply)
    raise InvalidInput("invalid format: must be 'openai', 'anthropic' or 'record'")


def _read_record_reply(reply: JsonObject) -> JsonObject:
    content: Any = reply.get("content") or []
    if isinstance(content, str):
        content = [{"type": "text", "text": content}]
    if not isinstance(content, list):
        raise InvalidInput("invalid message: content: must be text or a list of blocks")
    stop_reason = "toolUse" if any(map(is_call, as_list(content))) else "stop"
    return {"role": "assistant", "stopReason": stop_reason, **reply, "content": content}
