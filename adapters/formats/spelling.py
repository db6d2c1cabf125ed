"""Items as their app meant them, whatever the format: apps rename roles, and columns hold text."""

from typing import Any
from unicodedata import normalize

from ...domain.arguments import unwrapped
from ...domain.values import JsonObject, as_list, as_object, as_text
from ..plain_json import plain
from .marks import names_a_call_or_result

_OTHER_NAMES = {
    **dict.fromkeys(("human", "student", "learner"), "user"),
    **dict.fromkeys(("ai", "bot", "chatbot", "gpt", "tutor"), "assistant"),
}
_ROLES = {role: role for role in ("system", "user", "assistant", "model", "tool")} | _OTHER_NAMES
_USUAL = {"", *_ROLES.values()}
_LISTS = ("content", "parts", "toolInvocations", "toolCalls")
_MODELS_ROLES = ("assistant", "model")


def as_meant(saved: list[JsonObject]) -> list[JsonObject]:
    """An item that needs no change is the same object."""
    items: list[JsonObject] = []
    # Found in the same pass, since each pass over a long history misses the processor's cache.
    doubted: set[str] = set()
    for item in saved:
        items.append(item if as_text(item.get("role")) in _USUAL else _renamed(item))
        for key in _LISTS:
            if key in item and type(item[key]) is str and item[key].startswith("["):
                doubted.add(key)
    for key in _LISTS:
        if key in doubted and _is_stored_as_text(items, key):
            items = [_unwrapped(item, key) for item in items]
    return items


def _renamed(item: JsonObject) -> JsonObject:
    role = _ROLES.get(normalize("NFKC", as_text(item["role"])).strip().rstrip(".:").lower())
    return {**item, "role": role} if role else item


def _is_stored_as_text(items: list[JsonObject], key: str) -> bool:
    """Anybody can paste JSON, so it takes the model's own blocks to show that a column did this."""
    blocks = [
        as_object(block)
        for item in items
        if type(held := item.get(key)) is str and held.startswith("[")
        if key != "content" or item.get("role") in _MODELS_ROLES
        for block in _blocks_in(item, key)
    ]
    if not blocks or any(map(_is_call_or_result, blocks)):
        return bool(blocks)
    return not any(type(item.get(key)) is list for item in items)


def _unwrapped(item: JsonObject, key: str) -> JsonObject:
    blocks = _blocks_in(item, key) if "tool_call_id" not in item else None
    return {**item, key: plain([[blocks]], f"a message's {key}")[0][0]} if blocks else item


def _blocks_in(item: JsonObject, key: str) -> list[Any]:
    blocks = as_list(unwrapped(item.get(key)))
    return blocks if key != "content" or any(_is_block(as_object(b)) for b in blocks) else []


def _is_block(block: JsonObject) -> bool:
    is_text = "text" in block and (block.get("type") == "text" or len(block) == 1)
    return is_text or _is_call_or_result(block)


def _is_call_or_result(block: JsonObject) -> bool:
    kind = as_text(block.get("type"))
    return kind.startswith("tool-") or any(map(names_a_call_or_result, (kind, *block)))
