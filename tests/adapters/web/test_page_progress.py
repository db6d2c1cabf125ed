"""A learner's skills and review, and the operator's totals."""

import time

import pytest
from playwright.sync_api import expect

from support.browser import PHONE, button, fits_the_screen, follow, token_of
from support.chats import conclude, pose, record, reply, result
from support.server import TOKEN
from tutorlog.adapters.tutor.deck.tutor import DeckTutor

DUE, FRESH = DeckTutor().picks[1:3]


@pytest.fixture(scope="module", autouse=True)
def practice(deck):
    model = {"provider": "openai", "model": "gpt-4o", "usage": {"input": 100_000, "output": 500}}
    for learner, skill, outcome, days_ago in [
        ("ada", DUE.id, "solved", 20),
        ("ada", "<i>Not in the deck</i>", "movedOn", 5),
        ("ada", FRESH.id, "solved", 0),
        ("bo", DUE.id, "surrendered", 5),
    ]:
        messages = [
            reply(pose(target=[skill]), **model),
            result("p1", "problem"),
            reply(conclude(outcome=outcome), **model),
            result("c1", "conclude"),
        ]
        when = {"timestamp": int(time.time() - days_ago * 86400) * 1000}
        chat = record(*(each | when for each in messages), id=f"{learner}-{days_ago}")
        deck.post("/v1/imports", json={"record": chat, "learner": learner}).raise_for_status()


def test_the_operator_sees_skills_across_learners_and_usage_by_day(deck, visit):
    page = visit(deck, TOKEN, **PHONE, color_scheme="dark")
    assert page.goto("/progress").ok, deck.logs()
    row = page.locator("#skill-totals tr", has_text=DUE.name)
    expect(row.locator("td")).to_have_text(["50% solved", "2", "2", ""])
    model = page.locator("#usage tr", has_text="gpt-4o").locator("td")
    expect(model).to_have_text(["8", "800,000", "0", "4,000", "$2.04"])
    assert fits_the_screen(page)

    page.goto("/triage?learner=ada")
    follow(page.get_by_role("link", name="Skills and usage"))
    expect(page.locator(".skill-card")).to_have_count(3)
    expect(page.locator("figure rect")).to_have_count(3)
    follow(page.get_by_role("link", name="7 days"))
    expect(page.locator("figure rect")).to_have_count(2)
    expect(model.first).to_have_text("4")


def test_a_learner_sees_what_is_due_and_reviews_it_in_one_press(deck, visit):
    page = visit(deck, token_of(deck, "ada"), **PHONE)
    expect(page.locator(".skill-card.due strong")).to_have_text(
        [DUE.name, "<i>Not in the deck</i>"]
    )
    fresh = page.locator(".skill-card:not(.due)")
    expect(fresh).to_contain_text(FRESH.name)
    expect(fresh.get_by_role("img")).to_have_accessible_name("Recall 100%")
    assert fits_the_screen(page)

    button(page, "Review 1 of them").press("Enter")
    expect(page.locator("#problem")).to_be_visible()
    expect(page.locator("h1")).to_have_text(f"Review: {DUE.name}")
    chat = page.url.rpartition("/")[2]
    assert DUE.id in deck.get("/v1/attempts", params={"chat": chat}).json()["items"][0]["targets"]
