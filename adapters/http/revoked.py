"""This server's copy of the revocations, so that no request has to query for them."""

import asyncio
import time

from ..clock import now_ms
from ..store.revocations import Revocations, token_subject
from .tokens import Holder

# Past the first age, a read begins. Past the second, requests wait for it.
_FRESH_SECONDS = 1.0
_USABLE_SECONDS = 3.0
_SECONDS_BETWEEN_PRUNINGS = 3600


class Revoked:
    def __init__(self, stored: Revocations) -> None:
        self._stored = stored
        # By subject, its newest revocation's number and expiry.
        self._ended: dict[str, tuple[int, int]] = {}
        self._newest = 0
        self._as_of = self._began_at = self._pruned_at = float("-inf")
        self._reading: asyncio.Task[None] | None = None

    async def includes(self, holder: Holder) -> bool:
        """Raises, rather than go by an old copy, if the database cannot be read."""
        if not holder.subjects:
            return False
        now = time.monotonic()
        if now - self._as_of > _FRESH_SECONDS:
            reading = self._reading
            # One that hangs must not hold up the reads after it.
            if reading is None or reading.done() or now - self._began_at > _USABLE_SECONDS:
                reading = self._reading = asyncio.create_task(self.refresh())
                self._began_at = now
                # Else asyncio logs a failure that nobody waited for.
                reading.add_done_callback(lambda task: task.cancelled() or task.exception())
            if now - self._as_of > _USABLE_SECONDS:
                await asyncio.shield(reading)
        ended = self._ended
        return any(s in ended and ended[s][0] > holder.since for s in holder.subjects)

    async def add(self, token_id: str, expires_at: int) -> None:
        await asyncio.to_thread(self._stored.add, token_subject(token_id), expires_at * 1000)
        await self.refresh()

    async def newest(self) -> int:
        return await asyncio.to_thread(self._stored.newest)

    async def refresh(self) -> None:
        began_at = time.monotonic()
        for number, subject, expires_at in await asyncio.to_thread(
            self._stored.after, self._newest
        ):
            if number > self._newest:
                self._newest, self._ended[subject] = number, (number, expires_at)
        self._as_of = max(self._as_of, began_at)
        if began_at - self._pruned_at > _SECONDS_BETWEEN_PRUNINGS:
            self._pruned_at, now = began_at, now_ms()
            self._ended = {s: ended for s, ended in self._ended.items() if ended[1] > now}
