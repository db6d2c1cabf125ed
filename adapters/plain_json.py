"""The door for callers' data: what passes is plain JSON within the limits, and our own copy."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, TypeVar

from msgspec import to_builtins
from pydantic import TypeAdapter, ValidationError
from pydantic_core import PydanticSerializationError, from_json, to_json, to_jsonable_python

from ..domain.errors import InvalidInput, TooLarge
from ..domain.limits import MAX_DOCUMENT_SIZE, MAX_MESSAGE_BYTES, MAX_NESTING, MIB
from ..domain.size import at_most, size_of
from ..domain.validation import faults_of

T = TypeVar("T")

_LITTLE = MIB // 4


def plain(value: Any, what: str, *, exclude_none: bool = False) -> Any:
    """`exclude_none` drops the empty fields of a client library's objects, never those of dicts."""
    return _decoded(_encoded(value, what, exclude_none=exclude_none), what)


def plain_items(values: Iterable[Any], what: str) -> list[Any]:
    """The limits of a message apply to each item, and that of a document to all together."""
    items: list[Any] = []
    # Far from the limit, a size that is too high does no harm, and is much quicker to find.
    size, measure = 0, at_most
    for given, run in _runs(values, what):
        start, together = len(items), b"[%b]" % b",".join(run)
        size += measure(together)
        if size > MAX_DOCUMENT_SIZE // 2 and measure is at_most:
            size, measure = size_of(together) + sum(map(size_of, map(to_json, items))), size_of
        check_document_size(size)
        try:
            copies = _decoded(together, what)
        except InvalidInput:
            # To name the one at fault. The array's own level does not count against it.
            copies = [_decoded(each, f"{what} {n}") for n, each in enumerate(run, start)]
        items += copies if not start and len(together) <= _LITTLE else _sharing_texts(copies, given)
    return items


def _runs(values: Iterable[Any], what: str) -> Iterator[tuple[list[Any], list[bytes]]]:
    """A few values at a time, with the JSON of each: together they are quicker to parse."""
    given, run, length = list[Any](), list[bytes](), 0
    for index, value in enumerate(values):
        encoded = _encoded(value, f"{what} {index}", exclude_none=False)
        if (length := length + len(encoded)) > _LITTLE and run:
            yield given, run
            given, run, length = [], [], len(encoded)
        given.append(value)
        run.append(encoded)
    if run:
        yield given, run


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
