"""Queries across chats, in a database and in one with a hundred times the learners and tenants."""

from functools import partial

from tests.support.databases import sql

from ..checks import expect
from ..harness import time_calls
from ..report import Line
from ..workload import Author

COPIES = 100
DAY_MS = 86_400_000
_CHATS_A_LEARNER = 20
_TENANTS = 5
_CALLS_A_ROUND = 5
_TABLES = ("tutorlog_chats", "tutorlog_attempts", "tutorlog_attempt_skills", "tutorlog_steps")
_RARE = "nowhere"
_WHOSE = {"learner": "learner-0", "tenant": "tenant-0"}
_QUERIES = {
    "One learner's progress": lambda log: log.progress(**_WHOSE)[0].attempts,
    "One learner's usage": lambda log: log.usage("day", **_WHOSE)[0].cost,
    "A page of a tenant's chats": lambda log: len(log.summaries(tenant="tenant-0")),
    "A page with attention first": lambda log: log.summaries(attention_first=True)[0].attention,
    "A page with one kind of finding": lambda log: len(log.summaries(finding="dangling_call")) > 0,
    "Counts by finding and attention": lambda log: log.counts().needs_attention > 0,
    "A page of a search for a common word": lambda log: len(log.summaries(q="algebra")) > 0,
}


async def across_chats(bench):
    count = bench.scale.of(2000)
    records = [varied(chat, n) for n, chat in enumerate(Author("totals").chats("c", count, 13))]
    rounds = bench.scale.rounds * _CALLS_A_ROUND
    async with bench.ours() as small, bench.ours() as large:
        for each in (small, large):
            for record in records:
                each.log.import_record(record)
        multiply(bench.store, large.db)
        for each in (small, large):
            bench.store.settle(each.db)
        for work, query in _QUERIES.items():
            calls = {"small": partial(query, small.log), "large": partial(query, large.log)}
            answer = calls["small"]()
            expect(work, "answer", (bool(answer), calls["large"]()), (True, answer))
            # Each of PostgreSQL's connections plans a statement anew for its first few runs.
            await time_calls(calls, rounds)
            times = await time_calls(calls, rounds)
            work, against = f"{work}, {count * COPIES:,} chats", f"itself at {count:,}"
            yield Line(work, times["large"], against, times["small"], within=1.5)
        like = "ILIKE" if large.db.startswith("postgres") else "LIKE"
        found = " OR ".join(
            f"{name} {like} '%{_RARE}%'" for name in ("title", "chat_id", "learner")
        )
        calls = {
            "ours": lambda: expect("search", "chats", len(large.log.summaries(q=_RARE)), 0),
            "bare": partial(sql, large.db, f"SELECT chat_id FROM tutorlog_chats WHERE {found}"),
        }
        times = await time_calls(calls, bench.scale.rounds)
        work = f"A search of all {count * COPIES:,} chats"
        yield Line(work, times["ours"], "the bare scan", times["bare"], within=2)


def varied(chat, number):
    """One in ten has lost its last result."""
    learner = number // _CHATS_A_LEARNER
    messages = chat.record["messages"][: -1 if number % 10 == 0 else None]
    for message in messages:
        if message["role"] == "assistant":
            message["model"] = "gpt-4o"
            for block in message["content"]:
                if block.get("name") == "problem":
                    block["arguments"]["target"] = [f"skill-{number % 7}"]
    whose = {"learner": f"learner-{learner}", "tenant": f"tenant-{learner % _TENANTS}"}
    return {**chat.record, **whose, "messages": messages}


def multiply(store, db, *more_tables):
    """Copy the read models under new chats, learners and tenants, and spread their steps."""
    changed = {name: f"{name} || '-' || n" for name in ("chat_id", "learner", "tenant")}
    changed["activity"] = "activity - n"
    # All round the clock, in the same day.
    changed["made_at"] = f"made_at / {DAY_MS} * {DAY_MS} + (made_at + n * 864000) % {DAY_MS}"
    for table in (*_TABLES, *more_tables):
        columns = store.columns(db, table)
        sql(
            db,
            f"INSERT INTO {table} ({', '.join(columns)}) WITH RECURSIVE copies (n) AS "
            f"(SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < {COPIES - 1}) "
            f"SELECT {', '.join(changed.get(c, c) for c in columns)} FROM {table}, copies",
        )
