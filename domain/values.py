"""Forgiving readers for JSON that others wrote: replay accepts every history, however odd."""

from datetime import UTC, datetime, timedelta
from typing import Any, TypeAlias

from pydantic_core import to_json

JsonObject: TypeAlias = dict[str, Any]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_YEAR_10000 = 253_402_300_800_000


# Without `cast`, which is a call, since every event passes through these.
def as_object(value: Any) -> JsonObject:
    return value if isinstance(value, dict) else {}  # pyright: ignore[reportUnknownVariableType]


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []  # pyright: ignore[reportUnknownVariableType]


def as_text(value: Any) -> str:
    """A string as it is, a number spelled out, and anything else as nothing."""
    if type(value) is str:
        return value
    return "" if value is None or type(value) not in (int, float) else str(value)


def spelled_out(value: Any) -> str:
    """Text as it is. Logs also hold bare JSON where a provider takes only text."""
    if type(value) is str:
        return value
    return "" if value is None else to_json(value).decode()


def without(source: JsonObject, *keys: str) -> JsonObject:
    rest = source.copy()
    for key in keys:
        rest.pop(key, None)
    return rest


def text_of(content: Any) -> str:
    """The words in a message's content, which is a string or a list of blocks."""
    if isinstance(content, str):
        return content
    blocks = map(as_object, as_list(content))
    return "\n".join([as_text(b.get("text")) for b in blocks if b.get("type") == "text"])


def as_millis(value: Any) -> int | None:
    """Epoch milliseconds. Zero stands for an unknown time."""
    if type(value) is int:
        return value if 1 <= value < _YEAR_10000 else None
    return int(value) if type(value) is float and 1 <= value < _YEAR_10000 else None


def millis_from_iso(value: Any) -> int | None:
    try:
        moment = datetime.fromisoformat(value)
    except (TypeError, ValueError):
        return None
    return as_millis((moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // _MILLISECOND)


def moment_of(millis: int) -> datetime:
    return _EPOCH + millis * _MILLISECOND


def iso_of(millis: int) -> str:
    return moment_of(millis).isoformat(timespec="milliseconds").replace("+00:00", "Z")
