"""A locked chat holds up only its own writes."""

import asyncio
import time
from contextlib import contextmanager

import psycopg
import pytest

from support.chats import reply, text
from tutorlog import AsyncTutorLog, TutorLog, Unavailable


@contextmanager
def locked(db, chat):
    with TutorLog(db) as other, other._app.database.holding(chat):
        yield


def test_waiting_writes_leave_threads_and_connections_for_others(db, log):
    busy, other = log.start_chat().id, log.start_chat().id

    async def scenario(log):
        with locked(db, busy):
            writes = [asyncio.create_task(log.send(busy, text(f"{n}"))) for n in range(50)]
            await asyncio.sleep(0.1)
            async with asyncio.timeout(10):
                assert (await log.state(other)).id == other
                # SQLite has one lock for all chats.
                if db.startswith("postgres"):
                    await log.send(other, text("Me too."))
            assert not any(write.done() for write in writes)
        await asyncio.gather(*writes)

    asyncio.run(scenario(AsyncTutorLog(log)))
    assert [message.text for message in log.messages(busy)] == [f"{n}" for n in range(50)]


def test_a_write_waits_in_line_no_longer_than_the_timeout_and_then_never_happens(postgres_db):
    async def scenario():
        async with AsyncTutorLog(postgres_db, timeout=0.2) as log:
            chat = (await log.start_chat()).id
            with locked(postgres_db, chat):
                first = asyncio.create_task(log.send(chat, text("First.")))
                await asyncio.sleep(0.05)
                with pytest.raises(Unavailable, match="locked by other writers"):
                    await log.send(chat, text("Second."))
            await first
            await log.send(chat, text("Third."))
            return [message.text for message in await log.messages(chat)]

    assert asyncio.run(scenario()) == ["First.", "Third."]


def test_a_locked_chat_costs_no_other_turn_its_lease(postgres_db):
    with TutorLog(postgres_db) as log:
        busy, other = log.start_chat().id, log.start_chat().id
        with (
            log.turn(busy, text("Go."), seconds=1.2),
            log.turn(other, text("Go."), seconds=1.2) as turn,
            psycopg.connect(postgres_db) as connection,
        ):
            connection.execute("SELECT FROM tutorlog_chats WHERE chat_id = %s FOR UPDATE", [busy])
            time.sleep(1.5)
            assert turn.record_step(reply(text("Still here."))).ends_turn
