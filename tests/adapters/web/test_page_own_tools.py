"""The page with a host's tools, questions and retractions."""

from playwright.sync_api import expect

from support.browser import catch_up, press, token_of
from support.chats import text
from support.needs import ROOT
from support.own_tools import ROLES, ask, grade, post, show, step
from support.page_chats import state
from support.provider import Provider
from support.server import serving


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
    expect(page.get_by_text("another app tutors this chat")).to_be_visible()
    expect(page.locator("#text")).to_be_hidden()
    expect(page.locator("#dock").get_by_role("button")).to_have_count(0)
    step(deck, chat, grade())
    post(deck, chat, "results", call_id="g", text="Graded.")
    catch_up(page)
    expect(page.locator(".is-conclusion .pill.good")).to_have_text("Solved")
    expect(page.locator(".solution")).to_contain_text("SECRET")


def test_with_the_hosts_agent_as_tutor_a_declared_problem_can_be_answered(sqlite_db, visit):
    env = {"OPENAI_API_KEY": "x", "PYTHONPATH": str(ROOT / "examples")}
    with (
        Provider() as provider,
        serving(
            sqlite_db,
            "--agent",
            "pydantic_ai_agent:agent",
            OPENAI_BASE_URL=provider.openai_url,
            **env,
        ) as server,
    ):
        chat = server.start_chat(learner="quizzed", tool_roles=ROLES)
        step(server, chat, show())
        post(server, chat, "results", call_id="q", text="Shown.")
        page = visit(server, token_of(server, "quizzed"))
        page.goto(f"/chats/{chat}")
        page.fill("#text", "2+2 is")
        for option in ("<b>three</b>", "four"):
            page.get_by_role("button", name=option).click()
            expect(page.locator("#text")).to_have_value(f"2+2 is\n{option}")
        expect(page.get_by_role("button", name="Commit answer")).to_be_enabled()
        page.close()
