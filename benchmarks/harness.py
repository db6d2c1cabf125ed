"""What every row is given: a store, a scale, the contenders and a way to race them."""

import gc
import time
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from .contenders import OURS, contender
from .stores import Postgres, SQLite


@dataclass(frozen=True)
class Scale:
    rounds: int
    # Divides the numbers of chats and events. Only the longest chat gets shorter.
    shrink: int

    def of(self, count):
        return max(1, count // self.shrink)

    @property
    def slow_rounds(self):
        """For work that takes seconds."""
        return min(3, (self.rounds + 1) // 2)


FULL = Scale(rounds=7, shrink=1)
QUICK = Scale(rounds=3, shrink=10)


@dataclass
class Bench:
    store: SQLite | Postgres
    scale: Scale
    rivals: list[str]
    folder: Path

    def target(self, on_sqlite, on_postgres):
        return on_sqlite if isinstance(self.store, SQLite) else on_postgres

    @asynccontextmanager
    async def contenders(self, among=None):
        """Ours and the chosen rivals, by name, each on an empty database of its own."""
        names = [OURS, *(name for name in self.rivals if among is None or name in among)]
        async with AsyncExitStack() as stack:
            opened = {}
            for name in names:
                db = stack.enter_context(self.store.database())
                opened[name] = await stack.enter_async_context(contender(name, db))
            yield opened

    @asynccontextmanager
    async def ours(self):
        async with self.contenders(among=()) as opened:
            yield opened[OURS]


class Stopwatch:
    def __init__(self, clock=time.perf_counter):
        self.samples = []
        self._clock = clock

    @contextmanager
    def __call__(self, operations=1):
        started = self._clock()
        yield
        self.samples.append((self._clock() - started) / operations)


async def race(entrants, run, rounds, clock=time.perf_counter, summary=median):
    """Median seconds by name. In each round, each entrant gets `run(entrant, round, stopwatch)`.

    The order rotates, so that noise and a neighbour's leftovers fall on all alike.
    """
    # Nobody should pay for the collector's walks over the workload.
    gc.collect()
    gc.freeze()
    names = list(entrants)
    watches = {name: Stopwatch(clock) for name in names}
    for number in range(rounds):
        first = number % len(names)
        for name in names[first:] + names[:first]:
            await run(entrants[name], number, watches[name])
    gc.unfreeze()
    return {name: summary(watch.samples) for name, watch in watches.items()}


async def time_calls(calls, rounds, clock=time.perf_counter, summary=median):
    """Median seconds for each of these plain functions."""

    async def run(call, _, watch):
        with watch():
            call()

    return await race(calls, run, rounds, clock, summary)
