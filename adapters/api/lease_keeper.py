"""Keeps the leases of this process's turns alive."""

import os
import threading
import time
from collections import deque
from collections.abc import Generator
from contextlib import contextmanager
from typing import Protocol

from ...domain.errors import Refused, StoreError, TutorLogError
from ..telemetry import logger

_MOST_GIVEN_UP = 1000


class Renewable(Protocol):
    id: str
    chat: str

    def renew(self) -> None: ...


class LeaseKeeper:
    """Its thread runs only while there are turns."""

    def __init__(self) -> None:
        self._given_up: deque[str] = deque(maxlen=_MOST_GIVEN_UP)
        self.forget_turns()

    def forget_turns(self) -> None:
        self._changed = threading.Condition()
        # When each turn is next due, and the time between its renewals.
        self._turns: dict[Renewable, tuple[float, float]] = {}
        self._renewing: set[Renewable] = set()
        self._wakes_at: float | None = None

    def keep(self, turn: Renewable, interval: float) -> None:
        due = time.monotonic() + interval
        with self._changed:
            self._turns[turn] = (due, interval)
            if self._wakes_at is None:
                self._wakes_at = due
                threading.Thread(target=self._run, name="tutorlog-leases", daemon=True).start()
            elif due < self._wakes_at:
                self._changed.notify()

    def drop(self, turn: Renewable) -> None:
        with self._changed:
            self._turns.pop(turn, None)

    @contextmanager
    def giving_up_on_failure(self, turn_id: str) -> Generator[None]:
        """A failed write can leave a lease that nobody plays. A repeat need not wait for it."""
        try:
            yield
        except BaseException as error:
            if not isinstance(error, Refused):
                self._given_up.append(turn_id)
            raise

    def has_given_up(self, turn_id: str) -> bool:
        return turn_id in self._given_up.copy()

    def _run(self) -> None:
        while turn := self._next_due():
            if turn not in self._renewing:
                self._renewing.add(turn)
                # Each in a thread, so that a locked chat costs no other turn its lease.
                threading.Thread(target=self._renew, args=[turn], daemon=True).start()

    def _renew(self, turn: Renewable) -> None:
        try:
            turn.renew()
        except StoreError as error:
            logger().warning(
                "lease_not_renewed", chat_id=turn.chat, turn_id=turn.id, cause=str(error)
            )
        except TutorLogError:
            # It has ended or been lost; its own next write will say so.
            self.drop(turn)
        finally:
            self._renewing.discard(turn)

    def _next_due(self) -> Renewable | None:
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


KEEPER = LeaseKeeper()

if hasattr(os, "register_at_fork"):
    # A forked child has neither the thread nor its parent's turns.
    os.register_at_fork(after_in_child=KEEPER.forget_turns)
