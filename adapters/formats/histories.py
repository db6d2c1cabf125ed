"""A history in any format as the messages of a chat record."""

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from ...domain.arguments import unwrapped
from ...domain.errors import InvalidInput
from ...domain.messages import ASSISTANT, Message
from ...domain.parts import ToolResult
from ...domain.values import JsonObject, as_millis, as_object, millis_from_iso
from .base import ErrorTest, Format

_STARTS_WITH_ERROR = re.compile(r"\s*error\b", re.IGNORECASE)
_OTHER_NAMES = {"human": "user", "ai": "assistant"}
_ROLES = {role: role for role in ("system", "user", "assistant", "tool")} | _OTHER_NAMES
# From 2001 to 2286. As milliseconds, these would all be in early 1970.
_EPOCH_SECONDS = range(10**9, 10**10)


def read_history(
    written_in: Format,
    items: list[JsonObject],
    system: list[Message],
    error_pattern: re.Pattern[str] | None = None,
) -> list[JsonObject]:
    test: ErrorTest = (lambda t: bool(error_pattern.search(t))) if error_pattern else reads_as_error
    messages: list[Message] = []
    for index, item in enumerate(items):
        try:
            messages += written_in.read_message(as_meant(item), test)
        except InvalidInput as error:
            raise type(error)(f"message {index}: {error}") from None
    stored = _stored([*system, *(_joined(messages) if written_in.joins_replies else messages)])
    return [
        {**message, "id": f"m{index}", "timestamp": millis_of(message.get("timestamp")) or 0}
        for index, message in enumerate(stored)
    ]


def reads_as_error(text: str) -> bool:
    if _STARTS_WITH_ERROR.match(text):
        return True
    return '"error"' in text and bool(as_object(unwrapped(text)).get("error"))


def millis_of(moment: Any) -> int | None:
    """Providers' messages have no times, so each app writes them in its own way."""
    number = as_millis(moment)
    if number and number in _EPOCH_SECONDS:
        return round(moment * 1000)
    return number or (millis_from_iso(moment) if moment else None)


def as_meant(item: JsonObject) -> JsonObject:
    """Without the slips of spelling that apps make, whatever the format."""
    role = item.get("role")
    meant = _ROLES.get(role.strip().lower(), role) if type(role) is str else role
    return item if meant == role else {**item, "role": meant}


def _joined(messages: list[Message]) -> Iterator[Message]:
    for is_reply, group in groupby(messages, key=lambda message: message.role == ASSISTANT):
        run = list(group)
        if not is_reply or len(run) == 1:
            yield from run
            continue
        reply = Message(ASSISTANT, [part for each in run for part in each.parts], run[-1].own)
        has_calls = reply.stop_reason == "stop" and reply.calls
        yield reply.with_own(stopReason="toolUse") if has_calls else reply


def _stored(messages: Iterable[Message]) -> Iterator[JsonObject]:
    """Each result becomes a message of its own, named after the next call with its id."""
    names: defaultdict[str, deque[str]] = defaultdict(deque)
    for message in messages:
        for are_results, run in groupby(message.parts, key=lambda p: type(p) is ToolResult):
            parts = list(run)
            if not are_results:
                rest = Message(message.role, parts, message.own)
                yield rest.as_json()
                if rest.role == ASSISTANT:
                    names.clear()
                    for call in rest.calls:
                        names[call.id].append(call.name)
            for part in parts:
                if type(part) is ToolResult:
                    name = waiting.popleft() if (waiting := names[part.call_id]) else ""
                    yield {**part.block, "toolName": part.name or name}
        if not message.parts:
            yield message.as_json()
