"""A browser, and a server with each tutor."""

from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from support.browser import (
    chromium,
    visitor,
)
from support.needs import ROOT
from support.provider import Provider, Reply
from support.server import serving
from support.turns import model_environment

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def deck(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("deck") / "chats.db", ROOT / "examples/records") as server:
        yield server


@pytest.fixture(scope="module")
def provider():
    with Provider() as provider:
        yield provider


@pytest.fixture(scope="module")
def model(tmp_path_factory, provider):
    db = tmp_path_factory.mktemp("model") / "chats.db"
    with serving(db, **model_environment("openai", provider)) as server:
        # A model's first reply is not streamed, in case it is thinking. Any test can come first.
        provider.script(Reply("Hello."))
        hello = {"type": "text", "text": "Hello."}
        server.post(f"/v1/chats/{server.start_chat()}/turns", json=hello).raise_for_status()
        server.db = db
        yield server


@pytest.fixture
def visit(browser):
    with ExitStack() as stack:
        yield lambda *args, **device: stack.enter_context(visitor(browser, *args, **device))
