"""The threads in which async code's commands run."""

import asyncio
from collections.abc import Callable, Hashable
from typing import TypeVar
from weakref import WeakKeyDictionary

from ..store.writer import locked
from .cancellation import uninterrupted
from .lanes import Lanes
from .log import TutorLog

R = TypeVar("R")

# Fewer than PostgreSQL's pool has connections, so that waiting writes leave some for reads.
_WRITERS = 8


class Writes:
    """A chat's writes wait for each other without a thread, and take none from the reads."""

    def __init__(self, timeout: float) -> None:
        self._lanes = Lanes(_WRITERS, "tutorlog-write")
        self._timeout = timeout

    async def run(
        self, chat: Hashable, write: Callable[[], R], undo: Callable[[], object] | None = None
    ) -> R:
        """Cancelled before it has begun, it never happens. Cancelled later, `undo` follows it."""
        is_behind = self._lanes.is_busy(chat)
        job = self._lanes.submit(chat, write)
        answer = asyncio.wrap_future(job)
        try:
            if is_behind:
                await asyncio.wait([answer], timeout=self._timeout)
                if job.cancel():
                    raise locked(chat)
            return await answer
        except asyncio.CancelledError:
            answer.cancel()
            if not job.cancel() and undo:
                await self.finish(chat, undo)
            raise

    async def finish(self, chat: Hashable, write: Callable[[], object]) -> None:
        """It happens, after the chat's earlier writes, however often this is cancelled."""
        await uninterrupted(asyncio.wrap_future(self._lanes.submit(chat, write)))


_WRITES_OF: WeakKeyDictionary[TutorLog, Writes] = WeakKeyDictionary()


def writes_of(log: TutorLog) -> Writes:
    """Shared by all of a log's wrappers."""
    return _WRITES_OF.get(log) or _WRITES_OF.setdefault(log, Writes(log.timeout))
