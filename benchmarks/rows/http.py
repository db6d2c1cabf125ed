"""The server, over a loopback socket."""

import asyncio
import time
from functools import partial
from statistics import median

from msgspec import json

from ..checks import expect, expect_problem
from ..contenders import OURS
from ..harness import race
from ..http_client import connections
from ..report import Line, rate
from ..server import EMPTY_ROUTE, serving
from ..workload import Author
from . import overviews

_LEARNER = "l-17"
_CLIENTS = 16
_STREAMS = 200


async def _learner_token(port, service_token):
    async with connections(port, 1) as (client,):
        minted = await client.request("/v1/tokens", service_token, {"learner": _LEARNER})
    return json.decode(minted)["token"]


async def active_problem(bench):
    chats = Author("http").chats("c", _CLIENTS, 200)
    requests_each = 30 + bench.scale.of(70)

    async def ask(client, path, token):
        for _ in range(requests_each):
            answer = await client.request(path, token)
        return answer

    async def run(token, _, watch):
        paths = [f"/v1/chats/{chat.id}/problem" if token else EMPTY_ROUTE for chat in chats]
        async with connections(port, _CLIENTS) as clients:
            with watch(operations=_CLIENTS * requests_each):
                answers = await asyncio.gather(*map(partial(ask, token=token), clients, paths))
        if token:
            for chat, answer in zip(chats, answers, strict=True):
                expect_problem(OURS, json.decode(answer)["statement"], chat.messages)

    async with bench.ours() as ours:
        for chat in chats:
            ours.log.import_record(chat.record, learner=_LEARNER)
        with serving(ours.db) as (port, service):
            tokens = {"service": service, "learner": await _learner_token(port, service)}
            times = await race({**tokens, "empty": ""}, run, bench.scale.rounds)
    for holder in tokens:
        work = f"Active problem over HTTP, {holder} token"
        yield Line(work, times[holder], "an empty route", times["empty"], within=2, unit=rate)


async def routes(bench):
    """The time that one client waits."""
    author = Author("routes")
    chats = [author.chat(f"{length}-messages", length) for length in (20, 2000)]
    paths = [EMPTY_ROUTE, "/v1/chats?limit=50", "/v1/attempts?limit=50", "/v1/feed?limit=100"]
    for tail in ("", "/messages?limit=50", "/transcript?format=openai", "/export"):
        paths += [f"/v1/chats/{chat.id}{tail}" for chat in chats]

    async def get(path, _, watch):
        async with connections(port, 1) as (client,):
            for _ in range(3):
                with watch():
                    await client.request(path, token)

    async def post(route, _, watch):
        async with connections(port, 1) as (client,):
            for turn in (author.turn() for _ in range(3)):
                bodies = [{"format": "openai", "message": c[0]} for c in (turn.step, turn.reply)]
                if route == "inputs":
                    bodies = [{"type": "text", "text": turn.learner[0]["content"]}]
                with watch(operations=len(bodies)):
                    for body in bodies:
                        await client.request(f"/v1/chats/c-000000/{route}", token, body)

    async with bench.ours() as ours:
        for chat in [*author.chats("c", 50, 20), *chats]:
            await ours.load(chat)
        with serving(ours.db) as (port, token):
            times = await race({f"GET {path}": path for path in paths}, get, bench.scale.rounds)
            posts = {f"POST /v1/chats/…/{route}": route for route in ("inputs", "steps")}
            times |= await race(posts, post, bench.scale.rounds)
    for request, seconds in times.items():
        yield Line(f"`{request}`", seconds)


async def page(bench):
    """Until the HTML has arrived. Each round shows other chats, so caches help little."""
    author, rounds = Author("page"), bench.scale.rounds
    chats = {length: author.chats(str(length), rounds, length) for length in (20, 2000)}
    views = {"Page: home": ["/"] * rounds}
    for length, equally_long in chats.items():
        paths = [f"/chats/{chat.id}" for chat in equally_long]
        views[f"Page: a chat of {length:,} messages"] = paths
        views[f"Page: the replay of {length:,} messages"] = [f"{path}/replay" for path in paths]

    async def run(paths, number, watch):
        async with connections(port, 1) as (client,):
            with watch():
                await client.request(paths[number], token)

    async with bench.ours() as ours:
        for chat in [*author.chats("c", 50, 20), *chats[20], *chats[2000]]:
            await ours.load(chat)
        with serving(ours.db) as (port, token):
            times = await race(views, run, rounds)
    for view, seconds in times.items():
        yield Line(view, seconds)
    async for line in overviews.across_chats(bench):
        yield line


async def streaming_turns(bench):
    """The deck tutor never waits for a model, so all of this time is the server's."""
    waits = {1: [], _STREAMS: []}

    async def stream(client, chat_id, count):
        started, asked = time.perf_counter(), {"type": "text", "text": "Quiz me."}
        events = await client.request(f"/v1/chats/{chat_id}/turns", token, asked)
        waits[count].append(time.perf_counter() - started)
        return events

    async def run(count, _, watch):
        chat_ids = [ours.log.start_chat(learner=_LEARNER).id for _ in range(count)]
        async with connections(port, count) as clients:
            with watch():
                streams = await asyncio.gather(
                    *map(partial(stream, count=count), clients, chat_ids)
                )
        for events in streams:
            data = [line for line in events.splitlines() if line.startswith(b"data:")]
            last = json.decode(data[-1].removeprefix(b"data:"))
            expect(OURS, "last event", last["type"], "end")
            expect(OURS, "pending problem", last["state"]["pending_problem"], True)

    async with bench.ours() as ours:
        with serving(ours.db) as (port, service):
            token = await _learner_token(port, service)
            times = await race({count: count for count in waits}, run, bench.scale.rounds)
    yield Line("One streamed turn of the deck tutor", times[1])
    yield Line(f"{_STREAMS} streamed turns at once, until the last ends", times[_STREAMS])
    yield Line("… the median one", median(waits[_STREAMS]))
