"""A model's reply, as a client library hands it over, as a typed message."""

from typing import Any

from ...domain.errors import InvalidInput
from ...domain.messages import ASSISTANT, Message
from ...domain.values import as_list, as_object
from ..plain_json import plain
from .binary import with_base64
from .marks import marks_in, require_read
from .recognition import unread
from .registry import REPLIES, named

_ENVELOPES = ("output", "response", "candidates", "stream")


def read_reply(given: Any, format_name: str) -> Message:
    written_in = named(format_name, REPLIES)
    given = with_base64(given) if written_in.holds_bytes else given
    reply = as_object(plain(given, "message", exclude_none=True))
    choice = as_object(next(iter(as_list(reply.get("choices"))), None))
    inner = as_object(choice.get("message"))
    if fault := unread(marks_in([reply, inner]), written_in):
        raise InvalidInput(f"invalid format: {fault}")
    if not reply.keys() & written_in.reply_keys:
        raise InvalidInput("invalid message: expected an assistant message, as an object")
    if reply.get("role", ASSISTANT) not in (ASSISTANT, "model"):
        raise InvalidInput("invalid message: role: must be 'assistant'")
    try:
        message = written_in.read_reply(reply)
        # What stands around a reply is nobody's say: it may echo the request's instructions.
        is_wrapped = any(key in reply for key in written_in.reply_keys if key in _ENVELOPES)
        require_read({} if is_wrapped else inner or reply, [message])
    except InvalidInput as error:
        raise type(error)(f"invalid message: {error}") from None
    return message
