"""The service's side of the page: the replay view, and the list's filters."""

from playwright.sync_api import expect

from support.browser import (
    before_the_scripts,
    button,
    follow,
    press,
)
from support.chats import conclude, pose, record, reply, result, text, user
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


def test_waiting_lists_questions_too_and_lasts_from_chat_to_replay(deck, visit):
    page = visit(deck, TOKEN)
    page.goto("/chats/example-clean-pose")
    press(page, "Waiting")
    expect(page.locator("#row-example-stuck-slot")).to_have_count(0)
    expect(page.locator("#rows")).to_contain_text("Waiting for input")
    expect(page.locator("#rows")).to_contain_text("Problem waiting")
    for view in ("Replay", "Chat"):
        follow(page.get_by_role("link", name=view, exact=True))
        expect(button(page, "Waiting")).to_have_attribute("aria-pressed", "true")


def test_every_finding_has_a_link(deck, visit):
    strays = [result(f"lost-{n}", "search") for n in range(15)]
    deck.post("/v1/imports", json=record(user("Hi"), *strays, id="strays")).raise_for_status()
    page = visit(deck, TOKEN)
    page.goto("/chats/strays/replay?at=1")
    page.get_by_text("3 more").click()
    links = page.locator("#findings a:visible")
    expect(links).to_have_count(15)
    links.last.click()
    expect(page.locator("#then pre")).to_contain_text("lost-14")
    expect(links).to_have_count(15)


def test_a_live_replay_keeps_up_and_a_healthy_call_is_no_difference(deck, visit):
    chat = deck.start_chat()
    page = visit(deck, TOKEN)
    page.goto(f"/chats/{chat}/replay?at=abc")
    expect(page.locator("#misread")).to_contain_text("“abc” is not an event")

    def step(*blocks):
        body = {"format": "record", "message": reply(*blocks)}
        version = deck.post(f"/v1/chats/{chat}/steps", json=body).json()["state"]["version"]
        page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
        return version

    acked = step(pose())
    expect(page.locator("#then h2")).to_have_text(f"After event {acked} of {acked}")
    expect(page.locator("#then .pill")).to_have_text("Readings agree")
    press(page, "Previous event")
    expect(page.locator("#then .pill")).to_have_text("Awaiting its result")
    expect(page.locator(".reading.wrong")).to_have_count(0)
    newest = step(text("Take your time."))
    expect(page.locator("#then h2")).to_have_text(f"After event {acked - 1} of {newest}")
    expect(page.locator("#timeline")).to_contain_text("Take your time.")
