"""Many processes, each writing to chats of its own."""

import asyncio
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import AsyncExitStack
from functools import partial

from ..checks import expect_transcript
from ..contenders import CACHED, FLOOR, STOCK, contender
from ..harness import race
from ..report import rate, versus
from ..workload import Author

_WRITERS = 16
_LONGEST_WAIT = 60


async def many_writers(bench):
    if bench.store.name != "PostgreSQL":
        return
    chats_each = 4 + bench.scale.of(36)
    # Forked from a clean process, which has no threads or connections to inherit.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "eventsourcing.postgres"])

    async def run(entrant, number, watch):
        write = partial(_write, entrant.name, entrant.db, chats_each, opening, together)
        jobs = [pool.submit(write, f"{number}-{writer}") for writer in range(_WRITERS)]
        # In order of finishing, so that a failure shows before the time-outs that it causes.
        starts, ends, commits = zip(*(job.result() for job in as_completed(jobs)), strict=True)
        watch.samples.append((max(ends) - min(starts)) / sum(commits))

    with context.Manager() as manager, ProcessPoolExecutor(_WRITERS, context) as pool:
        opening, together = manager.Lock(), manager.Barrier(_WRITERS, timeout=_LONGEST_WAIT)
        async with bench.contenders(among=[FLOOR, STOCK, CACHED]) as entrants:
            times = await race(entrants, run, bench.scale.slow_rounds)
    yield versus(f"Commits by {_WRITERS} writer processes", times, faster=3, unit=rate)


def _write(name, db, count, opening, together, prefix):
    async def write():
        author = Author(prefix)
        work = [(chat, author.turn()) for chat in author.chats(prefix, count, 20)]
        async with AsyncExitStack() as stack:
            # Stock eventsourcing fails if two processes run its set-up at once.
            with opening:
                writer = await stack.enter_async_context(contender(name, db))
            for chat, _ in work:
                await writer.load(chat)
                await writer.transcript(chat.id)
            together.wait()
            started = time.monotonic()
            for chat, turn in work:
                for commit in turn.commits:
                    await writer.append(chat.id, commit)
            ended = time.monotonic()
            # Checking would take the processor from those who are still writing.
            together.wait()
            for chat, turn in work:
                stored = await writer.transcript(chat.id)
                expect_transcript(name, stored, chat.messages + turn.messages)
        return started, ended, 3 * len(work)

    return asyncio.run(write())
