"""Budgets, images and refusals: no transcript is too large or too odd to be sent for good."""

import json
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.chats import call, conclude, marker, pose, record, reply, result, text, user
from support.pictures import opened, picture
from support.provider_rules import check
from tutorlog import TutorLog
from tutorlog.adapters.formats.registry import FORMATS
from tutorlog.domain import wording
from tutorlog.projections import pictures
from tutorlog.projections.transcript.plan import Limits
from tutorlog.projections.transcript.view import TranscriptView

SIGNED = {"type": "thinking", "thinking": "Hm.", "thinkingSignature": "sig"}
CLAUDE = {"api": "anthropic-messages"}


@pytest.fixture
def log(sqlite_log):
    return sqlite_log


def images_in(request):
    blocks = [block for message in request["messages"] for block in message["content"]]
    blocks += [b for r in blocks if type(r.get("content")) is list for b in r["content"]]
    return [block["source"]["data"] for block in blocks if block["type"] == "image"]


def test_a_huge_result_is_cut_in_the_middle_and_a_small_one_beside_it_is_not(log):
    huge = result("a", "read", "START" + "é" * 3_000_000 + "END")
    calls = reply(call("read", "a"), call("read", "b"))
    log.import_record(record(user("Hi."), calls, huge, result("b", "read", "Small.")))
    hi, _, cut, small = log.transcript("c", "openai", max_tokens=2000)["messages"]
    assert (hi["content"], small["content"]) == ("Hi.", "Small.")
    assert (cut["content"][:5], cut["content"][-3:]) == ("START", "END")
    assert "characters are left out" in cut["content"]
    assert 2000 < len(cut["content"].encode()) < 3000


def test_a_budget_keeps_the_pose_and_moves_in_large_steps(log):
    log.import_record(record(user("Go."), reply(pose()), result("p1", "problem")))
    requests = []
    for number in range(300):
        log.send("c", text(f"Try {number}. " * 10))
        requests.append(log.transcript("c", "openai", max_tokens=4000)["messages"])
        log.record_step("c", reply(text("Not yet. " * 10)))
        assert len(json.dumps(requests[-1])) < 4 * 4000
        assert "p1" in str(requests[-1][:3])
    assert min(map(len, requests[100:])) > 25
    assert sum(new[: len(old)] != old for old, new in pairwise(requests)) < 30


def test_images_are_shrunk_noted_or_kept_and_decoded_once(log, monkeypatch):
    small, wide, heavy = picture(), picture(2200, 10), picture(1200, 1200, noisy=True)
    cut = picture(300, 300, "JPEG", noisy=True)
    broken = [{**cut, "data": cut["data"][:2000]}, {**small, "data": "iVBO!"}]
    log.import_record(record(user([small, wide, heavy, *broken]), reply(text("So.")), user([wide])))
    request = log.transcript("c", "anthropic")
    same, narrower, lighter, _ = images_in(request)
    assert (same, opened(narrower).size, opened(lighter).size) == (
        small["data"],
        (2000, 9),
        (1200, 1200),
    )
    assert len(lighter) < 5_000_000 < len(heavy["data"])
    assert str(request).count(wording.BAD_IMAGE) == 2
    monkeypatch.setattr(pictures.base64, "b64decode", None)
    log.send("c", text("And?"))
    assert len(images_in(log.transcript("c", "anthropic", max_messages=9))) == 4
    assert log.export("c")["messages"][0]["content"][2] == heavy


def test_past_the_count_old_images_go_in_steps_and_take_signed_thinking_along(log):
    exchange = [user([picture()]), reply(SIGNED, text("So."), **CLAUDE)]
    counts = []
    for length in range(99, 111):
        log.import_record(record(*exchange * length))
        request = log.transcript("c", "anthropic")
        counts.append(len(images_in(request)))
        assert ("signature" in str(request)) == (length <= 100)
    assert counts[:2] == [99, 100]
    assert 40 <= counts[2] < 100
    assert sum(new != old + 1 for old, new in pairwise(counts)) <= 2


class ClientError(Exception):
    def __init__(self, words, status_code=400):
        super().__init__(words)
        self.status_code = status_code


@pytest.mark.parametrize(
    ("words", "most"),
    [
        ("prompt is too long: 213462 tokens > 4000 maximum", 3000),
        ("This model's maximum context length is 4000 tokens. However, you requested 9000", 3000),
        ("The input token count (9000) exceeds the maximum number of tokens allowed (4000)", 3000),
        ("Your input exceeds the context window of this model.", 9000),
        ("ValidationException: Input is too long for requested model.", 9000),
    ],
)
def test_an_overflow_sets_a_budget_that_outlives_the_turn_and_an_export(log, words, most):
    log.import_record(record(*[user("Word " * 100), reply(text("So."))] * 70))
    with log.turn("c", text("More.")) as turn:
        assert turn.recover(ClientError(words))
        sent = turn.transcript("openai")
        assert most < len(json.dumps(sent)) < 3.5 * most
        assert (
            log.transcript(log.import_record({**log.export("c"), "id": "d"}).id, "openai") == sent
        )
        tries = next(n for n in range(20) if not turn.recover(ClientError(words)))
    assert tries > 1
    assert log.transcript("c", "openai")["messages"][-1]["content"] == "More."


def test_a_budget_lasts_until_another_model_answers(log):
    log.import_record(record(*[user("Word " * 100), reply(text("So."))] * 70))
    assert log.recover("c", "prompt is too long: 9000 tokens > 4000 maximum")
    is_whole = []
    for model in ("small", "", "small", "large"):
        log.send("c", text("More."))
        log.record_step("c", reply(text("So."), model=model))
        is_whole.append(json.dumps(log.transcript("c", "openai")).count("Word") == 7000)
    assert is_whole == [False, False, False, True]


def test_a_budget_grows_again_under_the_same_model(sqlite_log):
    log = sqlite_log
    log.import_record(record(user("Word " * 1400), reply(text("So.")), user("Why?")))
    assert log.recover("c", "request too large")
    is_whole = []
    for _ in range(330):
        log.record_step("c", reply(model="local"))
        log.send("c", text("On."))
        is_whole.append(json.dumps(log.transcript("c", "openai")).count("Word") == 1400)
    assert (any(is_whole[:100]), is_whole[-1]) == (False, True)


def test_refused_media_and_signatures_are_given_up_one_step_at_a_time(log):
    log.import_record(
        record(user([picture()]), reply(SIGNED, text("So."), **CLAUDE), user([picture(3)]))
    )
    with log.turn("c", {"type": "continue"}) as turn:
        for other in (ClientError("Too many input tokens exceeded", 429), OSError("image")):
            assert not turn.recover(other)
        assert turn.recover(ClientError("Invalid `signature` in `thinking` block"))
        assert not turn.recover(ClientError("Invalid `signature` in `thinking` block"))
        left = []
        while turn.recover(ClientError("Could not process image")):
            left.append(images_in(turn.transcript("anthropic")))
        assert left == [[picture()["data"]], []]
        turn.record_step(reply(SIGNED, text("Fresh."), **CLAUDE))
    log.send("c", text("Next."))
    assert str(log.transcript("c", "anthropic")).count("signature") == 1
    assert [message.kind for message in log.messages("c")] == ["text", "reply"] * 2 + ["text"]


STRETCHES = st.sampled_from(
    [
        [user("Hm. " * 30), reply(text("So. " * 30))] * 6,
        [
            user([picture()]),
            reply(call("read", "r")),
            user("Wait."),
            result("r", "read", "x" * 900),
        ],
        [reply(pose()), result("p1", "problem")],
        [reply(conclude()), result("c1", "conclude")],
        [user("Oops."), reply(text("Gone.")), marker("retraction", messages=2), user("Again.")],
        [marker("problem-dismissed")],
        [None],
    ]
)


def test_a_process_that_reads_only_the_end_gives_the_same_transcript(log, sqlite_db):
    @settings(max_examples=60)
    @given(st.lists(STRETCHES, min_size=6, max_size=25), st.integers(0, 30), st.data())
    def same(stretches, back, data):
        messages = [{"role": "system", "content": "Teach."}, user("Go.")]
        for message in (message for stretch in stretches for message in stretch):
            kept = f"m{max(len(messages) - back, 0)}"
            messages.append(message or marker("compaction", "So far.", firstKeptMessageId=kept))
        chat = log.import_record(record(*messages, user("End."), id=str(log.feed_head()))).id
        limits = data.draw(
            st.fixed_dictionaries(
                {},
                optional={"max_messages": st.integers(1, 20), "max_tokens": st.integers(50, 3000)},
            )
        )
        whole = TranscriptView(chat)
        whole.extend(entry.as_event() for entry in log.events(chat))
        for name in ("openai", "anthropic"):
            request = log.transcript(chat, name, **limits)
            check(name, request, owed=True)
            assert request == whole.rendered(FORMATS[name].writer, Limits(**limits))

    same()


@pytest.mark.parametrize("limits", [{"max_messages": 20}, {"max_tokens": 500}, {}])
def test_a_cut_transcript_reads_as_much_of_a_long_chat_as_of_a_shorter_one(sqlite_db, limits):
    sizes = []
    for length in (500, 2000):
        messages = [user("Go."), reply(pose()), result("p1", "problem")]
        messages += [user("Hm."), reply(text("So."))] * length
        if not limits:
            messages.append(marker("compaction", "S.", firstKeptMessageId=f"m{2 * length - 9}"))
        with TutorLog(sqlite_db) as log:
            chat = log.import_record(record(*messages, id=str(length))).id
            assert "p1" in str(log.transcript(chat, "openai", **limits))
            sizes.append(log.transcripts._size)
    assert sizes[1] < 1.2 * sizes[0] < 300_000


def test_a_budget_keeps_the_newest_input_if_it_fits(sqlite_log):
    step = [user("Read it."), reply(call("read", "r")), result("r", "read", "page " * 30_000)]
    # Where a cut falls depends on the messages' positions.
    for count in range(24, 34):
        earlier = [user("So " * 300), reply(text("Yes."))] * count
        chat = sqlite_log.import_record(record(user("Hi."), *earlier, *step, id=f"c{count}")).id
        for limit in (2000, 4000):
            assert "Read it." in str(sqlite_log.transcript(chat, "openai", max_tokens=limit))
