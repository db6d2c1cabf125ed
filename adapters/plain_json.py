"""The door for callers' data: what passes is plain JSON within the limits, and our own copy."""

import json
from contextlib import suppress
from typing import Any, TypeVar

from msgspec import to_builtins
from pydantic import TypeAdapter, ValidationError
from pydantic_core import PydanticSerializationError, from_json, to_json, to_jsonable_python

from ..domain.errors import InvalidInput, TooLarge
from ..domain.limits import MAX_DOCUMENT_SIZE, MAX_MESSAGE_BYTES, MAX_NESTING, MIB
from ..domain.size import size_of
from ..domain.validation import faults_of

T = TypeVar("T")

# So few bytes are far within every limit, whatever they hold.
_LITTLE = MIB // 4


def plain(value: Any, what: str, *, exclude_none: bool = False) -> Any:
    """`exclude_none` drops the empty fields of a client library's objects, never those of dicts."""
    return _decoded(_encoded(value, what, exclude_none=exclude_none), what)


def plain_items(values: list[Any], what: str) -> list[Any]:
    """The limits of a message apply to each item, and that of a document to all together."""
    items: list[Any] = []
    size = 0
    while (start := len(items)) < len(values):
        # Together is quicker, while they are small and sound.
        count, together = _small_run(values, start)
        with suppress(ValueError):
            copies = from_json(together, allow_inf_nan=False, cache_strings="keys")
            if count < len(values):
                size += size_of(together)
                copies = _sharing_texts(copies, values[start : start + count])
            items += copies
        for index in range(len(items), start + max(count, 1)):
            value, name = values[index], f"{what} {index}"
            encoded = _encoded(value, name, exclude_none=False)
            check_document_size(size := size + size_of(encoded))
            items.append(_sharing_texts(_decoded(encoded, name), value))
        check_document_size(size)
    return items


def _small_run(values: list[Any], start: int) -> tuple[int, bytes]:
    """How many values from there on make a small array, and its JSON."""
    run: list[bytes] = []
    size = 0
    with suppress(PydanticSerializationError, ValueError):
        for index in range(start, len(values)):
            if (size := size + len(encoded := to_json(values[index]))) > _LITTLE:
                break
            run.append(encoded)
    return len(run), b"[%b]" % b",".join(run)


def _sharing_texts(copy: Any, original: Any) -> Any:
    """Texts cannot change, so a large chat need not hold each twice."""
    with suppress(TypeError, ValueError):
        if copy == original:
            return to_builtins(original)
    return copy


def check_document_size(size: int, what: str = "one chat, or one array of chats,") -> None:
    if size > MAX_DOCUMENT_SIZE:
        raise TooLarge(
            f"{what} is larger than the limit of {MAX_DOCUMENT_SIZE // MIB} MiB, "
            "in which each JSON value counts extra, and so does wide text"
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
