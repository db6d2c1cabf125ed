"""A turn through each framework's real client, at a provider that answers at once."""

import gc
import json
from contextlib import AsyncExitStack
from statistics import median

from ..checks import expect
from ..harness import Stopwatch
from ..provider import provider
from ..report import Line
from ..workload import TURN_LENGTH, Author

_WAYS = ["on_tutorlog", "on_its_store", "on_none"]
# By length: the most that our time above the bare framework may be, as a share of its store's.
_TARGETS = {20: 1, 200: None, 2000: 0.5}


async def framework_turns(bench):
    from ..contenders.frameworks import FRAMEWORKS

    for kind in FRAMEWORKS:
        async with AsyncExitStack() as stack:
            server, framework = stack.enter_context(provider()), kind()
            log = (await stack.enter_async_context(bench.ours())).log
            db = stack.enter_context(bench.store.database())
            await framework.open(server.url, log, db, stack)
            for length, target in _TARGETS.items():
                ours, theirs, bare = await _race(framework, log, server, length, bench.scale)
                work = f"A turn through {kind.name}, {length:,} messages"
                yield Line(work, median(ours), "no store", median(bare))
                yield _above(ours, theirs, bare, target)


def _above(ours, theirs, bare, target):
    our_share, their_share = (
        median(a - b for a, b in zip(times, bare, strict=True)) for times in (ours, theirs)
    )
    # A difference of two noisy times can come out below nothing.
    if min(our_share, their_share) <= 0:
        return Line("… above no store: lost in the noise, so not judged", abs(our_share))
    return Line("… above no store", our_share, "its own store", their_share, within=target)


async def _race(framework, log, server, length, scale):
    """Each way's samples. They take turns, so the samples at one index are comparable."""
    watches = {way: Stopwatch() for way in _WAYS}
    author = Author(length)
    for number in range(scale.slow_rounds if length > 1000 else scale.rounds * 2):
        chat = author.chat(f"chat-{length}-{number}", length - TURN_LENGTH)
        log.import_record(chat.record)
        await framework.load(chat.id, log.transcript(chat.id, framework.format))
        # The first turn brings the chat to its length and into any cache.
        for count in range(4 if length > 1000 else 2):
            turn, first = author.turn(), (number + count) % len(_WAYS)
            gc.collect()
            gc.freeze()
            for way in _WAYS[first:] + _WAYS[:first]:
                server.script += [turn.step[0], turn.reply[0]]
                with (watches[way] if count else Stopwatch())():
                    await getattr(framework, way)(chat.id, turn.learner[0]["content"])
                sent = len(json.loads(server.request)["messages"])
                expect(way, "messages sent", sent, length + count * TURN_LENGTH - 2)
            gc.unfreeze()
    return [watches[way].samples for way in _WAYS]
