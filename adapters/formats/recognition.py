"""Which format messages are in, by the marks that they carry."""

from collections.abc import Iterable
from typing import Any

from ...domain.errors import InvalidInput
from ...domain.values import JsonObject, as_list, as_object, as_text
from .base import Format
from .registry import FORMATS

# The chat record's own, which need no reader.
RECORD_MARKS = frozenset({"role=toolResult", "content.type=toolCall"})
_NOT_READ = {
    "content.toolUse": "a 'toolUse' block",
    "content.functionCall": "a 'functionCall' block",
    "content.type=tool-call": "a 'tool-call' block",
    "toolCalls": "'toolCalls'",
    "toolInvocations": "'toolInvocations'",
}
_NAMING_KEYS = ("role", "type", "kind", "part_kind")
_HOLDERS = ("content", "parts")
# As a database column gives back a list that is not there.
_EMPTY: tuple[Any, ...] = (None, "", [], "[]", "null")


class UnknownFormat(InvalidInput):
    def __init__(self, detail: str) -> None:
        super().__init__(
            f"not a chat record, pi session, OpenAI history or Anthropic history: {detail}"
        )


def marks_in(messages: Iterable[JsonObject]) -> set[str]:
    """A message's keys that have a value, as `tool_calls`, and its naming ones, as `role=tool`.

    Those of its blocks come behind the key that holds them: `content.type=tool_use`.
    """
    found: set[tuple[str, str, str]] = set()
    for message in messages:
        _add_marks(found, "", message)
        for holder in _HOLDERS:
            held = message.get(holder)
            for block in as_list(held) if type(held) is not dict else [as_object(held)]:
                _add_marks(found, holder, as_object(block))
    return {
        f"{holder}{'.' * bool(holder)}{key}{'=' * bool(name)}{name}" for holder, key, name in found
    }


def _add_marks(found: set[tuple[str, str, str]], holder: str, source: JsonObject) -> None:
    for key, value in source.items():
        if key in _NAMING_KEYS and type(value) is str:
            found.add((holder, key, value))
        elif value not in _EMPTY:
            found.add((holder, key, ""))


def format_of(fields: JsonObject, messages: list[JsonObject]) -> Format | None:
    """None for a chat record. `fields` is the document without its messages."""
    if any(message["role"] == "toolResult" for message in messages):
        return None
    found = marks_in(messages)
    has_calls = any(found & each.marks for each in FORMATS.values())
    if found & RECORD_MARKS or (not has_calls and _looks_like_a_record(fields, messages)):
        return None
    if messages and not has_calls and not any("content" in message for message in messages):
        raise UnknownFormat("no message has content")
    if found & _NOT_READ.keys():
        index, what = next(
            (n, w) for n, m in enumerate(messages) if (w := unread_in(marks_in([m])))
        )
        raise UnknownFormat(f"message {index} has {what}")
    family = as_text(fields.get("model")).partition("-")[0]
    wrapper = {f"request.model={family}", *(f"request.{key}" for key in fields)}
    return max(
        FORMATS.values(),
        key=lambda f: (len(found & f.marks), len(found & f.hints), len(wrapper & f.hints)),
    )


def unread_in(found: set[str]) -> str | None:
    return next((what for mark, what in _NOT_READ.items() if mark in found), None)


def _looks_like_a_record(fields: JsonObject, messages: list[JsonObject]) -> bool:
    if any(message["role"] == "custom" or "stopReason" in message for message in messages):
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


def what_stands_for_messages(fields: JsonObject) -> str:
    if "messages" in fields:
        return "its 'messages' is not a list"
    if "role" in fields:
        return "it is a lone message; gather a chat's messages in one list, as `jq -s` does"
    if "parentId" in fields and "type" in fields:
        return "it looks like a pi entry, but the first line is no session header"
    keys = ", ".join(repr(key[:40]) for key in list(fields)[:5])
    return "it has no list of messages" + (
        f" under 'messages'; its keys include {keys}" if keys else ""
    )
