"""Reads: the active problem, the list of chats and the transcript."""

from functools import partial

from tests.support.databases import sql

from ..checks import expect, expect_problem, expect_transcript
from ..contenders import CACHED, LANGGRAPH, OURS, PEERS, RIVALS
from ..harness import race
from ..report import Line, versus
from ..workload import TURN_LENGTH, Author, problem_after

# These reads load no aggregate, so the cached peer would be the stock one again.
_UNCACHED = [name for name in RIVALS if name != CACHED]
_PAGE = 50
_COPIES = 100
_WINDOW = 200
# About as many tokens as that many messages.
_BUDGET = 23_500
# LangGraph takes a snapshot every 100 commits, so a typical read replays about 50.
_TURNS_SINCE_A_SNAPSHOT = 17


async def _load(bench, entrants, chats):
    for entrant in entrants:
        for chat in chats:
            await entrant.load(chat)
        bench.store.settle(entrant.db)


async def _play_a_turn(entrants, chats, author):
    """A chat in use ends on small commits, which LangGraph stores differently from a load."""
    for chat in chats:
        turn = author.turn()
        chat.messages += turn.messages
        for entrant in entrants:
            for commit in turn.commits:
                await entrant.append(chat.id, commit)


async def active_problem(bench):
    author = Author("problem")
    other, chats = author.chat("other", 20), author.chats("c", 4 + bench.scale.of(40), 200)

    async def run(entrant, _, watch):
        async with entrant.newcomer() as newcomer:
            await _warm_up(newcomer.active_problem, other)
            for chat in chats:
                with watch():
                    problem = await newcomer.active_problem(chat.id)
                expect_problem(entrant.name, problem, chat.messages)

    async with bench.contenders(among=_UNCACHED) as entrants:
        await _load(bench, entrants.values(), [other, *chats])
        await _play_a_turn(entrants.values(), chats, author)
        times = await race(entrants, run, bench.scale.rounds)
    work = "Active problem of a chat not seen before"
    # On PostgreSQL it is one round trip, as the peers' reads are.
    others = [name for name in PEERS if name != LANGGRAPH]
    yield versus(work, times, among=others, faster=bench.target(5, 1))
    if LANGGRAPH in times:
        # The target is set against peers that read their last 8 items, and this one reads none.
        yield Line("… beside a peer that stores it", times[OURS], LANGGRAPH, times[LANGGRAPH])


async def _warm_up(read, other_chat):
    """Open the connections. psycopg prepares a statement once it has run five times."""
    for _ in range(8):
        await read(other_chat.id)


async def transcript(bench):
    author = Author("transcript")
    other = author.chat("other", 20)
    chats = author.chats("c", 2, 2000 - TURN_LENGTH * _TURNS_SINCE_A_SNAPSHOT)

    async def first_time(entrant, _, watch):
        async with entrant.newcomer() as newcomer:
            await _warm_up(newcomer.transcript, other)
            for chat in chats:
                with watch():
                    messages = await newcomer.transcript(chat.id)
                expect_transcript(entrant.name, messages, chat.messages)
                del messages

    async def after_a_turn(ours, _, watch):
        for chat in chats:
            await ours.transcript(chat.id)
            turn = author.turn()
            for commit in turn.commits:
                await ours.append(chat.id, commit)
            grown[chat.id] += turn.messages
            with watch():
                messages = await ours.transcript(chat.id)
            expect_transcript(OURS, messages, grown[chat.id])
            del messages

    async with bench.contenders() as entrants, bench.ours() as warm:
        await _load(bench, [*entrants.values(), warm], [other, *chats])
        for _ in range(_TURNS_SINCE_A_SNAPSHOT):
            await _play_a_turn([*entrants.values(), warm], chats, author)
        grown = {chat.id: list(chat.messages) for chat in chats}
        runs = {name: partial(first_time, entrant) for name, entrant in entrants.items()}
        runs["warm"] = partial(after_a_turn, warm)
        times = await race(runs, lambda run, *rest: run(*rest), bench.scale.rounds)
    when_warm = times.pop("warm")
    cold = versus("Transcript of 2,000 messages, first time", times, within=bench.target(3, 2))
    yield cold
    yield Line("… after one more turn", when_warm, cold.against, cold.theirs, faster=1)


async def cut_transcript(bench):
    author = Author("cuts")
    length = max(2 * _WINDOW, bench.scale.of(20_000))
    other, short = author.chat("other", 20), author.chat("short", _WINDOW)
    long, compacted = author.chat("long", length), author.chat("compacted", length)
    asked = {
        "short": (short.id, {}),
        "window": (long.id, {"max_messages": _WINDOW}),
        "compacted": (compacted.id, {}),
        "budget": (long.id, {"max_tokens": _BUDGET}),
    }

    async def run(request, _, watch):
        chat_id, limits = request
        async with ours.newcomer() as newcomer:
            await _warm_up(newcomer.transcript, other)
            with watch():
                messages = newcomer.log.transcript(chat_id, "openai", **limits)["messages"]
        # A budget's cut moves in steps, so it may keep half as many.
        expect(chat_id, "length", 0.4 < len(messages) / _WINDOW < 1.2, True)

    async with bench.ours() as ours:
        await _load(bench, [ours], [other, short, long, compacted])
        ours.log.compact(compacted.id, "Much algebra.", f"m{length - _WINDOW}")
        times = await race(asked, run, 3 * bench.scale.rounds)
    against = f"a chat of {_WINDOW}", times["short"]
    work = f"Window of {_WINDOW} from {length:,} messages, first time"
    yield Line(work, times["window"], *against, within=1.5)
    yield Line("… by a budget of tokens", times["budget"], *against, within=1.5)
    yield Line(f"… compacted to {_WINDOW}", times["compacted"], *against, within=1.5)


async def summaries(bench):
    author = Author("summaries")
    chats = author.chats("c", max(2 * _PAGE, bench.scale.of(2000)), 20)
    # The newest chats have been written to live, and every other one has a problem pending.
    live = []
    for number, chat in enumerate(chats[-2 * _PAGE :]):
        live.append((chat.id, author.turn().commits[: 2 + number % 2]))
    newest = [(chat_id, problem_after(commits[-1])) for chat_id, commits in reversed(live)]

    async def run(only_pending, entrant, _, watch):
        wanted = [summary for summary in newest if summary[1] or not only_pending][:_PAGE]
        for _ in range(5):
            with watch():
                found = await entrant.newest(_PAGE, only_pending=only_pending)
            expect(entrant.name, "newest chats", found, wanted)

    async with bench.contenders(among=_UNCACHED) as entrants, bench.ours() as large:
        everyone = {**entrants, "large": large}
        await _load(bench, everyone.values(), chats)
        _multiply_summaries(bench.store, large.db)
        for entrant in everyone.values():
            for chat_id, commits in live:
                for commit in commits:
                    await entrant.append(chat_id, commit)
            bench.store.settle(entrant.db)
        for only_pending, which in ((False, ""), (True, ", problem pending")):
            times = await race(everyone, partial(run, only_pending), bench.scale.rounds)
            when_large = times.pop("large")
            yield versus(f"Newest {_PAGE} of {len(chats):,} chats{which}", times, faster=1)
            work, against = f"… of {len(chats) * _COPIES:,} chats", f"itself at {len(chats):,}"
            yield Line(work, when_large, against, times[OURS], within=1.5)


def _multiply_summaries(store, db):
    """Copy each chat's whole row under new ids and older times. A list reads no other table."""
    columns = store.columns(db, "tutorlog_chats")
    changed = {"chat_id": "chat_id || '-' || n", "activity": "activity - n"}
    sql(
        db,
        f"INSERT INTO tutorlog_chats ({', '.join(columns)}) WITH RECURSIVE copies (n) AS "
        f"(SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < {_COPIES - 1}) "
        f"SELECT {', '.join(changed.get(c, c) for c in columns)} FROM tutorlog_chats, copies",
    )
