"""Signing in and out, in a browser whose tabs share one cookie."""

from types import SimpleNamespace
from urllib.parse import quote

import pytest
from fastapi import FastAPI
from playwright.sync_api import expect

from support.browser import press, token_of
from support.chats import SOLUTION, text
from support.hosts import hosting
from support.page_chats import posed_chat, state
from support.postgres import fresh_database
from support.server import TOKEN, bearer, serving
from support.tls import behind_tls
from tutorlog import mount
from tutorlog.adapters.http.access import VIEWER_HEADER
from tutorlog.adapters.http.tokens import Holder, Tokens

# A hidden tab does not poll, so it closes only if something else tells it to.
HIDDEN = "Object.defineProperty(document, 'hidden', {value: true})"
DEAF = "BroadcastChannel.prototype.addEventListener = () => {}"
EXPIRED = Tokens(TOKEN).mint(Holder("learner", "late", None, 1, ("an-id",)))


@pytest.fixture(scope="module", params=["sqlite-http", "postgres-https"])
def site(request, tmp_path_factory):
    """`url` is where browsers go, and `api` is the server itself."""
    if request.param == "sqlite-http":
        api = request.getfixturevalue("deck")
        yield SimpleNamespace(url=api.url, api=api)
        return
    with (
        fresh_database(request.getfixturevalue("postgres_admin_url")) as db,
        serving(db) as api,
        behind_tls(api, tmp_path_factory.mktemp("tls")) as url,
    ):
        yield SimpleNamespace(url=url, api=api)


@pytest.fixture
def enter(visit, site):
    return lambda token: visit(site, token, ignore_https_errors=True)


def tab(beside, address, *scripts):
    page = beside.context.new_page()
    for script in scripts:
        page.add_init_script(script)
    page.goto(address)
    return page


def is_session_check(request):
    return request.url.endswith("/page/session")


def expect_sign_in(page, saying=""):
    expect(page.locator("h1")).to_have_text("Sign in")
    expect(page.locator("main")).to_contain_text(saying)
    page.wait_for_load_state()


def paste(page, token):
    page.get_by_label("paste a token").fill(token)
    with page.expect_event("load"):
        press(page, "Sign in")


def test_signing_out_closes_every_tab_and_a_learner_cannot_reopen_them(site, enter):
    page = enter(TOKEN)
    (cookie,) = page.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Lax")
    assert cookie["secure"] == site.url.startswith("https")
    assert cookie["expires"] > 0
    assert TOKEN not in cookie["value"]
    chat = posed_chat(site.api)
    events = site.api.get(f"/v1/chats/{chat}/events").json()["items"]
    at = next(at for at, event in enumerate(events, 1) if SOLUTION in str(event))
    replay = tab(page, f"/chats/{chat}/replay?at={at}", HIDDEN)
    assert SOLUTION in replay.content()

    press(page, "Sign out")
    expect_sign_in(page)
    expect_sign_in(replay, "You signed out")
    assert page.context.cookies() == []
    assert site.api.get("/v1/chats", headers=bearer(cookie["value"])).status_code == 401

    paste(page, token_of(site.api, "next"))
    replay.reload()
    expect_sign_in(replay, "somebody else signed in")
    assert SOLUTION not in replay.content()


def test_a_tab_closes_when_its_token_is_revoked(site, enter):
    minted = site.api.post("/v1/tokens", json={"learner": "revoked"}).json()
    page = enter(None)
    page.clock.install()
    paste(page, minted["token"])
    site.api.delete(f"/v1/tokens/{minted['id']}").raise_for_status()
    page.clock.fast_forward(3000)
    expect_sign_in(page, "has ended")


def test_a_hidden_tab_closes_when_its_session_expires(site, enter):
    page = enter(None)
    page.clock.install()
    page.add_init_script(HIDDEN)
    with page.expect_request_finished(is_session_check):
        paste(page, token_of(site.api, "brief"))
    body = page.query_selector("body")
    page.clock.fast_forward("50:00")
    assert body.is_visible()
    # The server's clock has not moved, so the cookie goes as the browser would drop it.
    page.context.clear_cookies()
    page.clock.fast_forward("02:00:00")
    expect_sign_in(page, "has ended")


def test_a_second_learner_neither_loses_nor_gets_the_first_ones_work(site, enter):
    chat = posed_chat(site.api, learner="first")
    page = enter(token_of(site.api, "first"))
    page.goto(f"/chats/{chat}")
    page.fill("#text", "My long working")
    unaware = page.context.new_page()
    unaware.add_init_script(f"{HIDDEN}; {DEAF}")
    with unaware.expect_request_finished(is_session_check):
        unaware.goto("/")
    unaware.fill("#topic", "Of the first")

    # The same name in another tenant is somebody else.
    namesake = site.api.post("/v1/tokens", json={"learner": "first", "tenant": "south"}).json()
    second = tab(page, f"/?token={namesake['token']}")
    expect_sign_in(page, "somebody else signed in")
    with unaware.expect_response(lambda answer: answer.request.method == "POST") as start:
        unaware.get_by_role("button", name="Start practising").click()
    assert start.value.status == 401
    expect_sign_in(unaware)
    assert site.api.get("/v1/chats", params={"q": "Of the first"}).json()["items"] == []
    second.reload()
    expect(second.locator("#topic")).to_have_value("")

    press(second, "Sign out")
    expect_sign_in(second)
    paste(second, token_of(site.api, "first"))
    expect(page).to_have_url(f"{site.url}/chats/{chat}")
    expect(page.locator("#text")).to_have_value("My long working")
    page.wait_for_load_state()
    press(page, "Sign out")
    expect_sign_in(page)
    expect_sign_in(second)
    assert "working" not in page.evaluate("JSON.stringify(localStorage)")


def test_text_left_unsent_by_the_released_version_is_still_there(deck, visit):
    chat = posed_chat(deck, learner="upgraded")
    page = visit(deck, token_of(deck, "upgraded"))
    key = f'tutorlog:["upgraded","typed {chat}"]'
    page.evaluate("key => localStorage.setItem(key, JSON.stringify('Half done'))", key)
    page.goto(f"/chats/{chat}")
    expect(page.locator("#text")).to_have_value("Half done")


def test_an_expired_link_really_signs_out(site, enter):
    page = enter(token_of(site.api, "before"))
    late = tab(page, f"/?token={EXPIRED}")
    expect_sign_in(late, "has expired")
    expect_sign_in(page)
    assert (late.url, page.context.cookies()) == (f"{site.url}/", [])


def test_a_learners_chat_is_read_only_for_an_operator(site, enter):
    chat = posed_chat(site.api, learner="watched")
    before = state(site.api, chat)
    page = enter(TOKEN)
    page.goto(f"/chats/{chat}")
    expect(page.locator("#problem")).to_be_visible()
    expect(page.locator("main")).to_contain_text("Read-only")
    expect(page.locator("#text")).to_be_hidden()
    expect(page.locator("#dock").get_by_role("button")).to_have_count(0)

    viewer = {VIEWER_HEADER: page.locator("meta[name=viewer]").get_attribute("content")}
    dismissal = {"problem_call_id": before["active_problem"]["call_id"]}
    for path, body, headers in [
        (f"/page/chats/{chat}/turns", text("Hi"), {}),
        (f"/v1/chats/{chat}/dismissal", dismissal, viewer),
        (f"/v1/chats/{chat}/stop", {}, viewer),
    ]:
        assert site.api.post(path, json=body, headers=headers).status_code == 403
    assert state(site.api, chat) == before
    assert site.api.post(f"/v1/chats/{chat}/dismissal", json=dismissal).is_success
    assert site.api.delete(f"/v1/chats/{chat}", headers=viewer).is_success


def test_signing_in_leads_to_the_link_that_was_opened(site, enter):
    chat = quote(site.api.start_chat(id="a/b %2F?"), safe="")
    for _ in range(2):
        site.api.post(f"/v1/chats/{chat}/inputs", json=text("Hi")).raise_for_status()
    link = f"/chats/{chat}/replay?at=2&show=waiting"
    page = enter(None)
    page.goto(link)
    waiting = tab(page, link)
    paste(page, "wrong")
    expect_sign_in(page, "not valid")
    paste(page, TOKEN)
    for each in (page, waiting):
        expect(each.locator("#scrubber")).to_have_value("2")
        expect(each).to_have_url(site.url + link)


def test_servers_on_one_host_keep_their_own_sessions(deck, visit, sqlite_log):
    """They even share a service token. Two share a port, and one lies under the other's path."""
    host = FastAPI()
    for path in ("/inner", "/"):
        mount(host, path, sqlite_log, TOKEN)
    page = visit(deck, token_of(deck, "on the deck"))
    with hosting(host) as api:
        outer = tab(page, f"{api.url}/?token={token_of(api, 'outer')}")
        inner = tab(page, f"{api.url}/inner/?token={token_of(api, 'inner')}")
        other = tab(page, f"{api.url}/inner/")
        press(inner, "Sign out")
        expect_sign_in(other)
        assert other.url.startswith(f"{api.url}/inner/?for=")
        for each, learner in [(page, "on the deck"), (outer, "outer")]:
            each.reload()
            expect(each.locator(".who")).to_have_text(learner)
