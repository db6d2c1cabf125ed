"""Transcripts as a framework's own objects, each of which is made once."""

from collections.abc import Callable, Sequence
from copy import copy
from typing import Any, TypeVar

from ...domain.messages import Message
from ...domain.values import JsonObject
from ...projections.transcript.writing import NewWriter, Writer

T = TypeVar("T")


class _Written(dict[str, Any]):
    """It carries its object, which so leaves the cache with it, and is erased with it."""

    __slots__ = ("made",)
    made: Any


class Keeping(Writer):
    """Writes as another does. Its request is `{system, messages}`, with the system texts apart."""

    def __init__(self, recalled: Sequence[Message], inner: NewWriter) -> None:
        self._inner = inner(recalled)
        self.media = self._inner.media

    def __copy__(self) -> "Keeping":
        return Keeping((), lambda _: copy(self._inner))

    def settled(self, messages: list[Message]) -> int:
        return self._inner.settled(messages)

    def fit(self, messages: list[Message]) -> list[Message]:
        return self._inner.fit(messages)

    def write(self, written: list[JsonObject], messages: list[Message]) -> None:
        start = len(written)
        self._inner.write(written, messages)
        written[start:] = map(_Written, written[start:])

    def request(self, system: list[Message], written: list[JsonObject]) -> JsonObject:
        return {"system": [message.text for message in system], "messages": written}


def converted(messages: list[JsonObject], convert: Callable[[JsonObject], T]) -> list[T]:
    """A message that can still change comes as a fresh copy each time, so it is converted again."""
    objects: list[T] = []
    for message in messages:
        made = getattr(message, "made", None)
        if made is None:
            made = convert(message)
            if type(message) is _Written:
                message.made = made
        objects.append(made)
    return objects
