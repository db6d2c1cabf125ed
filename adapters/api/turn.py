"""A caller's own model loop, under a lease that is kept alive for it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Self

from ...domain.errors import TutorLogError
from ...domain.values import JsonObject
from ...projections.summary import ChatState
from ...projections.transcript.neutral import Transcript
from ..formats.registry import FormatName, ProviderName, ReplyFormatName
from ..spans import begin_turn, end_turn
from .answers import Step, TurnLease
from .lease_keeper import KEEPER

if TYPE_CHECKING:
    from .log import TutorLog

# A lease outlives two renewals that fail.
_RENEWALS_PER_LEASE = 3


class Turn:
    """Use it as a context manager: inside, the lease is renewed; on the way out, released."""

    def __init__(
        self, log: "TutorLog", lease: TurnLease, seconds: float, *, is_over: bool = False
    ) -> None:
        self._log = log
        # A later turn may be running, so the state alone cannot tell.
        self._is_over = is_over
        self._seconds = seconds
        # Those of the newest transcript.
        self._limits: dict[str, int | None] = {}
        self._was_last_step = False
        self.id = lease.turn_id
        self.chat = lease.state.id
        self.repeated = lease.repeated
        # As of this turn's last write.
        self.state = lease.state

    @property
    def ended(self) -> bool:
        """The model need not be asked again."""
        if not self._holds:
            return True
        state = self.state
        waits = {call.awaiting for call in state.open_calls}
        is_owed = state.needs_continuation and not self._was_last_step
        return None not in waits and ("approval" in waits or not is_owed)

    @property
    def _holds(self) -> bool:
        return self.state.turn_running and not self._is_over

    def __enter__(self) -> Self:
        if self._holds:
            KEEPER.keep(self, self._seconds / _RENEWALS_PER_LEASE)
            begin_turn(self.id)
        return self

    def __exit__(self, *exception: object) -> None:
        KEEPER.drop(self)
        end_turn(self.id, self.state, exception[0] if exception else None)
        if self._holds:
            # The lease expires by itself, and this must not hide the error that ended the turn.
            with suppress(TutorLogError), KEEPER.giving_up_on_failure(self.id):
                self.state = self._log.release_lease(self.chat, self.id)
                self._is_over = True

    def transcript(
        self,
        format: FormatName,  # noqa: A002
        *,
        max_messages: int | None = None,
        max_tokens: int | None = None,
    ) -> JsonObject:
        self._limits = {"max_messages": max_messages, "max_tokens": max_tokens}
        return self._log.transcript(self.chat, format, **self._limits)

    def request(
        self,
        format: ProviderName,  # noqa: A002
        *,
        system: str = "",
        max_messages: int | None = None,
        max_tokens: int | None = None,
    ) -> JsonObject:
        self._limits = {"max_messages": max_messages, "max_tokens": max_tokens}
        return self._log.request(self.chat, format, system=system, **self._limits)

    def neutral_transcript(
        self, *, max_messages: int | None = None, max_tokens: int | None = None
    ) -> Transcript:
        self._limits = {"max_messages": max_messages, "max_tokens": max_tokens}
        return self._log.neutral_transcript(self.chat, **self._limits)

    def recover(self, error: BaseException | str, **limits: int | None) -> bool:
        """If the history caused a provider's error, do without that cause: true means ask again."""
        if self._log.recover(self.chat, error, turn_id=self.id, **self._limits | limits):
            self.state = self._log.state(self.chat)
            return True
        return False

    def record_step(
        self,
        message: Any,
        *,
        format: ReplyFormatName = "record",  # noqa: A002
        idempotency_key: str | None = None,
    ) -> Step:
        step = self._log.record_step(
            self.chat, message, format=format, turn_id=self.id, idempotency_key=idempotency_key
        )
        # A failed reply is still owed, yet it ends the turn.
        self.state, self._was_last_step = step.state, step.ends_turn and not step.open_calls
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
        answers_a_question = not self._holds and position is not None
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

    def await_approval(self, call_id: str, *, position: int | None = None) -> ChatState:
        self.state = self._log.await_approval(
            self.chat, call_id, position=position, turn_id=self.id
        )
        return self.state

    def retract_step(self) -> ChatState:
        """After a turn's last step, this needs `hold=True`."""
        self.state, self._was_last_step = self._log.retract_step(self.chat, turn_id=self.id), False
        return self.state

    def retract_input(self) -> ChatState:
        self.state = self._log.retract_input(self.chat, turn_id=self.id)
        return self.state

    def compact(
        self, summary: str, first_kept_message_id: str, *, spent: Mapping[str, Any] | None = None
    ) -> ChatState:
        self.state = self._log.compact(
            self.chat, summary, first_kept_message_id, spent=spent, turn_id=self.id
        )
        return self.state

    def salvage(self, cost: JsonObject, said: str = "") -> None:
        """For a step that was not recorded: its cost and, straight after a stop, its words."""
        self._log.salvage(self.chat, self.id, cost, said)

    def renew(self) -> None:
        self._log.renew_lease(self.chat, self.id, seconds=self._seconds)
