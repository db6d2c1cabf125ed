"""Where a document keeps its messages, and which format they are in, by the marks they carry."""

from typing import Any

from msgspec import Struct

from ...domain.errors import InvalidInput
from ...domain.messages import message_of
from ...domain.values import JsonObject, as_list, as_object, as_text
from ..plain_json import plain, plain_items
from . import pi
from .base import Format
from .binary import may_hold_bytes, with_base64
from .marks import marks_in, names_a_call_or_result, require_no_hidden_call, require_read
from .record import RECORD, is_surely_a_record, looks_like_a_record
from .registry import FORMATS, HISTORY_KEYS, READ, named
from .spelling import as_meant
from .strangers import seeming, some_of

_ALL_MARKS = frozenset[str]().union(*(each.marks for each in READ.values()))
_PARTS = frozenset({"parts", "content.parts"})
# A record would keep these, but show neither the text nor who said it.
_NEVER_A_RECORDS = _PARTS | {
    "content.untyped",
    *("role=tool", "role=function", "role=model"),
    *("content.type=input_text", "content.type=output_text"),
}


def _known_to(each: Format) -> frozenset[str]:
    """With `parts` for a format that knows `parts.text`."""
    marks = each.marks | each.hints
    return marks | {mark.rpartition(".")[0] for mark in marks}


_KNOWN = {name: _known_to(each) for name, each in READ.items()}


class UnknownFormat(InvalidInput):
    def __init__(self, detail: str) -> None:
        super().__init__(f"not a chat record, nor a history in a known format: {detail}")


class History(Struct, frozen=True):
    """A checked document: its items, and the wrapper that holds them under `key`, if it has one."""

    format: Format
    items: list[JsonObject]
    # The same as their app meant them. `read_history` uses this list up.
    meant: list[JsonObject]
    fields: JsonObject
    key: str | None
    session: pi.Session | None = None

    @property
    def format_name(self) -> str:
        return pi.NAME if self.session else self.format.name

    def around(self, items: list[JsonObject]) -> Any:
        if self.session:
            return self.session.lines_with(items)
        return items if self.key is None else {**self.fields, self.key: items}


def history_in(document: Any, format_name: str | None = None) -> History:
    """A pi session comes as the list of its lines."""
    wrapper, listed = as_object(document), as_list(document)
    if listed and pi.is_header(listed[0]):
        session = pi.Session(plain_items(listed, "entry"))
        return History(RECORD, session.messages, session.messages, session.fields, None, session)
    keys = [key for key in HISTORY_KEYS if type(wrapper.get(key)) is list]
    key = max(keys, key=lambda key: bool(wrapper[key]), default=None)
    if key is None and not listed:
        raise UnknownFormat(_what_stands_for_messages(wrapper))
    given = wrapper[key] if key else listed
    items = plain_items(map(with_base64, given) if may_hold_bytes(given) else given, "message")
    for index, item in enumerate(items):
        if type(item) is not dict:
            raise (InvalidInput if index else UnknownFormat)(f"message {index} is not an object")
    if items and "role" not in items[0] and (seems := seeming(items[0])):
        raise UnknownFormat(seems)
    others = {name: value for name, value in wrapper.items() if name != key}
    fields = plain(others, "the record, besides its messages,")
    if format_name is None and is_surely_a_record(items):
        return History(RECORD, items, items, fields, key)
    meant = as_meant(items)
    chosen = _format_of(fields, items, meant, format_name)
    for other in () if chosen is RECORD else keys:
        if any(_is_an_item(each) and each not in items for each in fields.get(other, ())):
            raise InvalidInput(f"both `{key}` and `{other}` hold messages: keep only the history")
    return History(chosen, items, items if chosen is RECORD else meant, fields, key)


def _is_an_item(given: Any) -> bool:
    item = as_object(given)
    return "role" in item or names_a_call_or_result(as_text(item.get("type")))


def _format_of(
    fields: JsonObject, saved: list[JsonObject], items: list[JsonObject], format_name: str | None
) -> Format:
    found = marks_in(items)
    is_respelled = items != saved
    if format_name is None and is_respelled and any(map(_is_langchains_call, saved)):
        found.add("role=ai")
    if format_name is not None:
        chosen = named(format_name, READ)
    elif found & RECORD.marks or (not is_respelled and _is_plain_record(found, fields, items)):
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


def _is_langchains_call(item: JsonObject) -> bool:
    calls = as_list(item.get("tool_calls")) if item.get("role") == "ai" else ()
    return any("args" in as_object(call) for call in calls)


def _is_plain_record(found: set[str], fields: JsonObject, items: list[JsonObject]) -> bool:
    """The wrapper has a say only if a record would read all of the talk."""
    if found & _ALL_MARKS or found & _NEVER_A_RECORDS or unread(found, RECORD):
        return False
    if not looks_like_a_record(fields, items):
        return False
    try:
        for item in items:
            if item.get("role") in ("user", "assistant"):
                require_read(item, [message_of(item)])
                require_no_hidden_call(item)
    except InvalidInput:
        return False
    return all("role" in item for item in items)


def unread(found: set[str], chosen: Format) -> str | None:
    """Read in the wrong format, a message would lose its calls or its text without a word."""
    unknown = found - _KNOWN[chosen.name]
    if foreign := unknown & _ALL_MARKS:
        owner = max(READ.values(), key=lambda each: len(foreign & each.marks))
        mark = min(foreign & owner.marks)
        return f"`{mark}` is in the {owner.name!r} format, so {chosen.name!r} would leave it unread"
    if lost := [mark for mark in unknown if mark in _PARTS or names_a_call_or_result(mark)]:
        return f"`{min(lost)}` is not in the {chosen.name!r} format, and would go unread"
    return None


def _what_stands_for_messages(fields: JsonObject) -> str:
    if "messages" in fields:
        return "its 'messages' is not a list"
    if "role" in fields:
        return "it is a lone message; gather a chat's messages in one list, as `jq -s` does"
    keys = f" under 'messages'; its keys include {some_of(fields)}" if fields else ""
    return seeming(fields) or f"it has no list of messages{keys}"
