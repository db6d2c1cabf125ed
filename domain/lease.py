"""A turn's hold on a chat. It depends on the clock, so it is no part of the log."""

from msgspec import Struct

from .errors import TurnLost, TurnRunning

# It starts the id of a turn that keeps its lease after its last step.
HELD = "held-"


class Lease(Struct, frozen=True, gc=False):
    turn_id: str | None = None
    expires_at: int = 0

    @property
    def lasts_until_released(self) -> bool:
        return self.turn_id is not None and self.turn_id.startswith(HELD)

    def is_held(self, now: int) -> bool:
        return self.turn_id is not None and now < self.expires_at

    def admit(self, turn_id: str | None, chat_id: str, now: int) -> None:
        """Let through the holder's writes or, while nobody holds the chat, bare ones."""
        holder = self.turn_id if self.is_held(now) else None
        if turn_id == holder:
            return
        if turn_id is None:
            raise TurnRunning(f"a turn is running in chat {chat_id!r}")
        raise TurnLost(f"this turn in chat {chat_id!r} has ended or its lease has expired")


FREE = Lease()
