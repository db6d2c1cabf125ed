"""What a JSON value is, by its shape: a message, a chat, or a list of chats."""

import json
from typing import Any

from ...domain.errors import InvalidInput
from ...domain.size import size_of
from ...domain.values import as_list, as_object
from ..formats.registry import HISTORY_KEYS
from ..plain_json import check_document_size

_MESSAGE_KEYS = frozenset({"role", "type", "parts", "lc"})


def is_message(value: Any) -> bool:
    fields = as_object(value)
    # A pi entry has a `type` too, and means nothing without its session's header.
    if _MESSAGE_KEYS.isdisjoint(fields) or fields.keys() >= {"parentId", "type"}:
        return False
    return not _is_wrapper(fields) and not isinstance(fields.get("messages"), list)


def lists_chats(value: Any) -> bool:
    """A JSON array of whole chats, where a list of messages would be one chat."""
    first = next(iter(as_list(value)), None)
    return bool(as_list(first)) or _is_wrapper(first)


def _is_wrapper(value: Any) -> bool:
    keys = as_object(value).keys()
    # A call has an `input` too.
    return not keys.isdisjoint(HISTORY_KEYS) and keys.isdisjoint(("role", "call_id"))


def unpacked(document: Any) -> tuple[Any, str | None]:
    """A row with its messages as a list, and their key if a text column held them as JSON."""
    row = as_object(document)
    for key in HISTORY_KEYS:
        held = row.get(key)
        if as_list(held):
            break
        if not isinstance(held, str):
            continue
        check_document_size(size_of(json.dumps(held).encode()))
        try:
            items = json.loads(held, strict=False)
        except (ValueError, RecursionError) as error:
            if key == "messages" and held.lstrip().startswith("["):
                raise InvalidInput(f"its 'messages' is text, but not valid JSON: {error}") from None
            continue
        # A request's `input` may be a question that happens to be JSON.
        if any(map(is_message, as_list(items))) or (items == [] and key == "messages"):
            return {**row, key: items}, key
    return document, None
