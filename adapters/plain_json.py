"""The door for callers' data: what passes is plain JSON within the limits, and our own copy."""

import json
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic_core import PydanticSerializationError, from_json, to_json, to_jsonable_python

from ..domain.errors import InvalidInput, TooLarge
from ..domain.limits import MAX_DOCUMENT_SIZE, MAX_MESSAGE_BYTES, MAX_NESTING, MIB, size_of
from ..domain.validation import faults_of

T = TypeVar("T")

_ITEMS_AT_ONCE = 32


def plain(value: Any, what: str, *, exclude_none: bool = False) -> Any:
    """`exclude_none` drops the empty fields of a client library's objects, never those of dicts."""
    return _decoded(_encoded(value, what, exclude_none=exclude_none), what)


def plain_items(values: list[Any], what: str) -> list[Any]:
    """The limits of a message apply to each item, and that of a document to all together."""
    items: list[Any] = []
    size = 0
    for start in range(0, len(values), _ITEMS_AT_ONCE):
        some = values[start : start + _ITEMS_AT_ONCE]
        try:
            # Together is quicker, if together they are within the limits.
            encoded = _encoded(some, what, exclude_none=False)
            items += _decoded(encoded, what)
            size += size_of(encoded)
        except InvalidInput:
            for index, value in enumerate(some, start):
                encoded = _encoded(value, f"{what} {index}", exclude_none=False)
                check_document_size(size := size + size_of(encoded))
                items.append(_decoded(encoded, f"{what} {index}"))
        check_document_size(size)
    return items


def check_document_size(size: int, what: str = "one chat, or one array of chats,") -> None:
    if size > MAX_DOCUMENT_SIZE:
        raise TooLarge(
            f"{what} is larger than the limit of {MAX_DOCUMENT_SIZE // MIB} MiB, "
            "in which each JSON value counts extra"
        )


def _encoded(value: Any, what: str, *, exclude_none: bool) -> bytes:
    try:
        encoded = to_json(value, exclude_none=exclude_none)
    except (PydanticSerializationError, UnicodeError):
        encoded = _encode_mending_surrogates(value, what, exclude_none=exclude_none)
    if len(encoded) > MAX_MESSAGE_BYTES:
        raise TooLarge(f"{what} is larger than the limit of {MAX_MESSAGE_BYTES // MIB} MiB")
    if len(encoded) > MIB:
        check_document_size(size_of(encoded), what)
    return encoded


def _decoded(encoded: bytes, what: str) -> Any:
    try:
        return from_json(encoded, allow_inf_nan=False, cache_strings="keys")
    except ValueError as error:
        if "recursion limit" in str(error):
            raise too_deep(what) from None
        raise InvalidInput(f"{what} holds a number that JSON cannot, such as NaN") from None


def too_deep(what: str) -> TooLarge:
    return TooLarge(f"{what} is nested deeper than the limit of {MAX_NESTING} levels")


def checked(adapter: TypeAdapter[T], value: Any, what: str) -> T:
    try:
        return adapter.validate_python(plain(value, what))
    except ValidationError as error:
        raise InvalidInput(f"invalid {what}: {faults_of(error)}") from None


def mended(text: str) -> str:
    """With U+FFFD for each half of a surrogate pair, which UTF-8 cannot hold."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _encode_mending_surrogates(value: Any, what: str, *, exclude_none: bool) -> bytes:
    def simplify(unknown: Any) -> Any:
        return to_jsonable_python(unknown, exclude_none=exclude_none)

    try:
        return mended(json.dumps(value, ensure_ascii=False, default=simplify)).encode()
    except RecursionError:
        raise too_deep(what) from None
    except (TypeError, ValueError) as error:
        raise InvalidInput(f"{what} is not JSON data: {error}") from None
