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
from ...domain.values import JsonObject
from ..api.answers import Step
from ..api.async_log import AsyncTurn, AsyncTutorLog
from ..api.cancellation import uninterrupted
from ..telemetry import logger
from .events import TurnDelta, TurnEvent, TurnStep
from .failures import Failure, TutorFailed
from .tutor import Cue, Tutor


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

    async def play(self) -> None:
        """Raises `TutorFailed` for every failure, and lets a cancellation through."""
        try:
            await self._take_steps()
        except asyncio.CancelledError:
            await self._record_failure(TutorFailed(Failure.INTERRUPTED))
            raise
        except Exception as error:
            failed = _as_failure(error)
            await self._record_failure(failed)
            # Without its cause, whose text a traceback would print.
            raise failed from None

    async def _take_steps(self) -> None:
        turn, limits = self._turn, self._tutor.limits
        may_stay_silent = False
        for number in range(limits.max_steps):
            if turn.ended:
                return
            cue = Cue(self._log, turn, number == 0, self._say, self._cost.update)
            async with asyncio.timeout(limits.step_timeout):
                reply = await self._tutor.reply(cue)
            if _is_silent(reply) and not may_stay_silent:
                raise TutorFailed(Failure.EMPTY)
            step = await uninterrupted(self._commit(reply))
            # Models often have nothing to add to their verdict.
            may_stay_silent = any(not result.is_error for result in step.results)
        if not turn.ended:
            raise TutorFailed(Failure.STEP_LIMIT)

    def _say(self, text: str) -> None:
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


def _is_silent(reply: JsonObject) -> bool:
    message = message_of({"role": "assistant", **reply})
    return not (message.text.strip() or message.calls)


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
