"""Reads of a chat's state, the most frequent request, gathered into one query."""

import asyncio
from collections import deque

from ...projections.summary import ChatState
from ..api.async_log import AsyncTutorLog

_MOST_AT_ONCE = 100
_SECONDS_BEFORE_GOING_ON = 0.1


class StateReader:
    """Nothing is cached: a request joins only a query that has not yet begun."""

    def __init__(self, log: AsyncTutorLog) -> None:
        self._log = log
        self._waiting: deque[tuple[str, asyncio.Future[ChatState]]] = deque()
        self._reader: asyncio.Task[None] | None = None
        self._queries: set[asyncio.Task[None]] = set()

    def read(self, chat_id: str) -> asyncio.Future[ChatState]:
        answer: asyncio.Future[ChatState] = asyncio.get_running_loop().create_future()
        self._waiting.append((chat_id, answer))
        if self._reader is None or self._reader.done():
            self._reader = asyncio.create_task(self._read_all())
        return answer

    async def _read_all(self) -> None:
        while self._waiting:
            batch = [self._waiting.popleft() for _ in range(min(len(self._waiting), _MOST_AT_ONCE))]
            query = asyncio.create_task(self._read(batch))
            self._queries.add(query)
            query.add_done_callback(self._queries.discard)
            # One that hangs must not hold up the reads after it.
            await asyncio.wait([query], timeout=_SECONDS_BEFORE_GOING_ON)

    async def _read(self, batch: list[tuple[str, asyncio.Future[ChatState]]]) -> None:
        try:
            found = await self._log.states([chat_id for chat_id, _ in batch])
        except Exception as error:
            found = [error] * len(batch)
        for (_, answer), state in zip(batch, found, strict=True):
            if answer.cancelled():
                continue
            if isinstance(state, Exception):
                answer.set_exception(state)
            else:
                answer.set_result(state)
