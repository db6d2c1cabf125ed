"""Cursors and limits. A cursor names the last row seen, so pages hold still under writes."""

import base64
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from msgspec import Meta, json

from ...domain.errors import InvalidInput
from ...domain.limits import MAX_PAGE_SIZE

T = TypeVar("T")

MAX_POSITION = 2**62
_Name = Annotated[str, Meta(pattern="^[^\0]*$")]
_decode_key = json.Decoder(tuple[Annotated[int, Meta(ge=0, le=MAX_POSITION)], _Name]).decode
_decode_names = json.Decoder(tuple[_Name, _Name]).decode


def bounded(value: object, name: str, lowest: int, highest: int) -> int:
    if type(value) is not int or not lowest <= value <= highest:
        raise InvalidInput(f"invalid {name}: must be a whole number from {lowest} to {highest}")
    return value


def page_size(limit: int) -> int:
    return bounded(limit, "limit", 1, MAX_PAGE_SIZE)


def key_cursor(first: int | str, second: str) -> str:
    return base64.urlsafe_b64encode(json.encode((first, second))).decode().rstrip("=")


def key_in(cursor: str) -> tuple[int, str]:
    return _decoded(cursor, _decode_key)


def names_in(cursor: str) -> tuple[str, str]:
    return _decoded(cursor, _decode_names)


def _decoded(cursor: str, decode: Callable[[bytes], T]) -> T:
    try:
        return decode(base64.urlsafe_b64decode(cursor + "=="))
    except (ValueError, TypeError):
        raise InvalidInput("invalid cursor: pass the `next_cursor` of an earlier page") from None


def position_in(cursor: str | int) -> int:
    """Within one chat, a cursor is a position in its log."""
    text = str(cursor)
    if not (text.isascii() and text.isdigit() and len(text) < 10):
        raise InvalidInput("invalid cursor: pass a `next_cursor` or a position in the chat")
    return int(text)


def cut(found: list[T], limit: int, cursor_of: Callable[[T], Any], *, is_full: bool) -> str | None:
    """Trim a list that was read one past the limit, or until it `is_full` of bytes.

    Gives the cursor for the rest.
    """
    if len(found) <= limit and not is_full:
        return None
    del found[limit:]
    return str(cursor_of(found[-1]))
