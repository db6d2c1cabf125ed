"""`TutorLog` for async code: the same methods, each run in a worker thread."""

import asyncio
import os
from collections.abc import AsyncGenerator, Callable, Coroutine
from contextlib import asynccontextmanager
from functools import wraps
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar

from ...projections.summary import ChatState
from .arguments import InputLike
from .commands import DEFAULT_LEASE_SECONDS
from .log import TutorLog
from .turn import Turn

P = ParamSpec("P")
R = TypeVar("R")
S = TypeVar("S")


class _Wrapper(Generic[S]):
    sync: S


def _threaded(
    method: Callable[Concatenate[S, P], R],
) -> Callable[Concatenate[_Wrapper[Any], P], Coroutine[Any, Any, R]]:
    @wraps(method)
    async def call(self: _Wrapper[Any], *args: P.args, **kwargs: P.kwargs) -> R:
        return await asyncio.to_thread(method, self.sync, *args, **kwargs)

    return call


class AsyncTurn(_Wrapper[Turn]):
    def __init__(self, turn: Turn) -> None:
        self.sync = turn
        self.id = turn.id
        self.chat = turn.chat

    @property
    def ended(self) -> bool:
        return self.sync.ended

    @property
    def state(self) -> ChatState:
        return self.sync.state

    transcript = _threaded(Turn.transcript)
    neutral_transcript = _threaded(Turn.neutral_transcript)
    record_step = _threaded(Turn.record_step)
    record_result = _threaded(Turn.record_result)
    compact = _threaded(Turn.compact)


class AsyncTutorLog(_Wrapper[TutorLog]):
    """Opens its database on `async with`, or wraps a `TutorLog` that is already open."""

    def __init__(
        self, database: TutorLog | str | os.PathLike[str] | None = None, **options: Any
    ) -> None:
        self._database = database
        self._options = options
        if isinstance(database, TutorLog):
            self.sync = database

    async def __aenter__(self) -> Self:
        if not isinstance(self._database, TutorLog):
            self.sync = await asyncio.to_thread(TutorLog, self._database, **self._options)
        return self

    async def __aexit__(self, *exception: object) -> None:
        if self.sync is not self._database:
            await asyncio.to_thread(self.sync.close)

    @asynccontextmanager
    async def turn(
        self,
        chat: str,
        learner_input: InputLike,
        *,
        seconds: float = DEFAULT_LEASE_SECONDS,
        idempotency_key: str | None = None,
    ) -> AsyncGenerator[AsyncTurn]:
        turn = await asyncio.to_thread(
            self.sync.turn, chat, learner_input, seconds=seconds, idempotency_key=idempotency_key
        )
        try:
            yield AsyncTurn(turn.__enter__())
        finally:
            await asyncio.to_thread(turn.__exit__)

    ping = _threaded(TutorLog.ping)
    state = _threaded(TutorLog.state)
    states = _threaded(TutorLog.states)
    active_problem = _threaded(TutorLog.active_problem)
    summaries = _threaded(TutorLog.summaries)
    messages = _threaded(TutorLog.messages)
    attempts = _threaded(TutorLog.attempts)
    transcript = _threaded(TutorLog.transcript)
    neutral_transcript = _threaded(TutorLog.neutral_transcript)
    tools = staticmethod(TutorLog.tools)
    report = _threaded(TutorLog.report)
    export = _threaded(TutorLog.export)
    events = _threaded(TutorLog.events)
    feed = _threaded(TutorLog.feed)
    feed_head = _threaded(TutorLog.feed_head)
    start_chat = _threaded(TutorLog.start_chat)
    update = _threaded(TutorLog.update)
    send = _threaded(TutorLog.send)
    dismiss = _threaded(TutorLog.dismiss)
    record_step = _threaded(TutorLog.record_step)
    record_result = _threaded(TutorLog.record_result)
    compact = _threaded(TutorLog.compact)
    take_lease = _threaded(TutorLog.take_lease)
    renew_lease = _threaded(TutorLog.renew_lease)
    release_lease = _threaded(TutorLog.release_lease)
    import_record = _threaded(TutorLog.import_record)
    erase = _threaded(TutorLog.erase)
    heal = _threaded(TutorLog.heal)
    first_answer = _threaded(TutorLog.first_answer)
    maintain = _threaded(TutorLog.maintain)
