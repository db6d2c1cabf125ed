"""The page with a host's tools, questions and retractions."""

from playwright.sync_api import expect

from support.browser import catch_up, press, token_of
from support.chats import text
from support.own_tools import ROLES, ask, grade, post, show, step
from support.page_chats import state


def test_a_question_is_answered_and_retracted_words_leave(deck, visit):
    chat = deck.start_chat(learner="asked", tool_roles={"questions": ROLES["questions"]})
    post(deck, chat, "inputs", **text("Hi."))
    step(deck, chat, text("Rude."))
    page = visit(deck, token_of(deck, "asked"))
    page.goto(f"/chats/{chat}")
    thread = page.locator("#messages")
    expect(thread).to_contain_text("Rude.")
    post(deck, chat, "retraction")
    step(deck, chat, ask())
    catch_up(page)
    expect(thread).to_contain_text("Are you sure?")
    expect(thread).not_to_contain_text("Rude.")
    expect(thread).to_contain_text("Hi.")
    page.fill("#text", "Quite.")
    press(page, "Answer")
    expect(page.locator(".is-answer")).to_contain_text("Quite.")
    assert state(deck, chat)["calls"]["dangling"] == 0


def test_a_declared_problem_and_its_verdict(deck, visit):
    chat = deck.start_chat(learner="quizzed", tool_roles=ROLES)
    step(deck, chat, show())
    post(deck, chat, "results", call_id="q", text="Shown.")
    page = visit(deck, token_of(deck, "quizzed"))
    page.goto(f"/chats/{chat}")
    expect(page.locator("#problem .choices li")).to_have_text(["<b>three</b>", "four"])
    page.fill("#text", "2+2 is")
    for option in ("<b>three</b>", "four"):
        page.get_by_role("button", name=option).click()
        expect(page.locator("#text")).to_have_value(f"2+2 is\n{option}")
    press(page, "Commit answer")
    expect(page.locator("#error")).to_contain_text("another app tutors this chat")
    step(deck, chat, grade())
    post(deck, chat, "results", call_id="g", text="Graded.")
    expect(page.locator(".is-conclusion .pill.good")).to_have_text("Solved")
    expect(page.locator(".solution")).to_contain_text("SECRET")
