"""What Chat Completions refuses in a history whose calls and results are already paired."""

import re
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

from ...domain import wording
from ...domain.arguments import unwrapped
from ...domain.messages import ASSISTANT
from ...domain.values import JsonObject, as_list, as_object, as_text, spelled_out
from .base import Note, listed

_NOT_IN_NAMES = re.compile(r"[^A-Za-z0-9_-]")


def mended(items: list[JsonObject], note: Note) -> list[JsonObject]:
    items = without_empty_messages(items, note, has_content=lambda held: held not in (None, []))
    return with_valid_calls(items, note, lambda call_id: 0 < len(call_id) <= 40, new_call_id)


def result_id_key(result: JsonObject) -> str:
    """Apps that write their own rows use other formats' names for it."""
    keys = ("tool_call_id", "toolCallId", "call_id", "tool_use_id")
    return keys[0] if keys[0] in result else next(filter(result.get, keys), keys[0])


def new_call_id(call_id: str, number: int) -> str:
    return f"{_NOT_IN_NAMES.sub('_', call_id[:24]) or 'call'}_{number}"


def mended_ids(
    calls: list[tuple[JsonObject, JsonObject]],
    note: Note,
    numbers: Iterator[int],
    is_call_id: Callable[[str], object],
    new_id: Callable[[str, int], str] = new_call_id,
) -> Iterator[tuple[str, str]]:
    """For one reply's calls, each beside its item: the id that it had, and the one it has now.

    An id may come again in a later reply, but not in the same one.
    """
    ids, seen = {as_text(call.get("id")) for _, call in calls}, set[str]()
    for item, call in calls:
        was = now = as_text(call.get("id"))
        while now in seen or not is_call_id(now) or (now != was and now in ids):
            now = new_id(was, next(numbers))
        seen.add(now)
        if now != was:
            call["id"] = now
            note(item, f"gave the call {was!r} the id {now!r}")
        yield was, now


def without_empty_messages(
    items: list[JsonObject], note: Note, *, has_content: Callable[[Any], bool]
) -> list[JsonObject]:
    kept: list[JsonObject] = []
    for item in items:
        role, content = item["role"], item.get("content")
        if role == "tool" and not _is_text(content):
            item["content"] = spelled_out(content)
            note(item, "wrote the result as text")
        elif role == ASSISTANT and not has_content(content):
            if not any(map(item.get, ("tool_calls", "function_call", "audio", "refusal"))):
                note(item, "dropped the empty message")
                continue
        elif role not in ("tool", "function") and content in (None, []):
            note(item, "dropped the empty message")
            continue
        kept.append(item)
    return kept


def without_empty_lists(items: list[JsonObject], note: Note) -> list[JsonObject]:
    """Mistral's own client writes these, but OpenAI refuses them."""
    for item in items:
        for key in ("tool_calls", "content"):
            if item.get(key) == []:
                del item[key]
                note(item, f"dropped the empty `{key}`")
                if item["role"] == "tool":
                    item[key] = ""
    return items


def _is_text(content: Any) -> bool:
    return type(content) is str or (
        type(content) is list and all("type" in as_object(block) for block in as_list(content))
    )


def with_valid_calls(
    items: list[JsonObject],
    note: Note,
    is_call_id: Callable[[str], object],
    new_id: Callable[[str, int], str],
) -> list[JsonObject]:
    numbers = count(1)
    # The newest reply's calls: each one's id as it was, its tool, and its id now.
    waiting: list[tuple[str, str, str]] = []
    for item in items:
        if item["role"] == ASSISTANT:
            calls = list(map(as_object, listed(unwrapped(item.get("tool_calls")))))
            ids = mended_ids([(item, call) for call in calls], note, numbers, is_call_id, new_id)
            waiting = []
            for call, (was, now) in zip(calls, ids, strict=True):
                function = as_object(call.get("function"))
                waiting.append((was, as_text(function.get("name")), now))
                _mend_function(function, item, note)
            _put_back(item, calls)
        elif item["role"] == "tool":
            was = as_text(item.get(result_id_key(item)))
            same = [call for call in waiting if call[0] == was]
            if same:
                answered = next((call for call in same if call[1] == item.get("name")), same[0])
                waiting.remove(answered)
                if answered[2] != was:
                    item[result_id_key(item)] = answered[2]
    return items


def _put_back(item: JsonObject, calls: list[JsonObject]) -> None:
    written = item.get("tool_calls")
    if type(written) is str and listed(unwrapped(written)) != calls:
        item["tool_calls"] = spelled_out(calls)


def _mend_function(function: JsonObject, item: JsonObject, note: Note) -> None:
    name = as_text(function.get("name"))
    valid = _NOT_IN_NAMES.sub("_", name[:64]) or wording.UNNAMED_TOOL
    if function and valid != name:
        function["name"] = valid
        note(item, f"renamed the tool {name[:80]!r} to {valid!r}")
    if function and function.get("arguments") is None:
        function["arguments"] = "{}"
        note(item, f"gave the {valid} call empty arguments")
