"""The built-in turn: ask the tutor, commit its step, and go on until the gate ends the turn."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from traceback import extract_tb

from ...domain import wording
from ...domain.errors import (
    InvalidInput,
    StoreError,
    TooLarge,
    TurnLost,
    TutorLogError,
    UnknownChat,
)
from ...domain.messages import message_of
from ...domain.stopping import STOPPED, stopped_reply
from ...domain.values import JsonObject
from ..api.answers import Step
from ..api.async_log import AsyncTurn, AsyncTutorLog
from ..api.cancellation import uninterrupted
from ..telemetry import logger
from .events import TurnDelta, TurnEvent, TurnStep
from .failures import Failure, TutorFailed
from .repeats import Repeats
from .silence import follows_a_verdict, is_silent
from .tutor import Cue, Tutor

# Any process can stop the turn, dismiss its problem or erase its chat.
_WATCH_SECONDS = 0.5
_RECENT = 20


class Runner:
    """Plays one turn. If it fails or is cancelled, the log says so and the reply stays owed."""

    def __init__(
        self, log: AsyncTutorLog, turn: AsyncTurn, tutor: Tutor, emit: Callable[[TurnEvent], object]
    ) -> None:
        self._log = log
        self._turn = turn
        self._tutor = tutor
        self._emit = emit
        # The text and the cost of the step under way.
        self._said: list[str] = []
        self._cost: JsonObject = {}
        self._repeats = Repeats()
        self._stopped = asyncio.Event()

    def stop(self) -> None:
        """End the turn well, with what has been said so far and no reply owed."""
        self._stopped.set()

    async def play(self) -> None:
        """Raises `TutorFailed` for every failure, and lets a cancellation through."""
        try:
            await (self._follow() if self._tutor.has_own_loop else self._take_steps())
        except asyncio.CancelledError:
            await self._record_failure(TutorFailed(Failure.INTERRUPTED))
            raise
        except Exception as error:
            if isinstance(error, TurnLost):
                await uninterrupted(self._salvage())
                if await self._was_stopped_elsewhere():
                    self._emit(TurnStep(state=self._turn.state))
                    return
            failed = _as_failure(error)
            await self._record_failure(failed)
            # Without its cause, whose text a traceback would print.
            raise failed from None

    async def _take_steps(self) -> None:
        turn, limits = self._turn, self._tutor.limits
        for number in range(limits.max_steps):
            if turn.ended:
                return
            reply = await self._reply(
                Cue(self._log, turn, number == 0, self._say, self._cost.update), limits.step_timeout
            )
            if reply is None:
                await uninterrupted(self._commit(self._cost | stopped_reply("".join(self._said))))
                return
            is_empty = is_silent(message_of({"role": "assistant", **reply}))
            if is_empty and not await asyncio.to_thread(
                follows_a_verdict, self._log.sync, turn.chat
            ):
                raise TutorFailed(Failure.EMPTY)
            reply, held_back = self._repeats.ended(reply)
            self._show(held_back)
            step = await uninterrupted(self._commit(reply))
            if self._repeats.is_hopeless(reply, step) and not turn.ended:
                raise TutorFailed(Failure.STEP_LIMIT, "a repeated call")
        if not turn.ended:
            raise TutorFailed(Failure.STEP_LIMIT)

    async def _follow(self) -> None:
        turn = self._turn

        def stepped() -> None:
            self._said.clear()
            self._emit(TurnStep(state=turn.state))

        cue = Cue(self._log, turn, True, self._show, self._cost.update, stepped)
        if await self._reply(cue, None) is None and not turn.ended:
            await uninterrupted(self._commit(stopped_reply("".join(self._said))))

    async def _reply(self, cue: Cue, seconds: float | None) -> JsonObject | None:
        """None if the learner has no more use for it."""
        if self._stopped.is_set():
            return None
        cut = asyncio.timeout(seconds)
        watching = asyncio.create_task(self._watch(cut))
        try:
            async with cut:
                return await self._tutor.reply(cue)
        except TimeoutError:
            if not watching.done():
                raise
            return watching.result()
        finally:
            if not watching.cancel():
                watching.exception()

    async def _watch(self, cut: asyncio.Timeout) -> None:
        """Cuts the step short when it returns, and when it raises."""
        try:
            while not self._stopped.is_set():
                try:
                    await asyncio.wait_for(self._stopped.wait(), _WATCH_SECONDS)
                except TimeoutError:
                    with suppress(StoreError):
                        await self._look()
        finally:
            # The step may be over, or out of time, already.
            with suppress(RuntimeError):
                cut.reschedule(0)

    async def _look(self) -> None:
        turn = self._turn
        state = await self._log.state(turn.chat)
        if state.pending_dismissal is not None:
            # A step that is all but done is still recorded whole.
            asyncio.get_running_loop().call_later(_WATCH_SECONDS, self.stop)
        elif state.version != turn.state.version or not state.turn_running:
            # This is refused if the turn no longer holds the chat.
            seconds = self._tutor.limits.lease_seconds
            await self._log.renew_lease(turn.chat, turn.id, seconds=seconds)

    async def _salvage(self) -> None:
        with suppress(TutorLogError):
            await self._turn.salvage(self._cost, "".join(self._said))

    async def _was_stopped_elsewhere(self) -> bool:
        turn = self._turn
        with suppress(TutorLogError):
            since = await self._log.events(turn.chat, cursor=turn.state.version, limit=_RECENT)
            state = await self._log.state(turn.chat)
            if state.pending_dismissal is not None or any(STOPPED in e.data for e in since):
                turn.sync.state = state
                return True
        return False

    def _say(self, text: str) -> None:
        self._show(self._repeats.news_in(text))

    def _show(self, text: str) -> None:
        if text:
            self._said.append(text)
            self._emit(TurnDelta(text=text))

    async def _commit(self, reply: JsonObject) -> Step:
        turn = self._turn
        step = await turn.record_step(reply)
        self._said.clear()
        self._cost.clear()
        for call in (call for call in step.open_calls if not call.awaiting):
            await turn.record_result(
                call.call_id, wording.NO_SUCH_TOOL, is_error=True, position=call.position
            )
        self._emit(TurnStep(state=turn.state))
        return step

    async def _record_failure(self, failed: TutorFailed) -> None:
        turn, kind, said = self._turn, failed.failure.name.lower(), "".join(self._said)
        logger().warning(
            "turn_failed", chat_id=turn.chat, turn_id=turn.id, failure=kind, detail=failed.detail
        )
        if turn.ended:
            return
        # "aborted" would mean that the learner wants no reply.
        message = {
            **self._cost,
            "content": said,
            "stopReason": "error",
            "errorMessage": str(failed),
            "failure": {"kind": kind, "detail": failed.detail},
        }
        # The lease or the database may be what failed.
        with suppress(TutorLogError):
            await uninterrupted(turn.record_step(message))


def _as_failure(error: Exception) -> TutorFailed:
    name = type(error).__name__
    match error:
        case TutorFailed():
            return error
        case TimeoutError():
            return TutorFailed(Failure.TIMEOUT)
        case UnknownChat():
            return TutorFailed(Failure.ERASED)
        case TurnLost():
            return TutorFailed(Failure.LOST)
        case TooLarge():
            return TutorFailed(Failure.TOO_LONG)
        case StoreError() | InvalidInput():
            return TutorFailed(Failure.STORE, name)
        case _:
            place = extract_tb(error.__traceback__)[-1]
            return TutorFailed(Failure.INTERNAL, f"{name} in {place.name}, line {place.lineno}")
