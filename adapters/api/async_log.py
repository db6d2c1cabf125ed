"""`TutorLog` for async code: the same methods, each run in a worker thread."""

import asyncio
import os
from collections.abc import AsyncGenerator, Callable, Coroutine, Hashable, Mapping
from contextlib import asynccontextmanager
from functools import partial, wraps
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar

from ...domain.values import as_object
from ...projections.summary import ChatState
from .arguments import InputLike
from .cancellation import uninterrupted
from .leases import DEFAULT_LEASE_SECONDS
from .log import TutorLog
from .turn import Turn
from .writes import Writes, writes_of

P = ParamSpec("P")
R = TypeVar("R")
S = TypeVar("S")


class _Wrapper(Generic[S]):
    sync: S
    writes: Writes

    def lane(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Hashable:
        """The chat that a write is for: its first argument names it, or is its record."""
        names = ("chat", "id", "record")
        first = args[0] if args else next((kwargs[n] for n in names if n in kwargs), None)
        chat = as_object(first).get("id") or getattr(first, "id", first)
        return chat if isinstance(chat, str) else object()


def _threaded(
    method: Callable[Concatenate[S, P], R],
) -> Callable[Concatenate[_Wrapper[Any], P], Coroutine[Any, Any, R]]:
    @wraps(method)
    async def call(self: _Wrapper[Any], *args: P.args, **kwargs: P.kwargs) -> R:
        return await asyncio.to_thread(method, self.sync, *args, **kwargs)

    return call


def _queued(
    method: Callable[Concatenate[S, P], R],
) -> Callable[Concatenate[_Wrapper[Any], P], Coroutine[Any, Any, R]]:
    @wraps(method)
    async def call(self: _Wrapper[Any], *args: P.args, **kwargs: P.kwargs) -> R:
        write = partial(method, self.sync, *args, **kwargs)
        return await self.writes.run(self.lane(args, kwargs), write)

    return call


class AsyncTurn(_Wrapper[Turn]):
    def __init__(self, log: "AsyncTutorLog", turn: Turn) -> None:
        self.sync = turn
        self.writes = log.writes
        self.id = turn.id
        self.chat = turn.chat
        self.repeated = turn.repeated

    def lane(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Hashable:
        return self.chat

    async def release(self) -> None:
        await self.writes.finish(self.chat, self.sync.__exit__)

    @property
    def ended(self) -> bool:
        return self.sync.ended

    @property
    def state(self) -> ChatState:
        return self.sync.state

    transcript = _threaded(Turn.transcript)
    request = _threaded(Turn.request)
    neutral_transcript = _threaded(Turn.neutral_transcript)
    record_step = _queued(Turn.record_step)
    record_result = _queued(Turn.record_result)
    await_approval = _queued(Turn.await_approval)
    retract_step = _queued(Turn.retract_step)
    retract_input = _queued(Turn.retract_input)
    compact = _queued(Turn.compact)
    recover = _queued(Turn.recover)
    salvage = _queued(Turn.salvage)


class AsyncTutorLog(_Wrapper[TutorLog]):
    """Opens its database on `async with`, or wraps a `TutorLog` that is already open."""

    def __init__(
        self, database: TutorLog | str | os.PathLike[str] | None = None, **options: Any
    ) -> None:
        self._database = database
        self._options = options
        if isinstance(database, TutorLog):
            self._wrap(database)

    def _wrap(self, log: TutorLog) -> None:
        self.sync, self.writes = log, writes_of(log)

    async def __aenter__(self) -> Self:
        if not isinstance(database := self._database, TutorLog):
            try:
                await _seen_through(lambda: self._wrap(TutorLog(database, **self._options)))
            except asyncio.CancelledError:
                if hasattr(self, "sync"):
                    await self.__aexit__()
                raise
        return self

    async def __aexit__(self, *exception: object) -> None:
        if self.sync is not self._database:
            await _seen_through(self.sync.close)

    @asynccontextmanager
    async def turn(
        self,
        chat: str,
        learner_input: InputLike,
        *,
        seconds: float = DEFAULT_LEASE_SECONDS,
        hold: bool = False,
        brief: bool = False,
        idempotency_key: str | None = None,
    ) -> AsyncGenerator[AsyncTurn]:
        taken: list[Turn] = []

        def take() -> None:
            taken.append(
                self.sync.turn(
                    chat,
                    learner_input,
                    seconds=seconds,
                    hold=hold,
                    brief=brief,
                    idempotency_key=idempotency_key,
                )
            )

        def release() -> None:
            for turn in taken:
                turn.__exit__()

        await self.writes.run(self.lane((chat,), {}), take, undo=release)
        turn = AsyncTurn(self, taken[0].__enter__())
        try:
            yield turn
        finally:
            await turn.release()

    ping = _threaded(TutorLog.ping)
    state = _threaded(TutorLog.state)
    states = _threaded(TutorLog.states)
    tool_roles = _threaded(TutorLog.tool_roles)
    active_problem = _threaded(TutorLog.active_problem)
    summaries = _threaded(TutorLog.summaries)
    counts = _threaded(TutorLog.counts)
    progress = _threaded(TutorLog.progress)
    skills = _threaded(TutorLog.skills)
    usage = _threaded(TutorLog.usage)
    messages = _threaded(TutorLog.messages)
    image = _threaded(TutorLog.image)
    attempts = _threaded(TutorLog.attempts)
    transcript = _threaded(TutorLog.transcript)
    transcript_json = _threaded(TutorLog.transcript_json)
    request = _threaded(TutorLog.request)
    neutral_transcript = _threaded(TutorLog.neutral_transcript)
    tools = staticmethod(TutorLog.tools)
    report = _threaded(TutorLog.report)
    export = _threaded(TutorLog.export)
    events = _threaded(TutorLog.events)
    feed = _threaded(TutorLog.feed)
    feed_head = _threaded(TutorLog.feed_head)
    start_chat = _queued(TutorLog.start_chat)
    update = _queued(TutorLog.update)
    send = _queued(TutorLog.send)
    stop = _queued(TutorLog.stop)
    dismiss = _queued(TutorLog.dismiss)
    record_step = _queued(TutorLog.record_step)
    record_result = _queued(TutorLog.record_result)
    await_approval = _queued(TutorLog.await_approval)
    retract_step = _queued(TutorLog.retract_step)
    retract_input = _queued(TutorLog.retract_input)
    compact = _queued(TutorLog.compact)
    recover = _queued(TutorLog.recover)
    take_lease = _queued(TutorLog.take_lease)
    renew_lease = _queued(TutorLog.renew_lease)
    release_lease = _queued(TutorLog.release_lease)
    import_record = _queued(TutorLog.import_record)
    erase = _queued(TutorLog.erase)
    heal = _threaded(TutorLog.heal)
    first_answer = _threaded(TutorLog.first_answer)
    maintain = _threaded(TutorLog.maintain)


async def _seen_through(work: Callable[[], None]) -> None:
    await uninterrupted(asyncio.get_running_loop().run_in_executor(None, work))
