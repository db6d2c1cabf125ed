"""One turn's events, for any number of listeners. A slow listener holds nobody up."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from typing import Self
from weakref import WeakSet

from .events import TurnDelta, TurnEvent, TurnStep


class _Listener:
    def __init__(self) -> None:
        self.unread: deque[TurnEvent] = deque()
        self.changed = asyncio.Event()
        self.finished = False

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> TurnEvent:
        while not self.unread:
            if self.finished:
                raise StopAsyncIteration
            self.changed.clear()
            await self.changed.wait()
        event = self.unread.popleft()
        if not isinstance(event, TurnDelta):
            return event
        # A listener that is behind catches up in one delta.
        texts = [event.text]
        while self.unread and isinstance(following := self.unread[0], TurnDelta):
            texts.append(following.text)
            self.unread.popleft()
        return TurnDelta(text="".join(texts))


class Broadcast:
    def __init__(self, version: int) -> None:
        # The chat's version when the step under way began.
        self.version = version
        # Weak, so that a listener leaves by being dropped.
        self._listeners: WeakSet[_Listener] = WeakSet()
        self._since_last_step: list[TurnEvent] = []
        self._finished = False

    def listen(self, *first: TurnEvent) -> AsyncIterator[TurnEvent]:
        listener = _Listener()
        listener.unread += [*first, *self._since_last_step]
        self._listeners.add(listener)
        return listener

    def emit(self, event: TurnEvent) -> None:
        if self._finished:
            return
        if isinstance(event, TurnStep):
            self._since_last_step.clear()
            self.version = event.state.version
        else:
            self._since_last_step.append(event)
        for listener in self._listeners:
            listener.unread.append(event)
            listener.changed.set()

    def abandon(self, last: TurnEvent) -> None:
        """End with this event, in place of all that is still unread."""
        if self._finished:
            return
        for listener in self._listeners:
            listener.unread.clear()
        self.emit(last)
        self.finish()

    def finish(self) -> None:
        self._finished = True
        self._since_last_step.clear()
        for listener in self._listeners:
            listener.finished = True
            listener.changed.set()
