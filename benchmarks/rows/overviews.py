"""The page's views across chats, in a database and in one with a hundred times the learners."""

from contextlib import ExitStack

from msgspec import json

from ..checks import expect
from ..harness import race
from ..http_client import connections
from ..report import Line
from ..server import serving
from ..workload import Author
from .totals import COPIES, multiply, varied

_REQUESTS_A_ROUND = 5
# Each view's path, whose token asks, and what its answer must hold.
_VIEWS = {
    "triage": ("/triage", "service", b"found-c-"),
    "triage by one finding": ("/triage?finding=dangling_call", "service", b"found-c-"),
    "a search for a common word": ("/triage?q=learner", "service", b"found-c-"),
    "the waiting chats": ("/page/chats?show=waiting", "service", b'id="rows"'),
    "a learner's home": ("/", "learner", b"skill-card"),
    "everyone's progress": ("/progress?days=366", "service", b"skill-1"),
}


async def across_chats(bench):
    count = max(20, bench.scale.of(200))
    records = [varied(chat, n) for n, chat in enumerate(Author("views").chats("c", count, 13))]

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
        multiply(bench.store, large.db)
        with ExitStack() as stack:
            servers = {}
            for size, each in {"small": small, "large": large}.items():
                bench.store.settle(each.db)
                port, service = stack.enter_context(serving(each.db))
                async with connections(port, 1) as (client,):
                    whose = {"learner": "learner-0", "tenant": "tenant-0"}
                    minted = json.decode(await client.request("/v1/tokens", service, whose))
                servers[size] = port, {"service": service, "learner": minted["token"]}
            for view, (path, holder, mark) in _VIEWS.items():
                asked = {size: (at, of[holder], path, mark) for size, (at, of) in servers.items()}
                times = await race(asked, run, bench.scale.rounds)
                work, against = f"Page: {view}, {count * COPIES:,} chats", f"itself at {count}"
                yield Line(work, times["large"], against, times["small"], within=2)
