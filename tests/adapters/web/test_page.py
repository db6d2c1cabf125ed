"""The page as a learner uses it, with the deck tutor."""

from urllib.parse import quote

import httpx
from playwright.sync_api import expect

from support.browser import PHONE, before_the_scripts, button, catch_up, follow, press, token_of
from support.chats import pose, record, reply, result, text, user
from support.page_chats import posed_chat, state
from support.server import TOKEN

# Tests share a server, and this keeps a record on the first page of its sidebar.
ON_TOP = {"updatedAt": "2999-01-01T00:00:00.000Z"}


def test_a_practice_from_picks_to_dismissal(deck, visit):
    page = visit(deck, token_of(deck, "practiser"))
    expect(page.locator("main")).to_contain_text("Deck tutor (no model)")
    page.get_by_label("Geometry").check()
    page.get_by_label("Probability").check()
    expect(page.locator("#picked")).to_contain_text("2 picked")
    press(page, "Clear")
    expect(page.locator("#picked")).to_be_hidden()
    expect(page.locator("input:checked")).to_have_count(0)
    page.get_by_label("Fractions").check()
    press(page, "Start practising")

    card, thread = page.locator("#problem"), page.locator("#messages")
    expect(card.locator("mfrac")).to_have_count(2)
    expect(thread).to_contain_text("Practising Fractions")
    expect(page.locator("#rows li")).to_have_count(1)
    expect(page.locator("#rows li")).to_contain_text("Problem waiting")
    press(page, "Ask for a hint")
    expect(thread).to_contain_text("Hint 1 of 2")
    page.fill("#text", "7/12")
    page.reload()
    expect(card).to_be_visible()
    expect(page.locator("#text")).to_have_value("7/12")
    expect(thread).not_to_contain_text("common denominator")

    press(page, "Commit answer")
    expect(thread).to_contain_text("Solved with hints")
    expect(page.locator(".solution")).to_contain_text("common denominator")
    expect(page.locator(".is-problem")).to_be_visible()
    expect(card).to_be_hidden()
    expect(page.locator("#text")).to_have_value("")
    press(page, "Next problem")
    expect(card).to_be_visible()

    chat = page.url.rpartition("/")[2]
    before = state(deck, chat)["version"]
    press(page, "Dismiss")
    expect(thread).to_contain_text("Problem dismissed")
    page.reload()
    catch_up(page)
    expect(card).to_have_count(0)
    assert state(deck, chat)["version"] == before + 1


def test_by_keyboard_alone(deck, visit):
    page = visit(deck, token_of(deck, "typist"))
    keys = page.keyboard
    for key in ("Tab", "Enter", "M", "e", "Tab", "Space", "Enter"):
        keys.press(key)
    page.wait_for_selector("main:not(.busy) #problem")
    for key in ("Tab", "Tab", "Enter"):
        keys.press(key)
    page.wait_for_selector("main:not(.busy) .is-reply:has-text('Hint 1')")
    for key in (*"7/12", "Enter"):
        keys.press(key)
    expect(button(page, "Next problem")).to_be_visible()
    keys.press("Shift+Tab")
    keys.press("Enter")
    expect(page.locator("#problem")).to_be_visible()
    expect(page.locator("#text")).to_be_focused()
    expect(page.locator("h1")).to_have_text("Me")


def test_on_a_phone_the_chats_are_in_a_drawer_and_nothing_overflows(deck, visit):
    wide = reply(text("$$" + "x+" * 200 + "x$$\n\n" + "w" * 300))
    deck.post(
        "/v1/imports", json=record(user("w" * 300), wide, id="wide", title="w" * 300) | ON_TOP
    )
    page = visit(deck, TOKEN, **PHONE)
    expect(page.locator("#sidebar")).to_be_hidden()
    press(page, "Chats")
    follow(page.locator("#row-wide"))
    for pane in ("#thread", "#log"):
        for element in (page.locator(pane), page.locator("main")):
            assert element.evaluate("element => element.scrollWidth") == 375
        follow(page.get_by_role("link", name="Replay"))


def test_headers_of_practice_and_teach_chats(deck, visit):
    page = visit(deck, TOKEN)
    tag, chip, ring = (page.locator(f"#heading .{name}") for name in ("tag", "phase", "coverage"))
    page.goto("/chats/example-clean-pose")
    assert (tag.inner_text(), chip.count(), ring.count()) == ("Practice", 0, 0)
    chat = deck.start_chat(kind="teach")
    page.goto(f"/chats/{chat}")
    assert (tag.count(), chip.inner_text(), ring.count()) == (0, "Probe", 0)
    deck.patch(f"/v1/chats/{chat}", json={"coverage": 0})
    catch_up(page)
    expect(ring).to_have_text("0%")


def test_the_sidebar_is_live_paged_and_filtered(deck, visit):
    posed_chat(deck, learner="busy", title="Oldest")
    for number in range(30):
        deck.start_chat(learner="busy", title=f"Chat {number}")
    page = visit(deck, token_of(deck, "busy"))
    titles = page.locator(".row-title")
    expect(titles).to_have_count(30)
    press(page, "Show more")
    expect(titles.last).to_have_text("Oldest")
    deck.start_chat(learner="busy", title="Newest")
    expect(titles.first).to_have_text("Newest")
    expect(titles).to_have_count(32)
    press(page, "Waiting")
    expect(titles).to_have_text(["Oldest"])


def test_nothing_typed_before_the_scripts_arrive_is_lost(deck, visit):
    page = visit(deck, TOKEN)
    with before_the_scripts(page, "/"):
        page.fill("#topic", "Early")
        page.get_by_label("Fractions").check()
        page.press("#topic", "Enter")
        expect(button(page, "Start practising")).to_have_css("pointer-events", "none")
    press(page, "Start practising")
    expect(page.locator("h1")).to_have_text("Early")
    expect(page.locator("#messages")).to_contain_text("Practising Fractions")

    page.wait_for_selector("main:not(.busy) #problem")
    page.fill("#text", "12")
    for early, whole in [("1", "12"), ("123", "123"), ("45", "123\n45")]:
        with before_the_scripts(page, page.url):
            page.fill("#text", early)
            button(page, "Commit answer").press("Enter")
        page.wait_for_selector("body.ready")
        expect(page.locator("#text")).to_have_value(whole)
    page.reload()
    expect(page.locator("#text")).to_have_value("123\n45")


def test_markup_stays_text_and_any_id_works(deck, visit):
    markup, chat = '"><img src=x onerror=alert(1)>', 'a/b %2F?#"<é'
    words = f"{markup} $\\text{{{markup}}}$ ![]({deck.url}/x) [a](javascript:alert(1))"
    posing = reply(text(words), pose(markup, statement=words))
    imported = record(user(words), posing, result(markup, "problem"), id=chat, title=markup)
    deck.post("/v1/imports", json=imported | ON_TOP).raise_for_status()
    page = visit(deck, TOKEN)
    page.goto(f"/chats/{quote(chat, safe='')}")
    for place in (
        "h1",
        "#problem",
        "#problem mtext",
        ".is-text",
        ".is-reply",
        "#rows [aria-current]",
    ):
        expect(page.locator(place).first).to_contain_text(markup)
    expect(page.locator("main img, #rows img, [href^=javascript]")).to_have_count(0)
    press(page, "Dismiss")
    expect(page.locator("#messages")).to_contain_text("Problem dismissed")
    follow(page.get_by_role("link", name="Replay"))
    expect(page.locator("#timeline")).to_contain_text(markup)
    expect(page.locator("main img")).to_have_count(0)


def test_every_route_is_guarded(deck):
    own = posed_chat(deck, learner="own")
    views = ["/chats/{}", "/chats/{}/replay"]
    views += [f"/page/chats/{{}}/{piece}" for piece in ("update", "turn", "earlier?cursor=9")]
    with httpx.Client(base_url=deck.url, trust_env=False) as client:
        for path in ["/", "/page/chats", *views]:
            assert client.get(path.format(own)).status_code == 401
        client.get("/", params={"token": token_of(deck, "own")})
        assert [client.get(v.format(own)).status_code for v in views] == [200, 403, 200, 200, 200]
        others = [client.get(view.format("example-clean-pose")).status_code for view in views]
        assert others == [404, 403, 404, 404, 404]
        assert "default-src 'none'" in client.get("/").headers["content-security-policy"]
        assert "example-clean-pose" not in client.get("/page/chats").text

        def write(path, site):
            return client.post(path, json=text("Hi"), headers={"Sec-Fetch-Site": site}).status_code

        assert write(f"/page/chats/{own}/turns", "cross-site") == 403
        assert write("/page/chats/example-clean-pose/turns", "same-origin") == 404
        assert write("/page/imports?name=a", "same-origin") == 403
    assert all(
        p.startswith(("/v1", "/he", "/me")) for p in deck.get("/openapi.json").json()["paths"]
    )


def test_a_stale_tab_is_told_plainly_and_an_erased_chat_leaves_nothing(deck, visit):
    chat = posed_chat(deck)
    page = visit(deck, TOKEN)
    page.goto(f"/chats/{chat}")
    page.fill("#text", "My private working")
    page.route("**/update*", lambda route: route.fulfill(status=204))
    call = state(deck, chat)["active_problem"]["call_id"]
    deck.post(f"/v1/chats/{chat}/dismissal", json={"problem_call_id": call}).raise_for_status()
    press(page, "Commit answer")
    expect(page.get_by_role("alert")).to_contain_text("the chat had moved on")
    expect(page.locator("#text")).to_have_value("My private working")

    deck.delete(f"/v1/chats/{chat}").raise_for_status()
    page.unroute("**/update*")
    expect(page.locator("h1")).to_have_text("Nothing here")
    assert "private" not in page.evaluate("JSON.stringify(localStorage)")
