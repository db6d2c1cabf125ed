"""Work on whole chats and whole logs."""

from functools import partial

from msgspec import json

from tutorlog import TutorLog

from ..checks import expect, expect_transcript
from ..contenders import FLOOR, OURS, STOCK
from ..harness import race, time_calls
from ..report import Line, size, versus
from ..workload import Author

_CHAT_LENGTH = 100
_SLICES = 10


def _chats_making(bench, events):
    """Counted in tutorlog's events. A rival has one for each message, which is fewer."""
    author = Author("bulk")
    with bench.store.database() as db, TutorLog(db) as log:
        each = log.import_record(author.chat("sample", _CHAT_LENGTH).record).version
    return author.chats("c", -(-bench.scale.of(events) // each), _CHAT_LENGTH)


def _events_in(ours, chats):
    return sum(ours.log.state(chat.id).version for chat in chats)


async def import_(bench):
    chats = _chats_making(bench, 200_000)
    slices = min(_SLICES, len(chats))

    async def run(entrant, number, watch):
        part = chats[number::slices]
        with watch(operations=len(part) / len(chats)):
            for chat in part:
                await entrant.load(chat)
        expect_transcript(entrant.name, await entrant.transcript(part[-1].id), part[-1].messages)

    async with bench.contenders(among=[FLOOR, STOCK]) as entrants:
        times = await race(entrants, run, slices)
        events = _events_in(entrants[OURS], chats)
    yield versus(f"Import {events:,} events, a commit a chat", times, faster=bench.target(2, 3))


async def heal(bench):
    chats = _chats_making(bench, 200_000)

    async def run(entrant, _, watch):
        if entrant.name == OURS:
            with watch():
                report = entrant.log.heal()
            expect(OURS, "heal report", (report.checked, report.chats), (len(chats), []))
        else:
            with watch():
                lengths = [len(await entrant.transcript(chat.id)) for chat in chats]
            expect(entrant.name, "chat lengths", lengths, [_CHAT_LENGTH] * len(chats))

    async with bench.contenders(among=[FLOOR, STOCK]) as entrants:
        for entrant in entrants.values():
            for chat in chats:
                await entrant.load(chat)
            bench.store.settle(entrant.db)
        times = await race(entrants, run, bench.scale.slow_rounds)
        events = _events_in(entrants[OURS], chats)
    yield versus(f"`heal` over {events:,} events", times, faster=3)


async def disk(bench):
    """Growth is linear if chats ten times as long keep the ratio. Empty tables do not count."""
    count = bench.scale.of(30)
    for length in (200, 2000):
        chats = Author("disk").chats("c", count, length)
        async with bench.ours() as ours:
            empty = bench.store.bytes_on_disk(ours.db)
            for chat in chats:
                await ours.load(chat)
            used = bench.store.bytes_on_disk(ours.db) - empty
        given = sum(len(json.encode(chat.record["messages"])) for chat in chats)
        work = f"Bytes on disk, {count} chats of {length:,} messages"
        yield Line(work, used, "the messages' JSON", given, within=1.5, unit=size)


async def export(bench):
    chats = [Author("export").chat(f"{length:,}", length) for length in (20, 2000)]
    async with bench.ours() as ours:
        for chat in chats:
            await ours.load(chat)
            expect(OURS, "record", ours.log.export(chat.id), chat.record)
        calls = {chat.id: partial(ours.log.export, chat.id) for chat in chats}
        times = await time_calls(calls, 3 * bench.scale.rounds)
    for length, seconds in times.items():
        yield Line(f"Export {length} messages", seconds)


async def feed(bench):
    chats = _chats_making(bench, 30_000)
    async with bench.ours() as ours:
        for chat in chats:
            await ours.load(chat)
        bench.store.settle(ours.db)
        events = _events_in(ours, chats)

        def read_all():
            read = after = 0
            while (page := ours.log.feed(after, limit=1000)).items:
                read, after = read + len(page.items), page.next
            expect(OURS, "number of events", read, events)

        # The first reader also gives the events their positions.
        times = await time_calls({f"Feed, first read of {events:,} events": read_all}, 1)
        times |= await time_calls({"… read again": read_all}, bench.scale.slow_rounds)
        poll = partial(ours.log.feed, ours.log.feed_head())
        times |= await time_calls({"… a poll that finds nothing": poll}, 20 * bench.scale.rounds)
    for work, seconds in times.items():
        yield Line(work, seconds)
