"""A process whose async turns are cancelled at random moments, and then repeated."""

import asyncio
import time
from itertools import count

from support.chats import reply, text
from tutorlog import AsyncTutorLog

from .commands import TURN_SECONDS
from .journal import ACKNOWLEDGED, note


def canceller(part):
    asyncio.run(_cancel_for_ever(part, AsyncTutorLog(part.open())))


async def _cancel_for_ever(part, log):
    journal, usual_seconds = part.folder / f"{part.name}.commands", 0.01
    # Its own, so that any lease in it is one that a cancellation left.
    chat = (await log.start_chat()).id

    async def play(key):
        async with log.turn(chat, text(key), idempotency_key=key, seconds=TURN_SECONDS) as turn:
            while not turn.ended:
                await turn.record_step(reply(text(f"{key}-reply")))

    for number in count():
        key = f"{part.name}-{number}"
        note(journal, {"key": key, "chat": chat, "kind": "turn"})
        task, start = asyncio.create_task(play(key)), time.monotonic()
        while not (await asyncio.wait([task], timeout=part.random.uniform(0, usual_seconds)))[0]:
            task.cancel()
        if task.cancelled():
            state = await log.state(chat)
            assert not state.turn_running, f"{key} was cancelled, and its lease is still held"
            note(part.folder / "cancellations", {"cut off": state.needs_continuation})
        else:
            task.result()
        usual_seconds = time.monotonic() - start + 0.002
        await play(key)
        note(journal, {"key": key, "outcome": ACKNOWLEDGED})
