"""What the server does for every route: fair shares, `Allow`, and streams that stay open."""

import asyncio
import threading
from contextlib import asynccontextmanager

import httpx
import pytest
import uvicorn

from support.chats import text
from support.server import TOKEN, bearer
from tutorlog.adapters.http.app import create_app
from tutorlog.adapters.http.server import listen
from tutorlog.adapters.store.history import History
from tutorlog.adapters.web.prose import Prose


@asynccontextmanager
async def served(log):
    """In this process, so that a test can stall a part of it."""
    server = uvicorn.Server(uvicorn.Config(create_app(log, TOKEN), log_config=None))
    listener = listen("127.0.0.1", 0)
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    serving = asyncio.create_task(server.serve([listener]))
    try:
        async with httpx.AsyncClient(
            base_url=url, headers=bearer(TOKEN), trust_env=False, timeout=10
        ) as client:
            yield client
    finally:
        server.should_exit = True
        await serving


@pytest.mark.parametrize(("part", "step"), [(Prose, "_render"), (History, "messages")])
def test_one_learners_heavy_pages_hold_up_nobody_else(sqlite_log, monkeypatch, part, step):
    for name in ("heavy", "light"):
        sqlite_log.send(sqlite_log.start_chat(id=name, learner=name).id, text(name))
    usual, go_on = getattr(part, step), threading.Event()

    def stalling(*arguments, **options):
        if "heavy" in arguments:
            go_on.wait(30)
        return usual(*arguments, **options)

    async def scenario():
        async with served(sqlite_log) as client:

            async def view(name):
                token = (await client.post("/v1/tokens", json={"learner": name})).json()["token"]
                return (await client.get(f"/chats/{name}", headers=bearer(token))).status_code

            heavy = [asyncio.create_task(view("heavy")) for _ in range(40)]
            await asyncio.sleep(0.5)
            try:
                assert await view("light") == 200
                assert not any(task.done() for task in heavy)
            finally:
                go_on.set()
            assert set(await asyncio.gather(*heavy)) == {200}

    monkeypatch.setattr(part, step, stalling)
    asyncio.run(scenario())


def test_a_405_allows_every_method_of_its_path(sqlite_log):
    allowed = {
        "/v1/chats": "GET, HEAD, POST",
        "/v1/chats/c": "DELETE, GET, HEAD, PATCH",
        "/v1/chats/c/lease": "DELETE, POST, PUT",
        "/static/base.css": "GET, HEAD",
    }

    async def scenario():
        async with served(sqlite_log) as client:
            return {path: (await client.options(path)).headers["allow"] for path in allowed}

    assert asyncio.run(scenario()) == allowed


def test_streams_are_refused_by_status_and_kept_alive(sqlite_log, monkeypatch):
    monkeypatch.setattr("fastapi.routing._PING_INTERVAL", 0.05)
    monkeypatch.setattr("tutorlog.adapters.http.feed_routes._KEEPALIVE_SECONDS", 0.05)
    sqlite_log.take_lease(sqlite_log.start_chat(id="c").id, text("Go."))
    streams = {
        "/v1/feed": ("/v1/feed?after=99", 409),
        "/v1/chats/c/turn": ("/v1/chats/x/turn", 404),
        "/page/chats/c/turn": ("/page/chats/x/turn", 404),
    }

    async def scenario():
        async with served(sqlite_log) as client:
            client.headers["Accept"] = "text/event-stream"
            for path, (refused, status) in streams.items():
                assert (await client.get(refused)).status_code == status
                async with client.stream("GET", path) as answer:
                    assert "no-store" in answer.headers["cache-control"]
                    lines = answer.aiter_lines()
                    while await anext(lines) != ": ping":
                        pass

    asyncio.run(scenario())
