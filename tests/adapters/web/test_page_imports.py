"""Files and folders dropped on the page, and the report of their import."""

import json

from playwright.sync_api import expect

from support.browser import PHONE, button, fits_the_screen, follow, press
from support.chats import case, record, reply, text, user
from support.server import TOKEN


def drop(page, *paths):
    """Through the browser itself: a script cannot make the entry of a folder."""
    page.wait_for_selector("body.ready")
    devtools = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(path) for path in paths], "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        devtools.send("Input.dispatchDragEvent", {"type": kind, "x": 600, "y": 20, "data": data})


def test_a_dropped_folder_reports_totals_and_failures_first_and_outlasts_back(
    deck, visit, tmp_path
):
    folder = tmp_path / "logs"
    (folder / "deeper").mkdir(parents=True)
    chats = (
        record(user("Hi"), reply(text("Hi")), id=f"many-{n}", title=f"T{n}") for n in range(60)
    )
    (folder / "deeper/many.jsonl").write_text("\n".join(map(json.dumps, chats)))
    (folder / "stuck.json").write_text(json.dumps({**case("stuck-slot"), "id": "dropped"}))
    for name in ("z<b>.json", "notes.txt", ".hidden.json"):
        (folder / name).write_text("{")
    page = visit(deck, TOKEN)
    page.goto("/triage")
    drop(page, folder)

    expect(page.locator("#import-totals")).to_have_text("61 chats from 3 files 61 new · 1 failed")
    expect(page.locator("#imports summary:visible")).to_have_text(
        ["Failed 1", "With findings 1", "Clean 60", "Other files, left out 1"]
    )
    expect(page.locator("#import-failed li")).to_contain_text("logs/z<b>.json")
    expect(page.locator("#import-failed li")).to_contain_text("cut short")
    expect(page.locator("#found-dropped")).to_be_attached()
    page.locator("#import-clean summary").press("Enter")
    press(page, "Show all 60")
    expect(button(page, "Choose files")).to_be_in_viewport()
    follow(page.locator("#import-clean a").last)
    expect(page.locator("h1")).to_have_text("T59")
    expect(page.locator("#imports")).to_be_hidden()
    page.go_back()
    expect(page.locator("#import-clean a").last).to_be_in_viewport()
    expect(page.locator("#import-clean a")).to_have_count(60)


def test_a_chosen_folder_is_read_as_saved_and_a_second_import_changes_nothing(
    deck, visit, tmp_path
):
    history = [{"role": "user", "content": "Dropped in UTF-16"}]
    (tmp_path / "history.json").write_text(json.dumps(history), "utf-16")
    page = visit(deck, TOKEN, **PHONE, color_scheme="dark")
    press(page, "Chats")
    press(page, "Import records")
    page.set_input_files("#folder", tmp_path)
    expect(page.locator("#import-totals")).to_have_text("1 chat from 1 file 1 new")
    page.set_input_files("#files", tmp_path / "history.json")
    expect(page.locator("#import-totals")).to_have_text("1 chat from 1 file 1 unchanged")
    assert fits_the_screen(page)
    page.locator("#import-findings a", has_text="Unanswered input").click()
    expect(page.locator("#timeline")).to_contain_text("Dropped in UTF-16")
