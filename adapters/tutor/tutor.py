"""What the turn runner needs from a tutor."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ...domain.errors import ForeignTools
from ...domain.inputs import Pick
from ...domain.values import JsonObject
from ..api.async_log import AsyncTurn, AsyncTutorLog
from ..api.leases import DEFAULT_LEASE_SECONDS
from ..api.log import TutorLog


def require_own_tools(log: TutorLog, chat: str, tutor: "Tutor") -> None:
    """Roles never change, so this can come before the lease."""
    if not tutor.has_own_loop and log.tool_roles(chat).problems:
        raise ForeignTools(
            f"chat {chat!r} has a host's own problem tools, which the built-in tutors cannot run"
        )


@dataclass(frozen=True, slots=True)
class TurnLimits:
    max_steps: int = 8
    step_timeout: float = 180.0
    lease_seconds: float = DEFAULT_LEASE_SECONDS


@dataclass(frozen=True, slots=True)
class Cue:
    """A call for one step. What is passed to `say` reaches the learner at once."""

    log: AsyncTutorLog
    turn: AsyncTurn
    is_first_step: bool
    say: Callable[[str], None]
    # Takes the step's `provider`, `model` and `usage`, which are recorded even if it fails.
    spend: Callable[[JsonObject], None]
    # For a tutor with its own loop, after it has written to the turn.
    stepped: Callable[[], None] = lambda: None


class Tutor(ABC):
    """Keeps nothing about a chat, so one tutor serves any number of turns at once."""

    label: str
    is_deck: bool = False
    # Its `reply` plays the whole turn, tools included, and records every step by itself.
    has_own_loop: bool = False
    picks: Sequence[Pick] = ()
    limits: TurnLimits = TurnLimits()

    @abstractmethod
    async def reply(self, cue: Cue) -> JsonObject:
        """One assistant message in the record format, or raise `TutorFailed`."""
