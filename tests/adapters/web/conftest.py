"""A browser, and a server with each tutor."""

from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from support.browser import (
    chromium,
    visitor,
)
from support.needs import ROOT
from support.provider import Provider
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
        yield server


@pytest.fixture
def visit(browser):
    with ExitStack() as stack:
        yield lambda *args, **device: stack.enter_context(visitor(browser, *args, **device))
