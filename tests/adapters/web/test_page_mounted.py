"""The API and the page inside a host's own app."""

import asyncio
import logging
import signal
import subprocess
import sys
import threading
from contextlib import asynccontextmanager

import httpx
import pytest
import structlog
from fastapi import FastAPI
from fastapi.testclient import TestClient
from playwright.sync_api import expect
from starlette.applications import Starlette

from support.browser import follow, press
from support.chats import text
from support.hosts import hosting
from support.server import TOKEN, bearer
from support.turns import said, streamed, turn
from tutorlog import InvalidInput, mount
from tutorlog.testing import ScriptedTutor, pose

PREFIX = "/school/my%20tutor"
HOST = """
import asyncio, socket, sys, uvicorn
from fastapi import FastAPI
from tutorlog import Tutor, TutorLog, mount

class Endless(Tutor):
    label = "endless"
    async def reply(self, cue):
        cue.say("So far")
        await asyncio.Event().wait()

app, listener = FastAPI(), socket.create_server(("127.0.0.1", 0))
mount(app, "/t", TutorLog(sys.argv[1]), sys.argv[2], tutor=Endless())
print(listener.getsockname()[1], flush=True)
uvicorn.Server(uvicorn.Config(app, log_config=None)).run([listener])
"""


def test_a_browser_never_leaves_the_prefix(browser, sqlite_log, monkeypatch):
    """The host is itself mounted, so no lifespan runs."""
    maintained = []
    monkeypatch.setattr("tutorlog.AsyncTutorLog.maintain", lambda _: _note(maintained))
    outer, inner = Starlette(), Starlette()
    mount(inner, "/my tutor/", sqlite_log, TOKEN, tutor=ScriptedTutor(pose("1 + 1?", "2"), "Hm."))
    outer.mount("/school", inner)
    chat = sqlite_log.start_chat(id="a/b%", title="Slashed").id
    with hosting(outer, PREFIX) as api, browser.new_context() as context:
        answers = []
        context.on("response", lambda answer: answers.append((answer.url, answer.status)))
        page = context.new_page()
        page.goto(f"{api.url}?token={TOKEN}")
        assert [cookie["path"] for cookie in context.cookies()] == [f"{PREFIX}/"]
        page.fill("#topic", "Sums")
        page.get_by_role("button", name="Start practising").click()
        expect(page.locator("#problem")).to_contain_text("1 + 1?")
        follow(page.get_by_role("link", name="Replay"))
        page.click("#step-back")
        page.wait_for_url("**at=*")
        follow(page.get_by_role("link", name="Slashed"))
        docs = context.new_page()
        docs.goto(f"{api.url}/docs")
        expect(docs.get_by_text("/v1/ag-ui")).to_be_visible()
        assert [each for each in answers if not each[0].startswith(api.url) or each[1] >= 400] == []
        press(page, "Sign out")
        expect(page.locator("form input[name=token]")).to_be_visible()
        assert (page.url, context.cookies()) == (f"{api.url}/", [])
        assert api.get("/v1/chats/a%2Fb%25").json()["id"] == chat
        assert api.put("/v1/chats").headers["allow"] == "GET, HEAD, POST"
        assert api.get("/openapi.json").json()["servers"] == [{"url": "/school/my tutor"}]
    assert maintained == [True]


async def _note(calls):
    calls.append(True)


def test_the_host_keeps_its_lifespan_executor_and_logging_and_can_start_again(sqlite_log):
    @asynccontextmanager
    async def lifespan(_):
        yield {"own": "state"}

    app, handlers, contexts = FastAPI(lifespan=lifespan), logging.getLogger().handlers[:], []

    def watched(inner):
        async def watching(scope, receive, send):
            structlog.contextvars.bind_contextvars(request_id="the host's")
            await inner(scope, receive, send)
            if scope["type"] == "http":
                thread = await asyncio.to_thread(threading.current_thread)
                contexts.append((scope["state"], structlog.contextvars.get_contextvars()))
                assert thread.name.startswith("asyncio")

        return watching

    app.add_middleware(watched)
    mount(app, "/t", sqlite_log, TOKEN, tutor=ScriptedTutor("One.", "Two."))
    chat = sqlite_log.start_chat().id
    for words in ("One.", "Two."):
        with TestClient(app, "http://testserver/t", headers=bearer(TOKEN)) as client:
            assert said(turn(client, chat, text("Hi"))) == words
    assert contexts == [({"own": "state"}, {"request_id": "the host's"})] * 2
    assert logging.getLogger().handlers == handlers


def test_a_signal_ends_the_feed_and_records_the_unfinished_turn(sqlite_db, sqlite_log):
    chat = sqlite_log.start_chat().id
    command = [sys.executable, "-c", HOST, sqlite_db, TOKEN]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as host:
        try:
            url = f"http://127.0.0.1:{int(host.stdout.readline())}/t"
            with (
                httpx.Client(
                    base_url=url, headers=bearer(TOKEN), trust_env=False, timeout=30
                ) as api,
                api.stream("GET", "/v1/feed", headers={"Accept": "text/event-stream"}) as feed,
                streamed(api, chat, text("Hi")) as events,
            ):
                feed.raise_for_status()
                assert [next(events)["type"] for _ in range(2)] == ["turn", "delta"]
                host.send_signal(signal.SIGTERM)
                host.wait(20)
        finally:
            host.kill()
    assert sqlite_log.messages(chat).items[-1].text == "So far"
    assert not sqlite_log.state(chat).turn_running


def test_a_weak_token_is_refused(sqlite_log):
    with pytest.raises(InvalidInput, match="at least 16"):
        mount(FastAPI(), "/t", sqlite_log, " ")
