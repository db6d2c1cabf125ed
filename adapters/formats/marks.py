"""The marks that messages carry, and the signs that a reading of them has missed something."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from ...domain.arguments import unwrapped
from ...domain.errors import InvalidInput
from ...domain.messages import ASSISTANT, SYSTEM, TOOL, USER, Message
from ...domain.parts import Media, Opaque, Part, Text, ToolCall, ToolResult
from ...domain.values import JsonObject, as_list, as_object, as_text, spelled_out, without

_NAMING_KEYS = frozenset({"role", "type", "kind", "part_kind"})
_HOLDERS = ("content", "parts")
_NOT_THE_MODELS = (USER, SYSTEM, TOOL, "developer", "custom")
# As a database column gives back a list that is not there.
_EMPTY: tuple[Any, ...] = (None, 0, "", [], {}, "[]", "null")
_CALL_OR_RESULT = re.compile(
    r"(invalid[-_]?)?(tool|function)[-_]?"
    r"(call|use|invocation|(call[-_]?)?(result|response|output|return))s?",
    re.IGNORECASE,
)
_TEXT_KEYS = frozenset(
    {"content", "contents", "text", "value", "message", "msg", "body", "prompt", "query"}
    | {"question", "answer", "reply", "response", "result", "output"}
)
# Text that is about a message, and not what anybody said.
_NOT_SAID = re.compile("reason|think|thought|summary|error|refusal|connector|name|title|model|time")
_PROSE = re.compile(r"[^\W\d]{2}\W? [^\W\d]+\W? [^\W\d]")


def marks_in(items: Iterable[JsonObject]) -> set[str]:
    """A message's keys that have a value, as `tool_calls`, and its naming ones, as `role=tool`.

    Those of its blocks come behind the key that holds them: `content.type=tool_use`, or
    `content.untyped` for a text with no naming key.
    """
    found: set[str] = set()
    for item in items:
        is_labelled = "role" in item and ("type" in item or "kind" in item) and _is_whole(item)
        _add_marks(found, "", without(item, "type", "kind") if is_labelled else item)
        # Such a message's content is a tool's own JSON.
        for holder in () if "tool_call_id" in item else _HOLDERS:
            held = item.get(holder)
            if type(held) is list:
                for block in as_list(held):
                    _add_block_marks(found, f"{holder}.", block)
            elif type(held) is dict:
                _add_marks(found, f"{holder}.", as_object(held))
    return found


def _is_whole(item: JsonObject) -> bool:
    """Whether its role and content say it all, so that a `type` is only its app's label."""
    if item.get("tool_calls") or "tool_call_id" in item:
        return True
    return bool(item.get("content")) and not names_a_call_or_result(as_text(item.get("type")))


def _add_block_marks(found: set[str], prefix: str, given: Any) -> None:
    block = as_object(given)
    _add_marks(found, prefix, block)
    is_bare = type(given) is str and prefix == "parts."
    if is_bare or ("text" in block and _NAMING_KEYS.isdisjoint(block)):
        found.add(f"{prefix}untyped")
    if "source" in block:
        _add_marks(found, f"{prefix}source.", as_object(block["source"]))


def _add_marks(found: set[str], prefix: str, source: JsonObject) -> None:
    for key, value in source.items():
        if key in _NAMING_KEYS and type(value) is str:
            found.add(f"{prefix}{key}={value}")
        elif value not in _EMPTY:
            found.add(prefix + key)


def names_a_call_or_result(mark: str) -> bool:
    return len(mark) < 64 and _names_a_call_or_result(mark)


@lru_cache(1024)
def _names_a_call_or_result(mark: str) -> bool:
    return bool(_CALL_OR_RESULT.fullmatch(mark.rpartition("=")[2].rpartition(".")[2]))


def require_read(item: JsonObject, messages: list[Message]) -> None:
    """Refuses an item if these messages, made of it, lack its text, a call or a result."""
    says_something = False
    for message in messages:
        if message.role in ("tool", "function") and message.text:
            raise InvalidInput(f"`role={message.role}` is no result in this history's format")
        for part in message.parts:
            if type(part) is ToolCall:
                _require_call(item, message.role, part)
                says_something = True
            # An image's caption may stand beside it.
            elif (type(part) is Text and part.text) or (
                type(part) is not Media and _says_something(part)
            ):
                says_something = True
    if messages and not says_something:
        _require_no_text(item, "its", has_content=not item.keys().isdisjoint(_HOLDERS))


def require_no_hidden_call(item: JsonObject) -> None:
    """For a history that seems to have no calls. Beside real ones, these would be an app's copy."""
    role, content = item.get("role"), item.get("content")
    if role not in (ASSISTANT, "model"):
        return
    if type(content) is str and content.startswith("{"):
        inner = as_object(unwrapped(content))
        if inner.get("role") == role or (inner.get("type") == "tool_use" and "id" in inner):
            raise InvalidInput("its `content` is a message or a call as JSON text; parse it first")
    for key, value in item.items():
        if type(value) in (dict, list) and key not in _HOLDERS and _holds_a_call(value):
            raise InvalidInput(f"its `{key[:40]}` holds a call that would go unread")


def require_known_speaker(message: Message) -> None:
    """For a history with no reply. Unknown roles are sent as the learner's, and this may be one."""
    if message.role not in _NOT_THE_MODELS:
        raise InvalidInput(
            f"its role {message.role[:40]!r} is unknown, and no message is the model's: "
            "rename it to `assistant` or `user`"
        )


def require_no_hidden_result(call: ToolCall) -> None:
    """For a history that seems to have no results, whose calls `repair` would otherwise fail."""
    for key in ("result", "output", "response"):
        if call.block.get(key) not in _EMPTY:
            raise InvalidInput(f"a call's `{key}` holds a result that would go unread")


def _names_a_tool(value: Any) -> bool:
    """A count, or a setting, under the same key does not."""
    keys = (key for each in as_list(value) or [value] for key in as_object(each))
    return any(key.lower().endswith(("name", "function")) for key in keys)


def _holds_a_call(value: Any) -> bool:
    for key, inner in as_object(value).items():
        if type(inner) is str:
            if key.endswith("type") and names_a_call_or_result(inner):
                return True
        elif (names_a_call_or_result(key) and _names_a_tool(inner)) or _holds_a_call(inner):
            return True
    return any(map(_holds_a_call, as_list(value)))


def _require_call(item: JsonObject, role: str, call: ToolCall) -> None:
    if role != ASSISTANT:
        raise InvalidInput(f"its `content` has a call, which a {role[:40]!r} message cannot make")
    if not (call.name or call.id):
        for block in (call.block, *map(as_object, as_list(item.get("content")))):
            if names_a_call_or_result(as_text(block.get("type"))):
                _require_no_text(block, "a nameless call's", has_content=True, read=())


def _says_something(part: Part) -> bool:
    block = part.block
    if type(part) is ToolResult:
        return any(type(each) is Opaque or _says_something(each) for each in part.parts)
    if type(part) is Text:
        if "text" not in block:
            _require_no_text(block, "a text block's", has_content=False, read=())
        return bool(part.text)
    is_unknown = type(part) is Opaque and not (_NOT_SAID.search(part.type) or "mime_type" in block)
    if is_unknown and as_text(block.get("text")).strip():
        raise InvalidInput(f"the `text` of its {block['type'][:40]!r} block would go unread")
    return True


def _require_no_text(
    source: JsonObject, whose: str, *, has_content: bool, read: tuple[str, ...] = ("content",)
) -> None:
    """Under a key named for text, or in a list of blocks. Without the usual key, any prose too."""
    for key, value in source.items():
        if key in read or not value or _NOT_SAID.search(key.lower()):
            continue
        for each in as_list(value) or [value]:
            inner = as_object(each)
            words = each if type(each) is str else inner.get("text") or inner.get("content")
            if inner and not has_content and key in ("result", "response"):
                words = spelled_out(inner)
            if type(words) is not str or not words.strip():
                continue
            is_named = key.lower() in _TEXT_KEYS or (each is not value and "text" in inner)
            if is_named or (not has_content and _PROSE.search(words)):
                raise InvalidInput(f"{whose} `{key[:40]}` holds text that would go unread")
