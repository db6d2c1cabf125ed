"""The service's side of the page: the replay view, and dropped records."""

import json

from playwright.sync_api import expect

from support.browser import (
    before_the_scripts,
    button,
    follow,
    press,
)
from support.chats import conclude, pose, record, reply, result, user
from support.server import TOKEN


def test_the_stuck_slot_has_no_card_and_its_findings_lead_to_their_events(deck, visit):
    page = visit(deck, TOKEN)
    page.goto("/chats/example-stuck-slot")
    expect(page.locator("#messages")).to_contain_text("the slot will not clear")
    expect(page.locator("#problem")).to_have_count(0)
    assert "Divide" not in page.content()

    press(page, "Findings")
    page.wait_for_selector("#row-example-stuck-slot[href*=replay]")
    expect(page.locator("#row-example-clean-pose")).to_have_count(0)
    follow(page.locator("#row-example-stuck-slot"))
    expect(page.locator(".finding h3")).to_have_text(["Frozen gate", "Phantom problem"])
    expect(page.locator("#true-reading")).to_contain_text("No problem")
    expect(page.locator("#blind-reading")).to_contain_text("Divide 3/4 by 9/8.")
    assert [page.locator(f".moment.{mark}").count() for mark in ("acked", "errored")] == [3, 2]
    page.locator("#findings a").first.click()
    expect(page.locator("#blind-reading")).to_contain_text("Multiply")
    expect(page.locator(".moment[aria-current]")).to_contain_text("errored")
    page.click("#event-4")
    page.keyboard.press("ArrowDown")
    expect(page.locator("#true-reading")).to_contain_text("Add 1/3 and 1/4.")
    expect(page.locator("#event-5")).to_be_focused()


def test_a_chat_of_2000_messages_is_paged_in_both_views(deck, visit):
    messages = []
    for n in range(400):
        posing = [
            user(f"Round {n}"),
            reply(pose("p", statement=f"Sum {n}")),
            result("p", "problem"),
        ]
        messages += [*posing, reply(conclude("c")), result("c", "conclude")]
    deck.post("/v1/imports", json=record(*messages, id="long")).raise_for_status()
    page = visit(deck, TOKEN)
    page.goto("/chats/long")
    expect(page.locator(".message")).to_have_count(40)
    expect(page.locator(".message").last).to_be_in_viewport()
    button(page, "Show earlier messages").scroll_into_view_if_needed()
    first = page.locator(".message").first.get_attribute("data-position")
    press(page, "Show earlier messages")
    expect(page.locator(".message")).to_have_count(80)
    expect(page.locator(f".message[data-position='{first}']")).to_be_in_viewport()

    follow(page.get_by_role("link", name="Replay"))
    page.locator("#scrubber").fill("1405")
    expect(page.locator("#true-reading")).to_contain_text("Sum 200")
    expect(page.locator(".moment")).to_have_count(100)
    expect(page.locator("#event-1405")).to_be_in_viewport()
    timeline = page.query_selector("#timeline")
    press(page, "Next event")
    expect(page.locator("#then h2")).to_contain_text("After event 1406")
    expect(page.locator(".moment[aria-current]")).to_have_id("event-1406")
    assert timeline.evaluate("timeline => timeline.isConnected")


def test_the_slider_can_be_moved_before_the_scripts_arrive(deck, visit):
    page = visit(deck, TOKEN)
    with before_the_scripts(page, "/chats/example-stuck-slot/replay"):
        page.locator("#scrubber").fill("5")
    expect(page.locator("#then h2")).to_contain_text("After event 5")
    expect(page.locator(".moment[aria-current]")).to_have_id("event-5")


def test_dropped_files_are_imported_or_told_why_not(deck, visit):
    history = json.dumps([{"role": "user", "content": "Dropped in UTF-16"}]).encode("utf-16")
    page = visit(deck, TOKEN)
    files = page.evaluate_handle(
        """files => {
            const dropped = new DataTransfer();
            for (const [name, bytes] of files) dropped.items.add(new File([new Uint8Array(bytes)], name));
            return dropped;
        }""",  # noqa: E501
        [["<b>.json", list(b"{")], ["history.json", list(history)]],
    )
    page.dispatch_event("main", "drop", {"dataTransfer": files})
    expect(page.locator(".file").first).to_contain_text("<b>.json")
    expect(page.locator(".file").first).to_contain_text("cut short")
    page.locator(".file a", has_text="1 finding").click()
    expect(page.locator("#timeline")).to_contain_text("Dropped in UTF-16")
