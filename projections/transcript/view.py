"""One chat's transcript in every format. Settled messages are written once."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from typing import TypeAlias

from msgspec import to_builtins

from ...domain.events import Event
from ...domain.messages import Message
from ...domain.values import JsonObject
from .cuts import RECALLED, Compaction, window
from .fold import TranscriptFold, opened
from .neutral import Transcript, neutral

_MOST_WRITERS = 4


class Writer(ABC):
    """Spells out one transcript, a stretch at a time. A shallow copy must be able to carry on."""

    def __init__(self, recalled: Sequence[Message]) -> None:  # noqa: B027
        """`recalled` has the messages that were newest at a cut. They tell of the server."""

    def settled(self, messages: list[Message]) -> int:
        """How many of these it can write without knowing what follows them."""
        return len(messages)

    def fit(self, messages: list[Message]) -> list[Message]:
        """With the provider's own demands met. Frameworks that call that provider need them too."""
        return messages

    @abstractmethod
    def write(self, written: list[JsonObject], messages: list[Message]) -> None:
        """Add fitted messages. It may change the last one that is already there, and no other."""

    @abstractmethod
    def request(self, system: list[Message], written: list[JsonObject]) -> JsonObject: ...


NewWriter: TypeAlias = Callable[[Sequence[Message]], Writer]


class TranscriptView:
    """Answers share no list or dict with the view, so callers may change them."""

    def __init__(self, chat_id: str) -> None:
        self._fold = TranscriptFold(chat_id)
        self._compaction: Compaction | None = None
        # The settled messages that the compaction leaves, and how many it has looked at.
        self._shown: list[Message] = []
        self._seen = self._retractions = 0
        # For each format: its writer, how many shown messages that has had, and what it wrote.
        self._written: dict[NewWriter, tuple[Writer, int, list[JsonObject]]] = {}

    def extend(self, events: Iterable[Event]) -> None:
        fold = self._fold
        fold.extend(events)
        if fold.compaction is not self._compaction or fold.retractions != self._retractions:
            self._compaction, self._retractions = fold.compaction, fold.retractions
            self._shown = [fold.compaction.summary] if fold.compaction else []
            self._seen, self._written = 0, {}
        self._shown += self._kept(fold.settled[self._seen :])
        self._seen = len(fold.settled)

    def neutral(self, max_messages: int | None) -> Transcript:
        messages = self._shown + self._kept(self._fold.unsettled())
        return neutral(self._fold.system, opened(self._window(messages, max_messages)))

    def rendered(self, new_writer: NewWriter, max_messages: int | None) -> JsonObject:
        unsettled = self._kept(self._fold.unsettled())
        whole = self._shown + unsettled if max_messages else unsettled
        if (rest := self._window(whole, max_messages)) is not whole:
            writer, written = new_writer(whole[-RECALLED:]), list[JsonObject]()
        else:
            writer, done, written = self._caught_up(new_writer)
            writer, written = copy(writer), [*written[:-1], *to_builtins(written[-1:])]
            rest = self._shown[done:] + unsettled
        writer.write(written, writer.fit(rest))
        # A deep copy that shares the strings.
        return writer.request(self._fold.system, to_builtins(written))

    def _caught_up(self, new_writer: NewWriter) -> tuple[Writer, int, list[JsonObject]]:
        writer, done, written = self._written.get(new_writer) or (
            new_writer(self._compaction.recalled if self._compaction else ()),
            0,
            [],
        )
        new = self._shown[done:]
        new = new[: writer.settled(new)]
        writer.write(written, writer.fit(new))
        if len(self._written) >= _MOST_WRITERS and new_writer not in self._written:
            self._written.clear()
        self._written[new_writer] = caught_up = (writer, done + len(new), written)
        return caught_up

    def _kept(self, messages: list[Message]) -> list[Message]:
        return self._compaction.kept(messages) if self._compaction else messages

    def _window(self, messages: list[Message], size: int | None) -> list[Message]:
        summary = self._compaction.summary if self._compaction else None
        return window(messages, size, summary, self._fold.pose) if size else messages
