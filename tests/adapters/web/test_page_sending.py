"""Work is never lost or doubled, whatever the network does and however many tabs are open."""

import secrets

import pytest
from playwright.sync_api import expect

from support.browser import button, press, token_of
from support.page_chats import posed_chat
from support.provider import Hold, Reply
from support.relay import relay_to
from support.turns import POSE


@pytest.fixture
def relay(model):
    with relay_to(model) as relay:
        yield relay


@pytest.fixture
def learner():
    return secrets.token_hex(4)


@pytest.fixture
def chat(model, learner):
    return posed_chat(model, learner=learner)


@pytest.fixture
def home(model, relay, visit, learner):
    page = visit(relay, token_of(model, learner))
    page.context.clock.install()
    return page


@pytest.fixture
def page(home, chat):
    return opened(home, chat)


def opened(page, chat):
    page.goto(f"/chats/{chat}")
    page.wait_for_selector("body.ready")
    return page


def another_tab(page, chat):
    return opened(page.context.new_page(), chat)


def poll(page):
    """Now, rather than within three seconds."""
    page.evaluate("delete document.hidden")
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def hide(page):
    """A hidden tab does not poll, so it learns nothing before the learner acts."""
    page.evaluate("Object.defineProperty(document, 'hidden', {value: true, configurable: true})")


def press_in_vain(page, name):
    """Until the page has also failed to learn whether it was stored."""
    with page.expect_event("requestfailed", lambda request: request.url.endswith("/sent")):
        press(page, name)
    expect(error(page)).to_contain_text("cannot be reached")


def box(page):
    return page.locator("#text")


def error(page):
    return page.locator("#error")


def until_every_lease_is_over(page):
    """One tab's writes to storage reach another a little later."""
    is_leased = """() => Object.entries(localStorage)
        .some(([key, until]) => key.endsWith(".until") && until > Date.now())"""
    while page.evaluate(is_leased):
        page.wait_for_timeout(10)


def working_in(server, chat):
    messages = server.get(f"/v1/chats/{chat}/messages").json()["items"]
    return [message["text"] for message in messages if message["kind"] == "thinking"]


@pytest.mark.parametrize("then", ["wait", "enter", "hint", "reload"])
def test_once_it_is_stored_the_box_and_the_error_clear(model, provider, relay, page, chat, then):
    provider.script(Reply("Not yet."))
    relay.cut_after("/turns")
    hide(page)
    box(page).fill("5/12")
    press_in_vain(page, "Commit answer")
    expect(box(page)).to_have_value("5/12")
    relay.mend()
    if then == "enter":
        box(page).press("Enter")
    elif then == "hint":
        press(page, "Ask for a hint")
    elif then == "reload":
        page.reload()
    else:
        poll(page)
    expect(box(page)).to_have_value("")
    expect(error(page)).to_be_hidden()
    poll(page)
    expect(page.locator(".is-reply")).to_contain_text("Not yet.")
    assert working_in(model, chat) == ["5/12"]


def test_what_did_not_arrive_stays_and_retry_sends_it(model, provider, relay, page, chat):
    provider.script(Reply("Not yet."))
    relay.cut_before("/turns")
    box(page).fill("5/12")
    press_in_vain(page, "Commit answer")
    relay.mend()
    poll(page)
    expect(error(page)).to_contain_text("That was not sent")
    expect(box(page)).to_have_value("5/12")
    press(page, "Retry")
    expect(page.locator(".is-reply")).to_contain_text("Not yet.")
    expect(box(page)).to_have_value("")
    assert working_in(model, chat) == ["5/12"]


def test_a_send_that_hangs_times_out_and_may_still_arrive(model, provider, relay, page, chat):
    provider.script(Reply("Not yet."))
    relay.stall("/turns")
    box(page).fill("5/12")
    press(page, "Commit answer")
    relay.wait()
    page.clock.fast_forward(16_000)
    expect(button(page, "Retry")).to_be_visible()
    box(page).press_sequentially(", I think")
    relay.deliver_stalled()
    poll(page)
    expect(box(page)).to_have_value(", I think")
    expect(page.locator(".is-reply")).to_contain_text("Not yet.")
    assert working_in(model, chat) == ["5/12"]


def test_a_double_click_spends_one_hint(model, provider, page, chat):
    provider.script(Reply("Use twelfths."))
    button(page, "Ask for a hint").hover()
    page.mouse.down()
    page.mouse.up()
    page.wait_for_selector("main:not(.busy) .is-reply")
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    assert page.locator("main.busy").count() == 0
    assert len(working_in(model, chat)) == 1


@pytest.mark.parametrize("then", ["change and press", "reload"])
def test_a_lost_reply_to_start_leaves_one_chat(model, provider, relay, home, learner, then):
    provider.script(Reply("Let us begin."))
    relay.cut_after("POST /page/chats ")
    hide(home)
    home.fill("#topic", "Fractions")
    press_in_vain(home, "Start practising")
    relay.mend()
    if then == "reload":
        home.reload(wait_until="commit")
    else:
        home.fill("#topic", "Fractions again")
        press(home, "Start practising")
    expect(home.locator(".is-reply")).to_contain_text("Let us begin.")
    chats = model.get("/v1/chats", params={"learner": learner}).json()["items"]
    assert [(chat["title"], chat["message_count"]) for chat in chats] == [("Fractions", 2)]


def test_a_draft_is_in_one_tab_and_outlives_it(page, chat):
    box(page).fill("First tab")
    second = another_tab(page, chat)
    expect(box(second)).to_have_value("")
    box(second).fill("Second tab")
    page.reload()
    expect(box(page)).to_have_value("First tab")
    box(page).fill("")
    second.reload()
    expect(box(second)).to_have_value("Second tab")
    second.close()
    until_every_lease_is_over(page)
    expect(box(another_tab(page, chat))).to_have_value("Second tab")
    poll(page)
    expect(box(page)).to_have_value("")


def test_the_draft_of_a_tab_that_froze_moves_to_another(page, chat):
    box(page).fill("Long working")
    second = another_tab(page, chat)
    # The time passes, and no timer runs.
    second.clock.set_system_time(second.evaluate("Date.now()") / 1000 + 100)
    poll(second)
    expect(box(second)).to_have_value("Long working")
    expect(box(page)).to_have_value("")


def test_working_for_a_dismissed_problem_is_set_aside(provider, page):
    provider.script(Reply(POSE))
    box(page).fill("4/12 + 3/12")
    press(page, "Dismiss")
    press(page, "Next problem")
    expect(page.locator("#problem")).to_be_visible()
    expect(box(page)).to_have_value("")
    page.reload()
    expect(page.locator("#aside")).to_contain_text("4/12 + 3/12")
    press(page, "Put back")
    expect(box(page)).to_have_value("4/12 + 3/12")
    expect(page.locator("#aside")).to_be_hidden()


def test_an_error_leaves_when_it_stops_being_true(model, provider, page, chat):
    hold = Hold()
    provider.script(Reply(hold, "Here."))
    page.route("**/update*", lambda route: route.fulfill(status=204))
    box(page).fill("5/12")
    with model.stream("POST", f"/v1/chats/{chat}/turns", json={"type": "text", "text": "Help"}):
        hold.wait()
    page.route("**/turns", lambda route: (page.unroute("**/update*"), route.continue_()))
    press(page, "Commit answer")
    expect(error(page)).to_contain_text("still replying")
    hold.release()
    expect(error(page)).to_be_hidden()
    expect(box(page)).to_have_value("5/12")


def test_with_six_tabs_on_one_turn_a_dismissal_reaches_them_all(provider, page, chat):
    hold = Hold()
    tabs = [page, *(another_tab(page, chat) for _ in range(5))]
    provider.script(Reply("Think of ", hold, "twelfths."))
    press(page, "Ask for a hint")
    hold.wait()
    for tab in tabs:
        poll(tab)
    for tab in tabs:
        expect(tab.locator("#draft")).to_contain_text("Think of")
    button(page, "Dismiss").click()
    for tab in tabs:
        expect(tab.locator("#problem")).to_have_count(0)
    hold.release()
