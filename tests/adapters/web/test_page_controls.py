"""Photos, Stop, edit, regenerate and a question's options, and the page on a phone."""

import base64
import io
import json

from PIL import ExifTags, Image
from playwright.sync_api import expect

from support.browser import PHONE, button, press, token_of
from support.chats import call, text
from support.own_tools import post, step
from support.page_chats import posed_chat, state
from support.pictures import picture
from support.provider import Hold, Reply
from tutorlog import TutorLog


def opened(visit, server, chat, **device):
    page = visit(server, token_of(server, "learner"), **device)
    page.goto(f"/chats/{chat}")
    page.wait_for_selector("body.ready")
    return page


def a_file(name, content):
    return {"name": name, "mimeType": f"image/{name.rpartition('.')[2]}", "buffer": content}


def test_a_phones_photo_is_kept_in_the_draft_and_arrives_upright(model, provider, visit):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    large = base64.b64decode(picture(2000, 1500, "JPEG", noisy=True, exif=exif)["data"])
    small = base64.b64decode(picture()["data"])
    chat = posed_chat(model, learner="learner")
    page = opened(visit, model, chat)
    with page.expect_file_chooser() as choosing:
        button(page, "Attach a photo").press("Enter")
    heic = a_file("IMG_1.heic", b"\0\0\0\x18ftypheic")
    choosing.value.set_files([a_file("a.png", small), heic, *[a_file("b.jpeg", large)] * 3])
    expect(page.locator("#tray img")).to_have_count(4)
    expect(page.locator("#error")).to_contain_text("cannot read “IMG_1.heic”")
    button(page, "Remove photo").first.click()
    page.reload()
    expect(page.locator("#tray img")).to_have_count(3)

    provider.script(Reply("I see."))
    press(page, "Commit answer")
    expect(page.locator(".is-reply")).to_contain_text("I see.")
    expect(page.locator("#tray img")).to_have_count(0)
    button(page, "Photo 2 of 3").press("Enter")
    shown = page.request.get(page.locator("#viewer[open] img").get_attribute("src"))
    width, height = Image.open(io.BytesIO(shown.body())).size
    assert round(width / height, 2) == 0.75
    page.keyboard.press("Escape")
    expect(button(page, "Photo 2 of 3")).to_be_focused()


def test_photos_are_pasted_and_dropped_up_to_the_limit(model, visit):
    page = opened(visit, model, model.start_chat(learner="learner"))
    give = """(box, [data, count, isPaste]) => {
        const files = new DataTransfer();
        const bytes = Uint8Array.from(atob(data), (letter) => letter.charCodeAt(0));
        while (count--) files.items.add(new File([bytes], "a.png", {type: "image/png"}));
        const event = {clipboardData: files, dataTransfer: files, bubbles: true};
        const made = isPaste ? new ClipboardEvent("paste", event) : new DragEvent("drop", event);
        box.dispatchEvent(made);
    }"""
    page.locator("#text").evaluate(give, [picture()["data"], 1, True])
    expect(page.locator("#tray img")).to_have_count(1)
    page.locator("#text").evaluate(give, [picture()["data"], 8, False])
    expect(page.locator("#error")).to_contain_text("up to 8 photos")
    expect(page.locator("#tray img")).to_have_count(8)


def test_stop_regenerate_and_edit(model, provider, visit):
    hold, chat = Hold(), model.start_chat(learner="learner")
    provider.script(Reply("A long ", hold, "story."), Reply("Briefly."), Reply("Of halves."))
    page = opened(visit, model, chat)
    thread, box = page.locator("#messages"), page.locator("#text")
    box.fill("Thirds?")
    box.press("Enter")
    expect(page.locator("#draft")).to_contain_text("A long")
    button(page, "Stop").press("Enter")
    expect(thread.locator(".is-reply")).to_have_text("Tutor: A long Reply stopped")
    expect(button(page, "Stop")).to_be_hidden()
    assert not state(model, chat)["turn_running"]
    hold.release()

    press(page, "Regenerate")
    expect(thread.locator(".is-reply")).to_have_text(["Tutor: Briefly."])

    box.fill("Unsent")
    press(page, "Edit")
    box.press("Escape")
    press(page, "Edit")
    expect(box).to_have_value("Thirds?")
    box.fill("Halves?")
    page.reload()
    box.press("Enter")
    expect(thread.locator(".message")).to_have_text(["You: Halves?", "Tutor: Of halves."])
    assert "Thirds" not in json.dumps(provider.requests[-1])
    press(page, "Put back")
    expect(box).to_have_value("Unsent")


def test_a_stop_leaves_one_mark_with_or_without_words(model, provider, visit):
    chat = model.start_chat(learner="learner")
    page = opened(visit, model, chat)
    provider.script(Reply(silent := Hold()), Reply("So far ", Hold()))
    page.fill("#text", "Thirds?")
    press(page, "Send")
    silent.wait()
    button(page, "Stop").click()
    marks = page.get_by_text("Reply stopped").filter(visible=True)
    expect(marks).to_have_count(1)

    page.fill("#text", "Halves?")
    press(page, "Send")
    expect(page.locator("#draft")).to_contain_text("So far")
    with TutorLog(model.db) as elsewhere:
        elsewhere.stop(chat)
    expect(page.locator(".is-reply").last).to_contain_text("So far")
    expect(marks).to_have_count(2)


def test_a_stale_tab_cannot_edit_a_message_that_it_has_not_shown(model, visit):
    chat = model.start_chat(learner="learner")
    post(model, chat, "inputs", **text("First"))
    step(model, chat, text("Yes."))
    page = opened(visit, model, chat)
    page.route("**/update*", lambda route: route.fulfill(status=204))
    press(page, "Edit")
    post(model, chat, "inputs", **text("Second"))
    version = step(model, chat, text("No."))["state"]["version"]
    press(page, "Save and send")
    expect(page.locator("#error")).to_contain_text("moved on")
    expect(page.locator("#text")).to_have_value("First")
    assert state(model, chat)["version"] == version


def test_what_cannot_be_taken_back_is_not_offered(model, visit):
    page = opened(visit, model, posed_chat(model, learner="learner"))
    expect(page.locator(".is-text")).to_be_visible()
    assert button(page, "Edit").count() == button(page, "Regenerate").count() == 0


def test_each_waiting_question_is_answered_by_its_options(model, provider, visit):
    chat = model.start_chat(learner="learner", kind="teach")
    post(model, chat, "inputs", **text("Teach me."))
    first = call("quiz", "a", question="Which?", options=["$x^2$", '"One"'])
    step(model, chat, first, call("quiz", "b", question="Sure?", options=["Yes", "No"]))
    page = opened(visit, model, chat)
    page.fill("#text", "Unsent")
    page.get_by_role("button", name="No").click()
    expect(page.get_by_role("button", name="Yes")).to_be_disabled()
    provider.script(Reply("Good."))
    page.wait_for_selector("main:not(.busy)")
    page.get_by_role("button", name='"One"').press("Enter")
    expect(page.locator(".is-reply")).to_contain_text("Good.")
    expect(page.locator(".is-answer .bubble")).to_have_text(["No", '"One"'])
    expect(page.locator("#text")).to_have_value("Unsent")


def test_on_a_phone_tab_stays_in_the_drawer_and_commit_stays_in_sight(model, visit):
    page = opened(visit, model, posed_chat(model, learner="learner"), **PHONE)
    button(page, "Chats").press("Enter")
    expect(page.locator("#sidebar :focus")).to_have_count(1)
    for key in ("Tab", "Shift+Tab"):
        for _ in range(page.locator("#sidebar :is(a, button)").count() + 1):
            page.keyboard.press(key)
            assert page.locator("#sidebar :focus").count() == 1
    page.keyboard.press("Escape")
    expect(button(page, "Chats")).to_be_focused()

    # What the keyboard leaves of the screen.
    page.set_viewport_size({"width": 375, "height": 300})
    page.fill("#text", "A line of working\n" * 40)
    for part in (button(page, "Commit answer"), page.locator("#text")):
        expect(part).to_be_in_viewport(ratio=1)
