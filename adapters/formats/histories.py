"""A history in any format as the messages of a chat record."""

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from typing import Any

from ...domain.arguments import unwrapped
from ...domain.errors import InvalidInput
from ...domain.messages import ASSISTANT, TOOL, Message, message_of
from ...domain.parts import (
    AWAITS_APPROVAL,
    Part,
    Text,
    ToolCall,
    ToolResult,
    text,
    tool_result,
    words_in,
)
from ...domain.values import JsonObject, as_millis, as_text, millis_from_iso, without
from .base import ErrorTest, Format, error_flag, reports_failure
from .marks import (
    require_known_speaker,
    require_no_hidden_call,
    require_no_hidden_result,
    require_read,
)
from .strangers import some_of

# With what the OpenAI Agents SDK answers for a tool that raised, was refused, hung or is unknown.
# It stores a tool's dict as Python prints it.
_STARTS_WITH_ERROR = re.compile(
    r"\s*(error\b|An error occurred while running the tool\.|Tool execution was not approved\."
    r"|Tool '[^']+' (timed out after|not found\.)|\{'error': (True|['\"][^'\"]|\{'))",
    re.IGNORECASE,
)
_USED: JsonObject = {}
_SAYING_KEYS = frozenset({"content", "parts"})
# From 2001 to 2286. As milliseconds, these would all be in early 1970.
_EPOCH_SECONDS = range(10**9, 10**10)


def read_history(
    written_in: Format,
    items: list[JsonObject],
    system: list[Message],
    error_pattern: re.Pattern[str] | None = None,
) -> list[JsonObject]:
    """Uses up `items`, so that a long history is in memory once, and not in each of its forms."""
    test: ErrorTest = (lambda t: bool(error_pattern.search(t))) if error_pattern else reads_as_error
    is_paused = written_in.ends_at_a_pause(items)
    messages = _read_all(written_in, items, test)
    stored = _stored(chain(system, _joined(messages) if written_in.joins_replies else messages))
    record = [
        {**message, "id": f"m{index}", "timestamp": millis_of(message.get("timestamp")) or 0}
        for index, message in enumerate(stored)
    ]
    if is_paused:
        _hold_open_calls(record)
    return record


def _read_all(written_in: Format, items: list[JsonObject], test: ErrorTest) -> Iterator[Message]:
    index, has_calls, is_blank = 0, False, True
    # Until the first result. Beside real ones, a result inside a call would be an app's copy.
    has_results, calls = False, list[tuple[int, ToolCall]]()
    first_said: dict[str, tuple[int, Message]] = {}
    try:
        for index in range(len(items)):
            for message in _read(written_in, items[index], test):
                has_calls = has_calls or bool(message.calls)
                is_blank = is_blank and all(type(p) is Text and not p.text for p in message.parts)
                if not has_results:
                    has_results = ToolResult in map(type, message.parts)
                    calls += [(index, call) for call in message.calls]
                if message.role not in first_said and (message.role == ASSISTANT or message.text):
                    first_said[message.role] = index, message
                yield message
            # Only a history with no calls is looked at again.
            if has_calls:
                items[index] = _USED
        for at, message in () if ASSISTANT in first_said else first_said.values():
            index = at
            require_known_speaker(message)
        for at, call in () if has_results else calls:
            index = at
            require_no_hidden_result(call)
        for index in range(0 if has_calls else len(items)):
            require_no_hidden_call(items[index])
    except InvalidInput as error:
        raise type(error)(f"message {index}: {error}") from None
    if is_blank and items and all("role" in i and _SAYING_KEYS.isdisjoint(i) for i in items):
        keys = some_of(items[0])
        raise InvalidInput(f"no message has `content` or `parts`; message 0 has {keys}")


def _read(written_in: Format, item: JsonObject, test: ErrorTest) -> list[Message]:
    messages = written_in.read_message(item, test)
    for message in messages:
        if ToolResult in map(type, message.parts):
            whole = item if written_in.is_result(item) else None
            message.parts[:] = [_flagged(part, whole) for part in message.parts]
    require_read(item, messages)
    return messages


def _flagged(part: Part, item: JsonObject | None) -> Part:
    """An explicit flag wins, on the item that is the result or else on the result's block."""
    if type(part) is not ToolResult:
        return part
    flag = error_flag(item) if item else error_flag(without(part.block, "isError")) or None
    if flag is None or flag == part.is_error:
        return part
    reason = as_text((item or part.block).get("error"))
    parts: list[Part] = [text(reason)] if reason and not words_in(part.parts) else part.parts
    return tool_result(part.call_id, part.name, parts, is_error=flag, own=part.block)


def _hold_open_calls(record: list[JsonObject]) -> None:
    answered: set[str] = set()
    for message in map(message_of, reversed(record)):
        answered.update(part.call_id for part in message.parts if type(part) is ToolResult)
        if message.role == ASSISTANT:
            for call in message.calls:
                if call.id not in answered:
                    call.block[AWAITS_APPROVAL] = True
            return


def reads_as_error(words: str) -> bool:
    if _STARTS_WITH_ERROR.match(words):
        return True
    return 'rror"' in words and reports_failure(unwrapped(words))


def millis_of(moment: Any) -> int | None:
    """Providers' messages have no times, so each app writes them in its own way."""
    number = as_millis(moment)
    if number and number in _EPOCH_SECONDS:
        return round(moment * 1000)
    return number or (millis_from_iso(moment) if moment else None)


def is_aside(message: Message) -> bool:
    """The app's own, such as an approval. It parts nothing, since the model never sees it."""
    return message.role not in (ASSISTANT, TOOL) and bool(message.own.get("excludeFromContext"))


def _joined(messages: Iterable[Message]) -> Iterator[Message]:
    for is_reply, group in groupby(messages, key=lambda m: m.role == ASSISTANT or is_aside(m)):
        whole = list(group)
        run = [message for message in whole if message.role == ASSISTANT]
        if not is_reply or len(run) <= 1:
            yield from whole
            continue
        reply = Message(ASSISTANT, [part for each in run for part in each.parts], run[-1].own)
        has_calls = reply.stop_reason == "stop" and reply.calls
        yield reply.with_own(stopReason="toolUse") if has_calls else reply
        yield from filter(is_aside, whole)


def _stored(messages: Iterable[Message]) -> Iterator[JsonObject]:
    """Each result becomes a message of its own, named after the next call with its id.

    One with only a name takes the id of the next call of that name.
    """
    ids: defaultdict[str, deque[str]] = defaultdict(deque)
    names: defaultdict[str, deque[str]] = defaultdict(deque)
    for message in messages:
        for are_results, run in groupby(message.parts, key=lambda p: type(p) is ToolResult):
            parts = list(run)
            if not are_results:
                rest = Message(message.role, parts, message.own)
                yield rest.as_json()
                if rest.role == ASSISTANT:
                    names.clear()
                    ids.clear()
                    for call in rest.calls:
                        names[call.id].append(call.name)
                        ids[call.name].append(call.id)
            for part in parts:
                if type(part) is ToolResult:
                    call_id, open_ids = part.call_id, ids[part.name]
                    while not call_id and open_ids and not names[open_ids[0]]:
                        open_ids.popleft()
                    if not call_id and open_ids and not names[""]:
                        call_id = open_ids[0]
                    name = waiting.popleft() if (waiting := names[call_id]) else ""
                    yield {**part.block, "toolCallId": call_id, "toolName": part.name or name}
        if not message.parts:
            yield message.as_json()
