"""The page with a scripted model: streams, rejoined turns and what a learner receives."""

import json

import pytest
from playwright.sync_api import expect

from support import chats
from support.browser import button, catch_up, press, token_of
from support.chats import SOLUTION, text
from support.page_chats import posed_chat, state
from support.provider import Call, Failure, Hold, Reply, Thinking
from support.server import TOKEN
from support.turns import CONCLUDE, POSE


def test_a_learners_browser_receives_no_hidden_solution(model, provider, visit):
    page, received = visit(model, token_of(model, "curious")), []

    def record_and_pass_on(route):
        response = route.fetch()
        received.append(response.text())
        route.fulfill(response=response)

    page.route(lambda url: "/static/" not in url, record_and_pass_on)
    invalid = Call("problem", {"modelSolution": SOLUTION})
    provider.script(Reply(Thinking(SOLUTION), invalid), Reply(POSE), Reply("Use twelfths."))
    page.get_by_label("Add a skill").fill("Unlike denominators")
    page.keyboard.press("Enter")
    expect(page.locator("#picked")).to_contain_text("1 picked")
    press(page, "Start practising")
    expect(page.locator("#problem")).to_be_visible()
    assert "Unlike denominators" in json.dumps(provider.requests[-1])
    press(page, "Ask for a hint")
    expect(page.locator("#messages")).to_contain_text("Use twelfths.")
    page.reload()
    press(page, "Dismiss")
    provider.script(Reply(POSE))
    press(page, "Next problem")
    expect(page.locator("#problem")).to_be_visible()
    assert SOLUTION not in "".join(received)

    provider.script(Reply(CONCLUDE), Reply("Well done."))
    page.fill("#text", "7/12")
    press(page, "Commit answer")
    expect(page.locator(".solution")).to_contain_text(SOLUTION)
    assert SOLUTION in "".join(received)
    page.unroute_all(behavior="ignoreErrors")


def test_a_reply_streams_and_a_reload_rejoins_it(model, provider, visit):
    hold, asked = Hold(), len(provider.requests)
    provider.script(Reply("Think of **twelfths**: $\\frac{4}{12}$ ", hold, "and so on."))
    page = visit(model, TOKEN)
    page.goto(f"/chats/{posed_chat(model)}")
    press(page, "Ask for a hint")
    expect(page.locator("#draft strong")).to_have_text("twelfths")
    page.reload()
    expect(page.locator("#draft mfrac")).to_be_visible()
    hold.release()
    expect(page.locator(".is-reply")).to_contain_text("and so on.")
    expect(page.locator("#draft")).to_be_empty()
    assert len(provider.requests) == asked + 1


def test_rejoining_leaves_the_text_so_far_untouched(model, provider, visit):
    hold, chat = Hold(), posed_chat(model)
    provider.script(Reply("Twelfths ", hold, "help."))
    page = visit(model, TOKEN)
    page.goto(f"/chats/{chat}")
    press(page, "Ask for a hint")
    drawn = page.wait_for_selector("#draft p:has-text('Twelfths')")
    model.patch(f"/v1/chats/{chat}", json={"title": "Renamed"}).raise_for_status()
    expect(page.locator("h1")).to_have_text("Renamed")
    page.wait_for_event("request", lambda request: "/turn?" in request.url)
    assert drawn.evaluate("drawn => drawn.isConnected")
    hold.release()
    expect(page.locator(".is-reply")).to_have_text("Tutor: Twelfths help.")


def test_a_stream_that_was_overtaken_does_not_show_its_text_again(model, provider, visit):
    provider.script(Reply("Twelfths ", Hold()))
    page, held = visit(model, TOKEN), []
    page.goto(f"/chats/{posed_chat(model)}")
    page.route("**/turn?*", lambda route: held.append(route))
    press(page, "Ask for a hint")
    while not held:
        page.wait_for_timeout(20)
    stale = held[0].fetch()
    assert "Twelfths" in stale.text()
    button(page, "Stop").click()
    expect(page.locator(".is-reply")).to_contain_text("Twelfths")
    with page.expect_request("**/turn?*"):
        held[0].fulfill(response=stale)
    assert page.inner_text("#draft") == ""


def test_a_step_that_ended_while_the_tab_was_hidden_is_shown_once(model, provider, visit):
    first, second = Hold(), Hold()
    provider.script(Reply("Let me look. ", first, Call("unknown", {})), Reply(second, "Found."))
    page = visit(model, TOKEN)
    page.goto(f"/chats/{posed_chat(model)}")
    press(page, "Ask for a hint")
    expect(page.locator("#draft")).to_contain_text("Let me look.")
    page.evaluate(
        """() => new Promise((streamEnded) => {
            Object.defineProperty(document, "hidden", {value: true, configurable: true});
            document.addEventListener("chats-changed", () => streamEnded());
        })"""
    )
    first.release()
    second.wait()
    page.evaluate("delete document.hidden; document.dispatchEvent(new Event('visibilitychange'))")
    expect(page.locator(".is-reply")).to_contain_text("Let me look.")
    assert page.inner_text("#draft") == ""
    second.release()
    expect(page.locator(".is-reply").last).to_contain_text("Found.")


def test_an_interrupted_turn_continues_once_and_a_failure_waits_for_retry(model, provider, visit):
    chat, asked = posed_chat(model), len(provider.requests)
    model.post(f"/v1/chats/{chat}/lease", json=text("Help"), params={"seconds": 1})
    assert state(model, chat)["needs_continuation"]
    provider.script(Failure(400))
    page = visit(model, TOKEN)
    page.goto(f"/chats/{chat}")
    expect(page.get_by_role("alert")).to_contain_text("rejected the request")
    page.reload()
    catch_up(page)
    assert len(provider.requests) == asked + 1
    provider.script(Reply("Back again."))
    press(page, "Retry")
    expect(page.locator("#messages")).to_contain_text("Back again.")
    expect(page.locator(".is-failure")).to_be_hidden()
    expect(page.get_by_role("alert")).to_have_count(0)


def test_an_import_or_anothers_chat_only_offers_to_continue(model, provider, visit):
    imported = model.post("/v1/imports", json=chats.case("crash-after-input")).json()["id"]
    model.patch(f"/v1/chats/{imported}", json={"title": "Renamed since"}).raise_for_status()
    summary = {"summary": "So far.", "first_kept_message_id": "m1"}
    model.post(f"/v1/chats/{imported}/compaction", json=summary).raise_for_status()
    anothers = model.start_chat(learner="another")
    model.post(f"/v1/chats/{anothers}/inputs", json=text("Hello")).raise_for_status()
    page, asked = visit(model, TOKEN), len(provider.requests)
    for chat in (anothers, imported):
        before = state(model, chat)
        page.goto(f"/chats/{chat}")
        catch_up(page)
        expect(page.locator("#offer")).to_contain_text("still owes a reply")
        expect(button(page, "Continue")).to_be_visible(visible=chat == imported)
        assert (state(model, chat), len(provider.requests)) == (before, asked)
    provider.script(Reply("Where were we?"))
    press(page, "Continue")
    expect(page.locator("#messages")).to_contain_text("Where were we?")


def test_a_reader_who_scrolled_back_is_not_moved_by_the_reply(model, provider, visit):
    hold = Hold()
    provider.script(Reply("A line.\n\n" * 60 + "Half way.", hold, "\n\nMore." * 30))
    page = visit(model, TOKEN)
    page.goto(f"/chats/{posed_chat(model)}")
    page.fill("#text", "if x:\n    y")
    press(page, "Ask for a hint")
    expect(page.locator("#draft")).to_contain_text("Half way.")
    assert "if x:\n    y" in page.inner_text(".is-thinking")
    page.locator("#thread").evaluate("thread => thread.scrollBy(0, -600)")
    before = page.locator("#messages").bounding_box()["y"]
    hold.release()
    page.wait_for_selector("main:not(.busy)")
    assert page.locator("#messages").bounding_box()["y"] == pytest.approx(before, abs=2)
