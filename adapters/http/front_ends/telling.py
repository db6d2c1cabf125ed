"""A turn for a stock client. It is made of the learner's own stream and messages, and no more."""

from collections.abc import AsyncIterator, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

from ....domain.errors import StoreError, UnknownChat
from ....domain.values import JsonObject
from ....projections.learner_view import Message
from ....projections.summary import ChatState
from ...api.async_log import AsyncTutorLog
from ...tutor.events import TurnDelta, TurnEnded, TurnError, TurnEvent
from ...tutor.failures import Failure
from .asking import Taken
from .thread import entries_after, id_at, is_input, is_prose, screen_of

_FAILED = "The tutor did not finish its reply."
_CUT_OFF = "The server closed the stream before the reply was finished."


@dataclass(frozen=True, slots=True)
class Words:
    """Part of a text. The first part opens it, and a last one without words closes it."""

    id: str
    text: str
    is_first: bool = False


@dataclass(frozen=True, slots=True)
class Screen:
    data: JsonObject


@dataclass(frozen=True, slots=True)
class Ending:
    error: str | None


# A `Message` is an entry that is no plain text: a problem, a verdict, a question and so on.
Told: TypeAlias = Words | Message | Screen | Ending


class Telling:
    """Tells all that follows the input at `position`, except what lies at or before `held`."""

    def __init__(self, log: AsyncTutorLog, taken: Taken, position: int, held: int = 0) -> None:
        self._log, self._taken = log, taken
        self._position, self._held = position, held
        self._told: set[int] = set()
        self._state = taken.state
        # The text under way, and its id once any of it is sent.
        self._said = ""
        self._open: str | None = None
        self._last: Message | None = None

    async def __aiter__(self) -> AsyncIterator[Told]:
        error: str | None = None
        is_over = False
        try:
            for told in await self._catch_up(self._state):
                yield told
            async for event in self._taken.events:
                is_over = isinstance(event, TurnEnded)
                if isinstance(event, TurnError):
                    # Clients read nothing after an error, so it goes last.
                    error = event.message
                else:
                    for told in await self._on(event):
                        yield told
        except UnknownChat:
            error = Failure.ERASED
        except StoreError:
            error = _CUT_OFF
        for told in self._close():
            yield told
        last = self._last
        is_news = last is not None and last.position > self._taken.state.version
        if last and is_news and last.kind == "failure":
            error = error or _FAILED
        yield Ending(error or (None if is_over else _CUT_OFF))

    async def _on(self, event: TurnEvent) -> Iterable[Told]:
        if isinstance(event, TurnDelta):
            return self._say(event.text)
        if isinstance(event, TurnError) or event.state.version < self._state.version:
            return []
        return await self._catch_up(event.state)

    def _say(self, text: str) -> Iterator[Told]:
        self._said += text
        if self._open:
            yield Words(self._open, text)
        elif self._said.strip():
            self._open = f"{id_at(self._state.version)}-{len(self._told)}"
            yield Words(self._open, self._said, is_first=True)

    def _close(self) -> Iterator[Told]:
        if self._open:
            yield Words(self._open, "")
        self._open, self._said = None, ""

    async def _catch_up(self, state: ChatState) -> list[Told]:
        # All are read again, since a problem shows only once its result has come.
        entries = await entries_after(self._log, state, self._position)
        told: list[Told] = []
        for entry in entries:
            if entry.position > self._held and entry.position not in self._told:
                self._told.add(entry.position)
                told += self._entry(entry)
        self._state, self._last = state, entries[-1] if entries else None
        return [*told, *self._close(), Screen(await screen_of(self._log, state, entries))]

    def _entry(self, entry: Message) -> Iterator[Told]:
        if is_prose(entry):
            if not self._open:
                self._open = id_at(entry.position)
                yield Words(self._open, entry.text, is_first=True)
            elif entry.text.startswith(self._said) and entry.text != self._said:
                yield Words(self._open, entry.text[len(self._said) :])
            yield from self._close()
        if entry.kind != "reply" and not is_input(entry):
            yield entry
