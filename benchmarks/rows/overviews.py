"""The page's views across chats, in a database and in one with a hundred times the learners."""

import time
from contextlib import ExitStack
from functools import partial

from msgspec import json

from tests.support.chats import conclude, pose, reply, text

from ..checks import expect
from ..harness import race
from ..http_client import connections
from ..report import Line
from ..server import serving
from ..workload import Author
from .totals import COPIES, DAY_MS, multiply, varied

_REQUESTS_A_ROUND = 5
_NEW_TURNS = 5
_PROGRESS = "/progress?days=366"
# Each view's path, whose token asks, and what its answer must hold.
_VIEWS = {
    "triage": ("/triage", "service", b"found-c-"),
    "triage by one finding": ("/triage?finding=dangling_call", "service", b"found-c-"),
    "a search for a common word": ("/triage?q=learner", "service", b"found-c-"),
    "the waiting chats": ("/page/chats?show=waiting", "service", b'id="rows"'),
    "a learner's home": ("/", "learner", b"skill-card"),
    "everyone's progress": (_PROGRESS, "service", b"skill-1"),
}


async def across_chats(bench):
    count = max(20, bench.scale.of(200))
    records = [varied(chat, n) for n, chat in enumerate(Author("views").chats("c", count, 13))]
    for days_ago, record in enumerate(records, 1):
        _move(record, time.time_ns() // 10**6 - days_ago * DAY_MS)

    async def run(asked, _, watch):
        port, token, path, mark = asked
        async with connections(port, 1) as (client,):
            for _ in range(_REQUESTS_A_ROUND):
                with watch():
                    html = await client.request(path, token)
        expect(path, "content", mark in html, True)

    async with bench.ours() as small, bench.ours() as large:
        for each in (small, large):
            for record in records:
                each.log.import_record(record)
        # The feed is numbered from the events, and tells the sums which chats to count.
        multiply(bench.store, large.db, "tutorlog_events")
        with ExitStack() as stack:
            servers = {}
            for size, each in {"small": small, "large": large}.items():
                bench.store.settle(each.db)
                port, service = stack.enter_context(serving(each.db))
                async with connections(port, 1) as (client,):
                    whose = {"learner": "learner-0", "tenant": "tenant-0"}
                    minted = json.decode(await client.request("/v1/tokens", service, whose))
                servers[size] = port, {"service": service, "learner": minted["token"]}

            def line(view, times, **target):
                work, against = f"Page: {view}, {count * COPIES:,} chats", f"itself at {count}"
                return Line(work, times["large"], against, times["small"], **target)

            async def progress(size, turns, _, watch):
                port, tokens = servers[size]
                for record in records[:turns]:
                    _take_turn(logs[size], record["id"])
                async with connections(port, 1) as (client,):
                    with watch():
                        await client.request(_PROGRESS, tokens["service"])

            logs = {"small": small.log, "large": large.log}
            for view, turns, rounds, target in (
                ("everyone's progress for the first time", 0, 1, None),
                (
                    f"everyone's progress after {_NEW_TURNS} turns",
                    _NEW_TURNS,
                    bench.scale.rounds,
                    2,
                ),
            ):
                loads = {size: partial(progress, size, turns) for size in servers}
                times = await race(loads, lambda load, *rest: load(*rest), rounds)
                yield line(view, times, within=target)
                for log in logs.values():
                    # As the server does every ten minutes.
                    log.maintain()
            for size, log in logs.items():
                counted = sum(usage.steps for usage in log.usage("day"))
                expect(size, "steps", counted, sum(usage.steps for usage in log.usage("learner")))
            for view, (path, holder, mark) in _VIEWS.items():
                asked = {size: (at, of[holder], path, mark) for size, (at, of) in servers.items()}
                yield line(view, await race(asked, run, bench.scale.rounds), within=2)


def _move(record, start):
    shift = start - record["messages"][0]["timestamp"]
    for message in record["messages"]:
        message["timestamp"] += shift


def _take_turn(log, chat_id):
    spent = {"model": "gpt-4o", "usage": {"input": 900, "output": 90}}
    log.send(chat_id, text("Another."))
    log.record_step(chat_id, reply(pose(target=["skill-1"]), **spent))
    log.record_step(chat_id, reply(conclude(), **spent))
