"""Images in every format, and each official client's refusals."""

import json

import msgspec
import pytest
from anthropic import Anthropic
from botocore.session import Session
from google import genai
from openai import OpenAI

from support.chats import call, record, reply, result, text, user
from support.other_providers import OtherProvider
from support.pictures import picture
from support.provider import Failure, Provider, Reply
from support.provider_limits import BAD_IMAGE, LIMITS, media_fault
from tutorlog import repair
from tutorlog.adapters.formats.refusals import refusal_in
from tutorlog.adapters.formats.registry import FORMATS
from tutorlog.domain import wording

WHOLE = picture(60, 60, "JPEG", noisy=True)
CUT = WHOLE["data"][:1200]


def as_json(value):
    """Bedrock's bytes become base64."""
    return msgspec.to_builtins(value)


def history_in(log, name, *, swapped_for):
    history = log.export("c") if name == "record" else as_json(log.transcript("c", name))
    written = json.dumps(history)
    for spelling in (WHOLE["data"], WHOLE["data"].replace("+", "-").replace("/", "_")):
        written = written.replace(spelling, swapped_for)
    return json.loads(written)


@pytest.mark.parametrize("name", [*FORMATS, "record"])
def test_repair_mends_images_and_leaves_good_ones(sqlite_log, name):
    looked = reply(call("read", "r")), {**result("r", "read"), "content": [text("Saw."), WHOLE]}
    sqlite_log.import_record(record(user([text("See."), WHOLE]), *looked, reply(text("So."))))
    good = history_in(sqlite_log, name, swapped_for=WHOLE["data"])
    assert repair(good, format=name).history == good

    fixed = repair(history_in(sqlite_log, name, swapped_for=CUT), format=name)
    written = json.dumps(fixed.history)
    assert {finding.kind for finding in fixed.findings} == {"bad_media"}
    assert (CUT in written, wording.BAD_IMAGE in written, "See." in written) == (False, True, True)
    again = repair(fixed.history, format=name)
    assert (again.changes, again.findings) == ([], [])

    wide = picture(8100, 2)["data"]
    fixed = repair(history_in(sqlite_log, name, swapped_for=wide), format=name)
    assert (wide in json.dumps(fixed.history), fixed.findings) == (False, [])
    assert repair(fixed.history, format=name).changes == []


@pytest.mark.parametrize(("count", "changes"), [(20, 0), (21, 1), (101, 2)])
def test_repair_goes_by_anthropics_limits_on_many_images(count, changes):
    def block(image):
        source = {"type": "base64", "media_type": "image/png", "data": image["data"]}
        return {"type": "image", "source": source}

    content = [*[block(picture())] * (count - 1), block(picture(2200, 2))]
    fixed = repair([{"role": "user", "content": content}], format="anthropic")
    assert (len(fixed.changes), media_fault("anthropic", fixed.history)) == (changes, None)


@pytest.mark.parametrize("api", LIMITS)
def test_a_transcript_is_within_its_providers_limits_and_keeps_the_newest_images(sqlite_log, api):
    odd = [picture(9000, 2), picture(kind="GIF"), {**WHOLE, "data": CUT}, WHOLE]
    sqlite_log.import_record(record(user([picture()] * 120 + odd)))
    sent = as_json(sqlite_log.transcript("c", api))
    assert media_fault(api, sent) is None
    assert WHOLE["data"] in json.dumps(sent).replace("-", "+").replace("_", "/")


def asker(api, provider):
    if api == "anthropic":
        client = Anthropic(base_url=provider.anthropic_url, api_key="x", max_retries=0)
        return lambda sent: client.messages.create(model="m", max_tokens=9, **sent)
    if api == "openai":
        client = OpenAI(base_url=provider.openai_url, api_key="x", max_retries=0)
        return lambda sent: client.chat.completions.create(model="m", **sent)
    if api == "responses":
        client = OpenAI(base_url=provider.url, api_key="x", max_retries=0)
        return lambda sent: list(client.responses.create(model="m", stream=True, **sent))
    if api == "gemini":
        client = genai.Client(api_key="x", http_options={"base_url": provider.url})
        return lambda sent: list(client.models.generate_content_stream(model="m", **sent))
    keys = {"aws_access_key_id": "x", "aws_secret_access_key": "x"}
    client = Session().create_client(
        "bedrock-runtime", "us-east-1", endpoint_url=provider.url, **keys
    )
    return lambda sent: client.converse(modelId="m", **sent)


@pytest.mark.parametrize("api", LIMITS)
def test_an_own_loop_recovers_with_the_official_client(sqlite_log, api):
    sqlite_log.import_record(record(*[user("Word " * 100), reply(text("So."))] * 70))
    given = {**text("Look."), "images": [{"data": WHOLE["data"], "mimeType": "image/jpeg"}]}
    done = {"output": {"message": {"role": "assistant", "content": []}}}
    answers = Failure(400, BAD_IMAGE[api]), done if api == "bedrock" else Reply("Yes.")
    server = Provider if api in ("openai", "anthropic") else OtherProvider
    with server(*answers) as provider, sqlite_log.turn("c", given) as turn:
        provider.window, ask = 6000, asker(api, provider)
        while provider.answers:
            try:
                ask(turn.transcript(api))
            except Exception as error:
                if not turn.recover(error):
                    raise
    last = json.dumps(provider.requests[-1])
    assert (provider.rejections, "Look." in last, "Left out here" in last) == ([], True, True)
    assert 3 <= len(provider.requests) <= 4


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ("model_context_window_exceeded", None, "too_long"),
        ("model_length", None, "too_long"),
        ("max_tokens", None, None),
        (
            "The prompt (length 9000) is longer than the maximum model length of 8192",
            400,
            "too_long",
        ),
        ("Range of input length should be [1, 30720]", 400, "too_long"),
        ("Prompt exceeds max length", 400, "too_long"),
        ("input length and `max_tokens` exceed context limit: 9 + 9 > 10", 400, "too_long"),
        ("{'type': 'invalid_request_error', 'message': 'Could not process image'}", 200, "media"),
        ("{'type': 'rate_limit_error', 'message': 'input tokens exceed your rate'}", 200, None),
        ("Too much media: 0 document pages + 103 images > 100", 400, "too_many_images"),
        ("Unknown parameter. See the documentation.", 400, None),
    ],
)
def test_a_refusal_is_known_as_a_stop_reason_or_inside_a_stream(words, status, cause):
    assert getattr(refusal_in(words, status), "cause", None) == cause


def test_too_many_images_cost_the_old_ones_first(sqlite_log):
    sqlite_log.import_record(record(user([picture()]), reply(text("So.")), user([WHOLE])))
    assert sqlite_log.recover("c", "Request contains 2 images, exceeding the maximum", status=400)
    sent = json.dumps(sqlite_log.transcript("c", "openai"))
    assert (picture()["data"] in sent, WHOLE["data"] in sent) == (False, True)
