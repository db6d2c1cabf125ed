"""A learner's photos: stored small and clean, referred to by messages, and served safely."""

import base64
import io
import struct
import zlib
from pathlib import Path

import pytest
from PIL import Image

from support.chats import cli, pose, record, reply, user
from support.pictures import opened, picture
from support.server import serving
from support.turns import said, turn
from tutorlog import InvalidInput, Refused, TutorLog, UnknownImage
from tutorlog.adapters.store import history


def photo(*size, kind="JPEG", **options):
    return {k: v for k, v in picture(*size, kind=kind, **options).items() if k != "type"}


def sent(*images, **more):
    return {"type": "text", "images": list(images), **more}


def of_bytes(content, media_type="image/png"):
    return {"data": base64.b64encode(content).decode(), "mimeType": media_type}


def header_only(side):
    chunk = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    head = b"\x89PNG\r\n\x1a\n\0\0\0\x0d" + chunk + struct.pack(">I", zlib.crc32(chunk))
    return of_bytes(head + b"\0\0\0\0IDAT")


def test_a_photo_is_a_submission_stored_upright_small_and_without_its_place(log):
    exif = Image.Exif()
    exif[0x0112], exif[0x8825] = 6, {1: "N"}
    chat = log.start_chat().id
    log.record_step(chat, reply(pose()))
    work = sent(photo(2400, 1200, noisy=True, exif=exif), type="thinking", problem_call_id="p1")
    state = log.send(chat, work, idempotency_key="k")
    assert log.send(chat, work, idempotency_key="k") == state
    assert log.attempts(chat)[0].submissions == 1
    message = log.messages(chat)[-1]
    file = log.image(chat, message.position, 0)
    stored = Image.open(io.BytesIO(file.content))
    assert (message.kind, message.text, file.mime_type) == ("thinking", "", "image/jpeg")
    assert stored.size == (message.images[0].width, message.images[0].height)
    assert stored.width < stored.height <= 1568
    assert (dict(stored.getexif()), len(file.content) <= 300_000) == ({}, True)
    block = log.transcript(chat, "anthropic")["messages"][-1]["content"][-1]
    assert opened(block["source"]["data"]).size == stored.size
    twin = log.import_record({**log.export(chat), "id": "twin"}).id
    assert log.image(twin, log.messages(twin)[-1].position, 0) == file


@pytest.mark.parametrize("words", ["", 'é {"type":"image",', "long " * 3000])
def test_a_page_of_messages_does_not_read_the_bytes(log, monkeypatch, words):
    chat, read, decode = log.start_chat().id, [], history.events_from
    log.send(chat, sent(photo(400, 400, noisy=True), photo(kind="PNG"), text=words))
    monkeypatch.setattr(
        history, "events_from", lambda c, rows: read.extend(rows) or decode(c, rows)
    )
    (message,) = log.messages(chat)
    assert (message.text, [image.width for image in message.images]) == (words, [400, 2])
    assert (len(str(read)) < 1000) == (len(words) < 100)


@pytest.mark.parametrize(
    ("images", "cause"),
    [
        ([photo(), of_bytes(b"\0\0\0\x18ftypheic" + bytes(40))], "images.1 .*HEIC"),
        ([of_bytes(b"<svg onload='x'/>")], "SVG"),
        ([{**photo(), "data": photo(99, 99, noisy=True)["data"][:2000]}], "does not decode"),
        ([{**photo(), "data": "é"}], "base64"),
        ([header_only(9000)], "pixels"),
        ([header_only(50_000)], "pixels"),
        ([photo()] * 9, "8"),
        ([], "blank"),
    ],
)
def test_a_bad_photo_is_refused_with_its_cause(sqlite_log, images, cause):
    state = sqlite_log.start_chat()
    for command in (sqlite_log.send, sqlite_log.take_lease):
        with pytest.raises((InvalidInput, Refused), match=cause):
            command(state.id, sent(*images))
    assert sqlite_log.state(state.id) == state


@pytest.mark.parametrize(
    ("mode", "colour", "grey"), [("RGBA", (0, 0, 0, 0), 255), ("I;16", 32768, 128), ("1", 0, 0)]
)
def test_any_kind_of_pixel_keeps_its_look(sqlite_log, mode, colour, grey):
    Image.new(mode, (4, 4), colour).save(saved := io.BytesIO(), "PNG")
    state = sqlite_log.send(sqlite_log.start_chat().id, sent(of_bytes(saved.getvalue())))
    stored = Image.open(io.BytesIO(sqlite_log.image(state.id, state.version, 0).content))
    assert stored.getpixel((1, 1)) == (grey,) * 3


def test_only_what_a_learner_sees_is_served(sqlite_log):
    log, page = sqlite_log, {"type": "image", **of_bytes(b"<script>")}
    log.import_record(record(user([picture(), page]), reply(picture()), user([picture()])))
    first, *_, last = (message.position for message in log.messages("c"))
    log.send("c", {"type": "edit", "text": "No."})
    assert log.image("c", first, 0).mime_type == "image/png"
    for place in ((first, 1), (first, 2), (first + 1, 0), (last, 0), (0, 0), (999, 0)):
        with pytest.raises(UnknownImage):
            log.image("c", *place)


def test_a_learner_sends_a_large_photo_over_http_and_nobody_else_gets_it(sqlite_db):
    large = photo(2000, 1500, noisy=True, quality=95)
    assert len(large["data"]) > 3_000_000
    with serving(sqlite_db) as server:
        chat, own = (
            server.start_chat(learner="a", id="a/b").replace("/", "%2F"),
            server.learner("a"),
        )
        assert "cannot read a photo" in said(turn(server, chat, sent(large), headers=own))
        turn(server, chat, {"type": "next"})
        assert "cannot read a photo" in said(turn(server, chat, sent(photo()), headers=own))
        wordy = sent(photo(), text="x" * 2**20)
        assert server.post(f"/v1/chats/{chat}/inputs", json=wordy, headers=own).status_code == 413
        page = server.get(f"/v1/chats/{chat}/messages", headers=own)
        assert len(page.content) < 5000
        url = page.json()["items"][0]["images"][0]["url"]
        served = server.get(url, headers=own)
        assert served.headers["content-type"] == "image/jpeg"
        assert served.headers["x-content-type-options"] == "nosniff"
        assert server.get(url, headers=server.learner("b")).status_code == 404
        assert server.get(f"{url}1", headers=own).status_code == 404
        server.delete(f"/v1/chats/{chat}").raise_for_status()
        assert server.get(url).status_code == 404
        trace = base64.b64encode(served.content)[5000:5060]
        assert not any(trace in file.read_bytes() for file in Path(sqlite_db).parent.glob("*.db*"))


def test_the_terminal_takes_a_dragged_file(sqlite_db, tmp_path):
    path = tmp_path / "my working.jpg"
    path.write_bytes(base64.b64decode(photo()["data"]))
    escaped = str(path).replace(" ", "\\ ")
    lines = f"/photo gone.png\n/photo {path}\n/photo '{path}' {escaped} Isn't it right?\n"
    shown = cli("practice", "--db", sqlite_db, input=lines)
    assert "no file gone.png" in shown.stderr
    with TutorLog(sqlite_db) as log:
        work = [m for m in log.messages(log.summaries()[0].id) if m.images]
    assert [(len(m.images), m.text, m.commit) for m in work] == [
        (1, "", True),
        (2, "Isn't it right?", False),
    ]
