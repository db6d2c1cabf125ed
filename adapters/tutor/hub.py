"""Turns that run in the background, and the listeners that come and go."""

import asyncio
import secrets
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import suppress
from functools import partial

from ...domain.errors import StoreError, TurnRunning, TutorLogError, Unavailable, UnknownChat
from ...domain.events import ModelReplied
from ...projections.model import ReadModel
from ...projections.summary import ChatState
from ..api.answers import TurnLease
from ..api.arguments import InputLike
from ..api.async_log import AsyncTurn, AsyncTutorLog
from ..api.turn import Turn
from .broadcast import Broadcast
from .events import TurnDelta, TurnEnded, TurnError, TurnEvent, TurnStarted, TurnStep
from .failures import Failure, TutorFailed
from .runner import Runner
from .tutor import Tutor, require_own_tools

GRACE_SECONDS = 5.0
_POLL_SECONDS = 0.25
_SECONDS_TO_STOP = 2.0


class _Stop(ReadModel):
    """By the nonce, a repeated request can tell that it is one."""

    chat: str
    nonce: str = ""


class _Run:
    def __init__(self, log: AsyncTutorLog, turn: AsyncTurn, tutor: Tutor) -> None:
        self.turn = turn
        self.broadcast = Broadcast(turn.state.version)
        self.runner = Runner(log, turn, tutor, self.broadcast.emit)
        self.over = asyncio.Event()
        self.playing: asyncio.Task[None] | None = None

    def interrupt(self) -> None:
        if self.playing:
            self.playing.cancel()


class TurnHub:
    """Belongs to one event loop. It holds a turn's text only while that turn runs."""

    def __init__(self, log: AsyncTutorLog, tutor: Tutor) -> None:
        self.tutor = tutor
        self._log = log
        self._runs: dict[str, _Run] = {}
        # All that `close` waits for: turns being taken, played and released.
        self._tasks: set[asyncio.Task[object]] = set()
        self._closing = False

    async def start(
        self, chat: str, learner_input: InputLike, idempotency_key: str | None = None
    ) -> AsyncIterator[TurnEvent]:
        """Store the input and set the turn going. A refusal raises here, before any event.

        Repeated with its key, it starts nothing and follows what is left of the first turn.
        """
        if self._closing:
            raise Unavailable("this server is shutting down")
        taking = asyncio.create_task(self._take(chat, learner_input, idempotency_key))
        self._track(taking)
        # A caller who leaves now must not leave a lease behind that nobody plays.
        return await asyncio.shield(taking)

    async def stop(self, chat: str, idempotency_key: str | None = None) -> ChatState:
        """Stop the running turn. One in another process adds what it has said a moment later."""
        mine = _Stop(chat=chat, nonce=secrets.token_hex(8))
        if await self._log.first_answer(idempotency_key, _Stop(chat=chat), mine) != mine:
            return await self._log.state(chat)
        await self._end_here(chat)
        return await self._log.stop(chat)

    async def heed_dismissal(self, chat: str) -> None:
        """Before an input: a turn in this process whose problem was dismissed ends now."""
        run = self._runs.get(chat)
        state = run and await self._log.state(chat)
        if state and state.pending_dismissal is not None and self._runs.get(chat) is run:
            await self._end_here(chat)

    async def _end_here(self, chat: str) -> None:
        if run := self._runs.get(chat):
            run.runner.stop()
            with suppress(TimeoutError):
                await asyncio.wait_for(run.over.wait(), _SECONDS_TO_STOP)

    def follow(self, chat: str) -> AsyncIterator[TurnEvent] | None:
        """Rejoin a turn that runs in this process, from the start of the step under way."""
        run = self._runs.get(chat)
        return run and self._rejoin(run)

    async def watch(self, chat: str) -> AsyncGenerator[TurnEvent]:
        """Follow any turn by polling the state, so without deltas. With none, it ends at once."""
        state = await self._log.state(chat)
        yield TurnStarted(state=state)
        while state.turn_running:
            if self._closing:
                return
            await asyncio.sleep(_POLL_SECONDS)
            seen = state.version
            try:
                state = await self._log.state(chat)
            except (UnknownChat, StoreError) as error:
                yield _unreadable(error)
                return
            if state.version != seen:
                yield TurnStep(state=state)
        yield TurnEnded(state=state)

    async def close(self, grace: float = GRACE_SECONDS) -> None:
        """Let turns finish for `grace` seconds, then record the rest as interrupted."""
        self._closing = True
        with suppress(TimeoutError):
            async with asyncio.timeout(grace):
                while self._tasks:
                    await asyncio.wait(self._tasks)
        interrupted: set[_Run] = set()
        while self._tasks:
            # A turn that was still being taken turns up later.
            for run in {r for r in self._runs.values() if r.playing} - interrupted:
                run.interrupt()
                interrupted.add(run)
            await asyncio.wait(self._tasks, timeout=_POLL_SECONDS)

    def _track(self, task: asyncio.Task[object]) -> None:
        def done(task: asyncio.Task[object]) -> None:
            self._tasks.discard(task)
            if not task.cancelled():
                # Else asyncio logs a refusal whose caller has left.
                task.exception()

        self._tasks.add(task)
        task.add_done_callback(done)

    async def _take(
        self, chat: str, learner_input: InputLike, key: str | None
    ) -> AsyncIterator[TurnEvent]:
        await asyncio.to_thread(require_own_tools, self._log.sync, chat, self.tutor)
        seconds = self.tutor.limits.lease_seconds
        lease = await self._lease(chat, learner_input, key)
        earlier = self._runs.get(chat)
        if earlier and earlier.turn.id == lease.turn_id:
            return self._rejoin(earlier)
        if lease.repeated:
            return self.watch(chat)
        turn = AsyncTurn(self._log, Turn(self._log.sync, lease, seconds))
        if earlier and not earlier.turn.ended:
            # It was stopped or its lease ran out, so whatever it writes will be refused.
            earlier.runner.stop()
        run = self._runs[chat] = _Run(self._log, turn, self.tutor)
        self._track(asyncio.create_task(self._play(run)))
        return run.broadcast.listen(TurnStarted(state=turn.state))

    async def _lease(self, chat: str, learner_input: InputLike, key: str | None) -> TurnLease:
        await self.heed_dismissal(chat)
        take = partial(
            self._log.take_lease,
            chat,
            learner_input,
            seconds=self.tutor.limits.lease_seconds,
            hold=self.tutor.has_own_loop,
            brief=not self.tutor.is_deck,
            idempotency_key=key,
        )
        try:
            return await take()
        except TurnRunning:
            state = await self._log.state(chat)
            if state.turn_running and state.pending_dismissal is None:
                raise
        # After a dismissal, a built-in turn in any process is about to end.
        with suppress(TimeoutError):
            async with asyncio.timeout(_SECONDS_TO_STOP):
                async for _ in self.watch(chat):
                    pass
        return await take()

    async def _play(self, run: _Run) -> None:
        turn, emit = run.turn, run.broadcast.emit
        turn.sync.__enter__()
        try:
            run.playing = asyncio.create_task(run.runner.play())
            await run.playing
        except TutorFailed as failed:
            if failed.failure is Failure.ERASED:
                run.broadcast.abandon(TurnError(message=Failure.ERASED))
            emit(TurnError(message=str(failed)))
        except asyncio.CancelledError:
            emit(TurnError(message=Failure.INTERRUPTED))
        finally:
            await turn.release()
            try:
                emit(TurnEnded(state=await self._log.state(turn.chat)))
            except TutorLogError as error:
                run.broadcast.abandon(_unreadable(error))
            finally:
                run.broadcast.finish()
                run.over.set()
                if self._runs.get(turn.chat) is run:
                    del self._runs[turn.chat]

    def _rejoin(self, run: _Run) -> AsyncIterator[TurnEvent]:
        return self._caught_up(run.turn.chat, run.broadcast.listen(), run.broadcast.version)

    async def _caught_up(
        self, chat: str, events: AsyncIterator[TurnEvent], version: int
    ) -> AsyncGenerator[TurnEvent]:
        """`events` are those since `version`, but the state may already hold some of their text."""
        # Read afresh: the learner may have dismissed the problem, or erased the chat.
        state = await self._state_unless_erased(chat)
        replied_at = await self._newest_reply(state, version)
        yield TurnStarted(state=state)
        async for event in events:
            if isinstance(event, TurnStep):
                version = event.state.version
            if version >= replied_at or not isinstance(event, TurnDelta):
                yield event

    async def _newest_reply(self, state: ChatState, after: int) -> int:
        if state.version <= after:
            return 0
        since = await self._log.events(state.id, cursor=after)
        replies = (each.version for each in since if each.type == ModelReplied.__name__)
        return max((at for at in replies if at <= state.version), default=0)

    async def _state_unless_erased(self, chat: str) -> ChatState:
        """If it was erased, stop its turn and drop the text that is not yet sent."""
        try:
            return await self._log.state(chat)
        except UnknownChat:
            if run := self._runs.pop(chat, None):
                run.broadcast.abandon(TurnError(message=Failure.ERASED))
                run.interrupt()
            raise


def _unreadable(error: TutorLogError) -> TurnError:
    return TurnError(message=Failure.ERASED if isinstance(error, UnknownChat) else Failure.STORE)
