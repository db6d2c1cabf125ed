"""A cancelled turn leaves its chat free."""

import asyncio
import threading
from contextlib import suppress

import pytest

from support.chats import reply, text
from tutorlog import AsyncTutorLog, run_turn_async
from tutorlog.adapters.tutor.tutor import Tutor


class Stalls(Tutor):
    async def reply(self, cue):
        await cue.turn.record_step(reply({"type": "toolCall", "id": "r", "name": "read"}))
        raise ConnectionError


async def own_loop(log, chat):
    async with log.turn(chat, text("Go.")) as turn:
        await turn.record_step(reply({"type": "toolCall", "id": "r", "name": "read"}))


async def built_in(log, chat):
    await run_turn_async(log, chat, text("Go."), Stalls())


@pytest.mark.parametrize("play", [own_loop, built_in])
@pytest.mark.parametrize("held_write", [1, 2, 3])
@pytest.mark.parametrize("everything", [False, True])
def test_cancelling_again_and_again_during_any_write(
    sqlite_log, monkeypatch, play, held_write, everything
):
    """`everything` cancels inner tasks too, as `asyncio.run` does on its way out."""
    chat, database = sqlite_log.start_chat().id, sqlite_log._app.database
    write, writes = database.write, []
    reached, go_on = threading.Event(), threading.Event()

    def held(*arguments):
        writes.append(arguments)
        if len(writes) == held_write:
            reached.set()
            go_on.wait(30)
        write(*arguments)

    async def scenario():
        task = asyncio.create_task(play(AsyncTutorLog(sqlite_log), chat))
        assert await asyncio.to_thread(reached.wait, 30)
        for _ in range(3):
            for victim in asyncio.all_tasks() - {asyncio.current_task()} if everything else [task]:
                victim.cancel()
            await asyncio.sleep(0.002)
        go_on.set()
        with suppress(asyncio.CancelledError):
            await task
        return task.cancelled(), sqlite_log.state(chat)

    monkeypatch.setattr(database, "write", held)
    cancelled, state = asyncio.run(scenario())
    assert (cancelled, state.turn_running, state.needs_continuation) == (True, False, True)
