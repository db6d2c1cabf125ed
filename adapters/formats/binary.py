"""boto3 and Google's client keep bytes where their APIs' JSON has base64."""

from base64 import b64encode
from collections.abc import Iterator
from functools import partial
from typing import Any

from msgspec import to_builtins
from pydantic_core import to_jsonable_python

from ...domain.values import as_list, as_object, as_text

_dumped = partial(to_jsonable_python, exclude_none=True)


def standard_base64(data: Any) -> str:
    """pydantic dumps bytes in the URL-safe alphabet, which other readers garble or refuse."""
    encoded = as_text(data).replace("-", "+").replace("_", "/")
    return encoded + "=" * (-len(encoded) % 4)


def may_hold_bytes(items: list[Any]) -> bool:
    """Only those two clients' blocks have no type. In any other history, bytes are text."""
    held = (as_object(item).get("parts") or as_object(item).get("content") for item in items)
    first = next((blocks[0] for blocks in map(as_list, held) if blocks), None)
    return bool(as_object(first)) and as_object(first).keys().isdisjoint(("type", "part_kind"))


def with_base64(value: Any) -> Any:
    # `plain` comes next, and says what is wrong.
    try:
        return to_builtins(value, enc_hook=_dumped)
    except (TypeError, ValueError, RecursionError):
        return value


def with_bytes(value: Any, original: Any) -> Any:
    """With bytes again, wherever `with_base64` found them in the original."""
    found = {(key, b64encode(data).decode()): data for key, data in _bytes_in("", original)}

    def restored(key: str, each: Any) -> Any:
        if type(each) is dict:
            return {name: restored(name, inner) for name, inner in as_object(each).items()}
        if type(each) is list:
            return [restored(key, inner) for inner in as_list(each)]
        return found.get((key, each), each)

    return restored("", value) if found else value


def _bytes_in(key: str, value: Any) -> Iterator[tuple[str, bytes]]:
    if type(value) is bytes:
        yield key, value
    for name, inner in (*as_object(value).items(), *((key, each) for each in as_list(value))):
        yield from _bytes_in(name, inner)
