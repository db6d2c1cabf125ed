"""The deck tutor's rules, the same in the page and in the terminal."""

from playwright.sync_api import expect

from support.browser import PHONE, press, token_of
from tutorlog import DeckTutor
from tutorlog.adapters.cli.practice_session import PracticeSession

PICKS = [{"id": "geometry", "name": "Geometry"}]
# What is typed, the button or its command, and what the tutor then says.
DIALOGUE = [
    ("48 + 67 = 115", "Ask for a hint", "Hint 1 of 2"),
    ("Solution:", "Commit answer", "cannot read that"),
    ("65 is the answer", "Commit answer", "Correct, with 1 hint."),
    ("Why is it 180?", "Send", "cannot answer questions"),
    ("next one please", "Send", "Problem 2 of 4"),
    ("22.5 cm", "Commit answer", "not the unit"),
    ("", "Dismiss", "Problem 3 of 4"),
    ("12 meter", "Commit answer", "Correct."),
    ("", "Next problem", "Problem 4 of 4"),
    ("", "Dismiss", "You solved 2 of 4, 1 without a hint."),
    ("", "Next problem", "From the top."),
]


def test_in_the_page(deck, visit):
    chat = deck.start_chat(picks=PICKS, learner="drilled")
    page = visit(deck, token_of(deck, "drilled"), **PHONE)
    page.goto(f"/chats/{chat}")
    press(page, "Next problem")
    for typed, button, said in DIALOGUE:
        page.fill("#text", typed)
        press(page, button)
        if button == "Dismiss":
            press(page, "Next problem")
        expect(page.locator("#messages")).to_contain_text(said)
        page.wait_for_selector("main:not(.busy)")


def test_in_the_terminal(sqlite_log, monkeypatch, capsys):
    commands = {"Ask for a hint": "/work ", "Dismiss": "/skip"}

    def typing():
        for typed, button, said in DIALOGUE:
            capsys.readouterr()
            yield commands.get(button, "") + typed
            assert said in capsys.readouterr().out
        yield "/quit"

    lines = typing()
    monkeypatch.setattr("builtins.input", lambda prompt: next(lines))
    PracticeSession(sqlite_log, sqlite_log.start_chat(picks=PICKS).id, DeckTutor()).run()
