"""Processes that fork while their log is in use. Each child sends commands through that log."""

import asyncio
import multiprocessing
import random
import signal
import threading
from dataclasses import replace
from itertools import count

from support.chats import text
from tutorlog import AsyncTutorLog

from .commands import CHATS, outcome_of
from .journal import ACKNOWLEDGED, note

_FORK = multiprocessing.get_context("fork")
_COMMANDS_A_CHILD = 10
_PATIENCE = 45


def forker(part):
    """Forks while other threads read and write, and closes its log while the child goes on."""
    for number in count():
        log, closing = part.open(), threading.Event()
        threads = [
            threading.Thread(target=_write, args=(part, log, f"{number}-{n}", closing))
            for n in range(2)
        ]
        threads.append(threading.Thread(target=_read, args=(log, closing)))
        for thread in threads:
            thread.start()
        closing.wait(part.random.uniform(0, 0.02))
        child = _Child(part, number, lambda command, log=log: outcome_of(log, command))
        closing.set()
        for thread in threads:
            thread.join()
        log.close()
        child.finish()


def async_forker(part):
    """The same through `AsyncTutorLog`, whose threads and queues the child inherits."""

    async def send(log, command):
        await log.send(command["chat"], text(command["key"]), idempotency_key=command["key"])
        return {"outcome": ACKNOWLEDGED}

    async def busy(log, command):
        note(part.folder / f"{part.name}.commands", command)
        await log.messages(command["chat"], limit=20)
        outcome = await send(log, command)
        note(part.folder / f"{part.name}.commands", {"key": command["key"], **outcome})

    async def one_round(number):
        async with AsyncTutorLog(part.db) as log:
            work = asyncio.gather(*[busy(log, _command(part, f"{number}-{n}")) for n in range(8)])
            await asyncio.sleep(part.random.uniform(0, 0.01))
            child = _Child(part, number, lambda command: asyncio.run(send(log, command)))
            await work
        return child

    for number in count():
        asyncio.run(one_round(number)).finish()


class _Child:
    """It sends one command, waits until its parent has closed the log, and sends the rest."""

    def __init__(self, part, number, send):
        self._part, self._has_sent, self._may_go_on = part, _FORK.Event(), _FORK.Event()
        own = replace(part, random=random.Random(part.random.random()))
        self._process = _FORK.Process(target=self._play, args=(own, number, send))
        self._process.start()
        assert self._has_sent.wait(_PATIENCE), "a forked child hangs"

    def finish(self):
        self._may_go_on.set()
        self._process.join()
        assert self._process.exitcode == 0, f"a forked child ended with {self._process.exitcode}"
        note(self._part.folder / "forks", {})

    def _play(self, part, number, send):
        signal.alarm(_PATIENCE)
        for index in range(_COMMANDS_A_CHILD):
            part.attempt(_command(part, f"{number}-child-{index}"), send)
            self._has_sent.set()
            self._may_go_on.wait()


def _command(part, name):
    return {"key": f"{part.name}-{name}", "chat": part.random.choice(CHATS), "kind": "text"}


def _write(part, log, name, closing):
    for number in count():
        part.attempt(_command(part, f"{name}-{number}"), lambda c: outcome_of(log, c))
        if closing.is_set():
            return


def _read(log, closing):
    while not closing.is_set():
        for chat in CHATS:
            log.messages(chat, limit=50)
            log.transcript(chat, "openai", max_messages=20)
