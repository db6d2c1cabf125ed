"""A caller's own model loop, under a lease that is kept alive for it."""

import os
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Self

from ...domain.errors import StoreError, TutorLogError
from ...domain.values import JsonObject
from ...projections.summary import ChatState
from ...projections.transcript.neutral import Transcript
from ..formats.recognition import Format
from ..telemetry import logger
from .answers import Step, TurnLease
from .commands import Commands
from .transcripts import TranscriptFormat

# A lease outlives two renewals that fail.
_RENEWALS_PER_LEASE = 3


class Turn:
    """Use it as a context manager: inside, the lease is renewed; on the way out, released."""

    def __init__(
        self, log: Commands, keeper: "LeaseKeeper", lease: TurnLease, seconds: float
    ) -> None:
        self._log = log
        self._keeper = keeper
        self._seconds = seconds
        self.id = lease.turn_id
        self.chat = lease.state.id
        self.repeated = lease.repeated
        # As of this turn's last write.
        self.state = lease.state

    @property
    def ended(self) -> bool:
        """The model is not to be asked again, and the chat is free."""
        return not self.state.turn_running

    def __enter__(self) -> Self:
        self._keeper.keep(self, self._seconds / _RENEWALS_PER_LEASE)
        return self

    def __exit__(self, *exception: object) -> None:
        self._keeper.drop(self)
        if not self.ended:
            # The lease expires by itself, and this must not hide the error that ended the turn.
            with suppress(TutorLogError):
                self.state = self._log.release_lease(self.chat, self.id)

    def transcript(
        self,
        format: TranscriptFormat,  # noqa: A002
        *,
        max_messages: int | None = None,
    ) -> JsonObject:
        return self._log.transcript(self.chat, format, max_messages=max_messages)

    def neutral_transcript(self, *, max_messages: int | None = None) -> Transcript:
        return self._log.neutral_transcript(self.chat, max_messages=max_messages)

    def record_step(
        self,
        message: Any,
        *,
        format: Format = "record",  # noqa: A002
        idempotency_key: str | None = None,
    ) -> Step:
        step = self._log.record_step(
            self.chat, message, format=format, turn_id=self.id, idempotency_key=idempotency_key
        )
        self.state = step.state
        return step

    def record_result(
        self,
        call_id: str,
        text: str | Sequence[Mapping[str, Any]],
        *,
        is_error: bool = False,
        details: Any = None,
        position: int | None = None,
        idempotency_key: str | None = None,
    ) -> ChatState:
        if position is None:
            waiting = (c.position for c in self.state.open_calls if c.call_id == call_id)
            position = next(waiting, None)
        # A question ends the turn, yet its answer can still come through here.
        answers_a_question = self.ended and position is not None
        state = self._log.record_result(
            self.chat,
            call_id,
            text,
            is_error=is_error,
            details=details,
            position=position,
            turn_id=None if answers_a_question else self.id,
            idempotency_key=idempotency_key,
        )
        self.state = state
        return state

    def compact(self, summary: str, first_kept_message_id: str) -> ChatState:
        self.state = self._log.compact(self.chat, summary, first_kept_message_id, turn_id=self.id)
        return self.state

    def renew(self) -> None:
        self._log.renew_lease(self.chat, self.id, seconds=self._seconds)


class LeaseKeeper:
    """One thread renews all of a log's turns. It runs only while there are some."""

    def __init__(self) -> None:
        self._reset()

    def _reset(self) -> None:
        self._pid = os.getpid()
        self._changed = threading.Condition()
        # When each turn is next due, and the time between its renewals.
        self._turns: dict[Turn, tuple[float, float]] = {}
        self._wakes_at: float | None = None

    def keep(self, turn: Turn, interval: float) -> None:
        if self._pid != os.getpid():
            # A forked child has neither the thread nor the parent's turns.
            self._reset()
        due = time.monotonic() + interval
        with self._changed:
            self._turns[turn] = (due, interval)
            if self._wakes_at is None:
                self._wakes_at = due
                threading.Thread(target=self._run, name="tutorlog-leases", daemon=True).start()
            elif due < self._wakes_at:
                self._changed.notify()

    def drop(self, turn: Turn) -> None:
        with self._changed:
            self._turns.pop(turn, None)

    def _run(self) -> None:
        while turn := self._next_due():
            try:
                turn.renew()
            except StoreError as error:
                logger().warning(
                    "lease_not_renewed", chat_id=turn.chat, turn_id=turn.id, cause=str(error)
                )
            except TutorLogError:
                # It has ended or been lost; its own next write will say so.
                self.drop(turn)

    def _next_due(self) -> Turn | None:
        with self._changed:
            while self._turns:
                turn, (due, interval) = min(self._turns.items(), key=lambda item: item[1])
                now = time.monotonic()
                if due <= now:
                    self._turns[turn] = (now + interval, interval)
                    return turn
                self._wakes_at = due
                self._changed.wait(due - now)
            self._wakes_at = None
            return None
