"""The live path: a whole turn, and one step."""

from ..checks import expect_problem, expect_transcript
from ..contenders import AGENTS, CACHED, FLOOR, OURS, PEERS
from ..contenders.ours import Awaited, Leased, Sharing
from ..harness import race
from ..report import Line, versus
from ..workload import TURN_LENGTH, Author

_LEASED = "tutorlog, leased"
_AWAITED = "tutorlog, async"
_SHARING = "tutorlog, `request`"
_AS_THEY_COME = [name for name in PEERS if name != CACHED]
_SAMPLES_A_ROUND = 8


async def served_turn(bench):
    targets = bench.target({20: 1.5, 200: 2, 2000: 5}, {20: 2.5, 200: 3, 2000: 5})
    async with (
        bench.contenders() as entrants,
        bench.ours() as spare,
        Leased(_LEASED, spare.db) as leased,
        bench.ours() as another,
        Awaited(_AWAITED, another.db) as awaited,
        bench.ours() as third,
        Sharing(_SHARING, third.db) as sharing,
    ):
        for length, target in targets.items():
            everyone = {**entrants, _LEASED: leased, _AWAITED: awaited, _SHARING: sharing}
            times = await _race_turns(bench, everyone, length)
            yield versus(f"Served turn, {length:,} messages", times, _AS_THEY_COME, faster=target)
            shared = times[_SHARING], CACHED, times.get(CACHED)
            yield Line("… with `request`", *shared, faster=bench.target(1, 2))
            yield Line("… under a lease", times[_LEASED], "no lease", times[OURS])
            yield Line("… from async code", times[_AWAITED], AGENTS, times.get(AGENTS))


async def _race_turns(bench, entrants, length):
    # An aggregate that is replayed for each command makes long chats slow to sample.
    samples = _SAMPLES_A_ROUND if length < 1000 else _SAMPLES_A_ROUND // 2
    # A chat is replaced before it has grown by a tenth, or after one turn if that is more.
    turns_a_chat = min(samples, max(1, length // 10 // TURN_LENGTH))

    async def run(entrant, number, watch):
        author = Author(number)
        count = samples // turns_a_chat
        for chat in author.chats(f"turn-{length}-{number}", count, length - TURN_LENGTH):
            turns = [author.turn() for _ in range(1 + turns_a_chat)]
            await entrant.load(chat)
            # The first turn brings the chat to its length and into any cache.
            await entrant.serve(chat.id, turns[0])
            history = chat.messages + turns[0].messages
            for turn in turns[1:]:
                with watch():
                    first, second, problem = await entrant.serve(chat.id, turn)
                expect_transcript(entrant.name, first, history + turn.learner)
                expect_transcript(entrant.name, second, history + turn.learner + turn.step)
                history += turn.messages
                expect_problem(entrant.name, problem, history)
                # Freeing a long transcript would otherwise be timed as part of the next turn.
                del first, second

    return await race(entrants, run, bench.scale.rounds)


async def one_step(bench):
    long_chat = Author("long").chat("long", max(20, bench.scale.of(20_000)))
    long_history = list(long_chat.messages)

    async def steps(entrant, chat_id, turn, watch):
        await entrant.append(chat_id, turn.learner)
        # A conclusion and a pose cost differently, so a sample is the mean of the two.
        with watch(operations=2):
            await entrant.append(chat_id, turn.step)
            await entrant.append(chat_id, turn.reply)

    async def run(entrant, number, watch):
        author = Author(number)
        chats = author.chats(f"step-{number}", 2 * _SAMPLES_A_ROUND, 20)
        turns = [author.turn() for _ in chats]
        if entrant is on_long_chat:
            for turn in turns:
                await steps(entrant, long_chat.id, turn, watch)
                long_history.extend(turn.messages)
            return
        for chat in chats:
            await entrant.load(chat)
        for chat, turn in zip(chats, turns, strict=True):
            await steps(entrant, chat.id, turn, watch)
        for chat, turn in zip(chats, turns, strict=True):
            stored = await entrant.transcript(chat.id)
            expect_transcript(entrant.name, stored, chat.messages + turn.messages)

    async with bench.contenders() as entrants, bench.ours() as on_long_chat:
        await on_long_chat.load(long_chat)
        times = await race({**entrants, "long": on_long_chat}, run, bench.scale.rounds)
        expect_transcript(OURS, await on_long_chat.transcript(long_chat.id), long_history)
    when_long, work = times.pop("long"), "Record one step, 20 messages"
    yield versus(work, times, among=[FLOOR], within=bench.target(1.6, 2))
    work = f"Record one step, {len(long_chat.messages):,} messages"
    yield Line(work, when_long, "itself at 20", times[OURS], within=1.2)
