"""Where a document keeps its messages, and which format they are in, by the marks they carry."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from ...domain.errors import InvalidInput
from ...domain.values import JsonObject, as_list, as_object, as_text
from ..plain_json import plain, plain_items
from .base import Format
from .record import RECORD, looks_like_a_record
from .registry import FORMATS, READ, named

_HISTORY_KEYS = tuple({each.history_key: None for each in READ.values()})
_ALL_MARKS = frozenset[str]().union(*(each.marks for each in READ.values()))
_NAMING_KEYS = ("role", "type", "kind", "part_kind")
_HOLDERS = ("content", "parts")
# As a database column gives back a list that is not there.
_EMPTY: tuple[Any, ...] = (None, "", [], "[]", "null")


class UnknownFormat(InvalidInput):
    def __init__(self, detail: str) -> None:
        super().__init__(f"not a chat record, nor a history in a known format: {detail}")


class History(Struct, frozen=True):
    """A checked document: its items, and the wrapper that holds them under `key`, if it has one."""

    format: Format
    items: list[JsonObject]
    fields: JsonObject
    key: str | None

    def around(self, items: list[JsonObject]) -> Any:
        return items if self.key is None else {**self.fields, self.key: items}


def history_in(document: Any, format_name: str | None = None) -> History:
    wrapper = as_object(document)
    key = next((key for key in _HISTORY_KEYS if type(wrapper.get(key)) is list), None)
    if key is None and not (isinstance(document, list) and document):
        raise UnknownFormat(_what_stands_for_messages(wrapper))
    items = plain_items(wrapper[key] if key else as_list(document), "message")
    for index, item in enumerate(items):
        if type(item) is not dict:
            raise (InvalidInput if index else UnknownFormat)(f"message {index} is not an object")
    others = {name: value for name, value in wrapper.items() if name != key}
    fields = plain(others, "the record, besides its messages,")
    return History(_format_of(fields, items, format_name), items, fields, key)


def _format_of(fields: JsonObject, items: list[JsonObject], format_name: str | None) -> Format:
    if format_name is None and any(item.get("role") == "toolResult" for item in items):
        return RECORD
    found = marks_in(items)
    if format_name is not None:
        chosen = named(format_name, READ)
    elif found & RECORD.marks or (not found & _ALL_MARKS and looks_like_a_record(fields, items)):
        return RECORD
    else:
        family = as_text(fields.get("model")).partition("-")[0]
        wrapper = {f"request.model={family}", *(f"request.{key}" for key in fields)}
        chosen = max(
            FORMATS.values(),
            key=lambda f: (len(found & f.marks), len(found & f.hints), len(wrapper & f.hints)),
        )
    if unread(found, chosen):
        for index, item in enumerate(items):
            if fault := unread(marks_in([item]), chosen):
                raise InvalidInput(f"message {index}: {fault}")
    return chosen


def unread(found: set[str], chosen: Format) -> str | None:
    """Read in the wrong format, a message would lose its calls or its text without a word."""
    foreign = (found & _ALL_MARKS) - chosen.marks
    if not foreign:
        return None
    owner = max(READ.values(), key=lambda each: len(foreign & each.marks))
    mark = min(foreign & owner.marks)
    return f"`{mark}` is in the {owner.name!r} format, so {chosen.name!r} would leave it unread"


def marks_in(items: Iterable[JsonObject]) -> set[str]:
    """A message's keys that have a value, as `tool_calls`, and its naming ones, as `role=tool`.

    Those of its blocks come behind the key that holds them: `content.type=tool_use`.
    """
    found: set[str] = set()
    for item in items:
        _add_marks(found, "", item)
        for holder in _HOLDERS:
            held = item.get(holder)
            for block in as_list(held) if type(held) is not dict else [as_object(held)]:
                _add_marks(found, f"{holder}.", as_object(block))
    return found


def _add_marks(found: set[str], prefix: str, source: JsonObject) -> None:
    for key, value in source.items():
        if key in _NAMING_KEYS and type(value) is str:
            found.add(f"{prefix}{key}={value}")
        elif value not in _EMPTY:
            found.add(prefix + key)


def _what_stands_for_messages(fields: JsonObject) -> str:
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
