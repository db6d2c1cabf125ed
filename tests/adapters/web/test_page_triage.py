"""The operator's overview, and what they can do with a chat that it leads to."""

import json

import pytest
from playwright.sync_api import expect

from support.browser import PHONE, button, fits_the_screen, follow, press, token_of
from support.chats import case, record, reply, text, user
from support.server import TOKEN, serving
from tutorlog import TutorLog

ROWS = "#found tbody tr"


@pytest.fixture(scope="module")
def school(tmp_path_factory):
    """Two damaged chats, which are older than the sixty healthy ones."""
    db = tmp_path_factory.mktemp("triage") / "chats.db"
    with TutorLog(db) as log:
        stuck = {**case("stuck-slot"), "title": "<b>Stuck</b>"}
        log.import_record(stuck | {"id": "stuck"}, learner="ada", tenant="north")
        log.import_record(stuck | {"id": "a/b?"}, learner="bo", tenant="south")
        for n in range(60):
            said = (
                {**each, "timestamp": 1795000000000 + n} for each in (user("Hi"), reply(text("Hi")))
            )
            log.import_record(
                record(*said, id=f"fine-{n}", title="The same title"), learner=f"l-{n}"
            )
    with serving(db) as server:
        yield server


def test_damaged_chats_come_first_and_are_found_by_count_search_and_keyboard(school, visit):
    page = visit(school, TOKEN)
    follow(page.get_by_role("link", name="Triage"))
    rows = page.locator(ROWS)
    expect(rows).to_have_count(50)
    expect(page.locator(f"{ROWS}:nth-child(-n+2) th a")).to_have_text(["<b>Stuck</b>"] * 2)
    expect(rows.first).to_contain_text("Frozen gate ×2")  # noqa: RUF001
    expect(page.locator("#needs_attention")).to_have_text("2 Need attention")

    page.click("#further")
    expect(rows).to_have_count(62)
    follow(rows.last.locator("th a"))
    page.go_back()
    expect(rows).to_have_count(62)
    expect(rows.last).to_be_in_viewport()

    page.get_by_role("link", name="Frozen gate 2").press("Enter")
    expect(rows).to_have_count(2)
    page.keyboard.press("/")
    page.keyboard.type("ADA")
    expect(rows).to_have_count(1)
    page.go_back()
    expect(rows).to_have_count(50)
    page.go_forward()
    expect(rows).to_have_count(1)
    page.locator("#q").press("ArrowDown")
    page.keyboard.press("Enter")
    page.wait_for_url("**/chats/stuck/replay")


def test_a_read_token_sees_its_tenant_and_can_change_nothing(school, visit):
    minted = school.post("/v1/tokens", json={"scope": "read", "tenant": "north"})
    page = visit(school, minted.json()["token"], **PHONE, color_scheme="dark")
    expect(page.locator(ROWS)).to_have_count(1)
    expect(page.locator("#frozen_gate")).to_have_text("Frozen gate 1")
    assert fits_the_screen(page)
    follow(page.locator("#found-stuck"))
    expect(page.locator("#messages")).to_be_visible()
    expect(page.locator("#manage, #imports")).to_have_count(0)
    assert page.goto("/triage?tenant=south").status == 403

    learner = {"Authorization": f"Bearer {token_of(school, 'l-1')}"}
    assert [school.get(p, headers=learner).status_code for p in ("/triage", "/progress")] == [
        403
    ] * 2


def test_a_chat_is_downloaded_repaired_and_erased_after_a_second_press(deck, visit):
    deck.post("/v1/imports", json={**case("dangling-pose"), "id": "to/erase"}).raise_for_status()
    page = visit(deck, TOKEN, **PHONE)
    page.goto("/triage?q=to/erase")
    follow(page.locator(f"{ROWS} th a"))
    press(page, "Download or erase")
    with page.expect_download() as download:
        page.get_by_role("link", name="anthropic").click()
    history = download.value.path().read_text()
    assert (
        json.loads(history) == deck.get("/v1/chats/to%2Ferase/transcript?format=anthropic").json()
    )
    assert '"tool_result"' in history

    press(page, "Erase this chat…")
    expect(button(page, "Cancel")).to_be_focused()
    assert deck.get("/v1/chats/to%2Ferase").is_success
    press(page, "Erase for good")
    expect(page.locator("#found")).to_contain_text("No chat matches")
    assert deck.get("/v1/chats/to%2Ferase").is_client_error
