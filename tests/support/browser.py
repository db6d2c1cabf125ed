"""The system's Chromium, and visitors who fail a test on any script error or policy violation."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from .needs import need

# The first opens a page in under half the time.
_PROGRAMS = ("chromium-headless-shell", "chromium", "chromium-browser")
_NO_BACKGROUND_NETWORKING = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
WIDE = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 375, "height": 740}, "is_mobile": True, "has_touch": True}


@contextmanager
def chromium():
    path = next(filter(None, map(shutil.which, _PROGRAMS)), None)
    need(path, "Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_NO_BACKGROUND_NETWORKING)


@contextmanager
def visitor(browser, server, token, **device):
    """A page that has signed in with this token, if there is one."""
    faults = []

    def heard(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    with browser.new_context(base_url=server.url, **(WIDE | device)) as context:
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("console", heard)
        page = context.new_page()
        page.goto(f"/?token={token}" if token else "/")
        yield page
    assert faults == []


@contextmanager
def before_the_scripts(page, path):
    """The page at this path as a slow network shows it: drawn, with its scripts still to come."""
    held = []
    page.route("**/static/page.js", lambda route: held.append(route), times=1)
    page.goto(path, wait_until="commit")
    while not (held and page.evaluate("document.readyState") == "interactive"):
        page.wait_for_timeout(10)
    yield
    held[0].continue_()


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def press(page, name):
    """Click a button once no turn is running."""
    page.wait_for_selector("main:not(.busy)")
    button(page, name).click()


def follow(link):
    """Click a link to another view, and wait for that view's styles and scripts."""
    with link.page.expect_event("load"):
        link.click()


def catch_up(page):
    """Make the page poll now, and wait until it has acted on the answer."""
    with page.expect_request_finished(lambda request: "/update" in request.url):
        page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    page.wait_for_selector("main:not(.busy)")


def fits_the_screen(page):
    """Nothing that scrolls is wider than its box."""
    return page.evaluate(
        """[document.documentElement, ...document.querySelectorAll(".sheet, .home, dialog[open] > div")]
            .every((box) => box.scrollWidth <= box.clientWidth)"""  # noqa: E501
    )


def token_of(server, learner):
    return server.post("/v1/tokens", json={"learner": learner}).json()["token"]
