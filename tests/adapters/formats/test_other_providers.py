"""Responses, Gemini and Bedrock, with their official clients over a socket."""

import base64
import json
from contextlib import contextmanager
from typing import get_args

import boto3
import openai
import pytest
from google import genai
from openai.types.responses import ResponseStatus

from support.chats import call, record, reply, result, user
from support.needs import public_data
from support.other_providers import OtherProvider
from support.provider_rules import Rejected, check
from tutorlog import InvalidInput, repair
from tutorlog.adapters.formats.registry import PROVIDERS

NAMES = ("responses", "gemini", "bedrock")
EACH = pytest.mark.parametrize("name", NAMES)
POSE = {"statement": "1/2 + 1/3?", "modelSolution": "5/6", "target": ["add"]}
# Not UTF-8, and unlike in base64's two alphabets.
RAW = b"\xfb\xff\xfe signed"
SIGNED = base64.b64encode(RAW).decode()
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
IMAGE = {"type": "image", "mimeType": "image/png", "data": PNG}
WHOLE = {"responses": "completed", "gemini": "STOP", "bedrock": "tool_use"}


def answer(name, tool="problem", arguments=POSE, finish="whole", n=1):
    """Signed reasoning and a call, for 10 new input tokens, 4 cached ones and 7 of output."""
    finish = WHOLE[name] if finish == "whole" else finish
    if name == "responses":
        summary = [{"type": "summary_text", "text": words} for words in ("Hm.", "So.")]
        made = {"call_id": f"c{n}", "name": tool, "arguments": json.dumps(arguments)}
        output = [
            {"type": "reasoning", "id": f"rs_{n}", "summary": summary, "encrypted_content": SIGNED},
            {"type": "function_call", "id": f"fc_{n}", **made},
        ]
        usage = {"input_tokens": 14, "output_tokens": 7}
        usage["input_tokens_details"] = {"cached_tokens": 4}
        return {"object": "response", "status": finish, "output": output, "usage": usage}
    if name == "gemini":
        part = {"functionCall": {"name": tool, "args": arguments}, "thoughtSignature": SIGNED}
        counts = {"prompt": 14, "cachedContent": 4, "candidates": 5, "thoughts": 2}
        return {
            "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": finish}],
            "usageMetadata": {f"{kind}TokenCount": count for kind, count in counts.items()},
        }
    content = [
        {"reasoningContent": {"redactedContent": SIGNED}},
        {"toolUse": {"toolUseId": f"c{n}", "name": tool, "input": arguments}},
    ]
    return {
        "output": {"message": {"role": "assistant", "content": content}},
        "stopReason": finish,
        "usage": {"inputTokens": 10, "cacheReadInputTokens": 4, "outputTokens": 7},
    }


def streamed(name):
    """The same reply as events. The last one says that it is whole."""
    whole, written = answer(name), json.dumps(POSE)
    if name == "responses":
        begun = {**whole, "status": "in_progress"}
        return [
            {"type": "response.in_progress", "response": begun},
            {"type": "response.completed", "response": whole},
        ]
    if name == "gemini":
        pieces = ([{"text": "Try "}], [{"text": "this."}], [{"text": ""}])
        first, second, last = ({"content": {"role": "model", "parts": p}} for p in pieces)
        ending = {**whole, "candidates": [{**last, "finishReason": "STOP"}]}
        made = answer(name, finish=None)
        return [{"candidates": [first]}, {"candidates": [second]}, made, ending]
    deltas = [(0, {"reasoningContent": {"redactedContent": SIGNED}})]
    deltas += [(1, {"toolUse": {"input": piece}}) for piece in (written[:9], written[9:])]
    events = [{"contentBlockDelta": {"contentBlockIndex": n, "delta": d}} for n, d in deltas]
    start = {"contentBlockIndex": 1, "start": {"toolUse": {"toolUseId": "c1", "name": "problem"}}}
    events.insert(1, {"contentBlockStart": start})
    return [*events, {"messageStop": {"stopReason": "tool_use"}}]


@pytest.fixture(autouse=True)
def _no_instance_metadata(monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


@contextmanager
def asking(name, log, *answers):
    """A function from a transcript to the reply, as the manual has it for each client."""
    tools = log.tools(name)
    with OtherProvider(*answers) as server:
        if name == "responses":
            client = openai.OpenAI(base_url=server.url, api_key="x", max_retries=0)
        elif name == "gemini":
            options = {"base_url": server.url}
            client = genai.Client(vertexai=False, api_key="x", http_options=options)
        else:
            keys = {"aws_access_key_id": "x", "aws_secret_access_key": "x"}
            client = boto3.client("bedrock-runtime", "us-east-1", endpoint_url=server.url, **keys)

        def ask(request, *, stream=False):
            if name == "responses":
                given = client.responses.create(model="m", tools=tools, stream=stream, **request)
                return list(given)[-1] if stream else given
            if name == "gemini":
                contents = request.pop("contents")
                asked = {"model": "m", "contents": contents, "config": {"tools": tools, **request}}
                if stream:
                    return {"stream": list(client.models.generate_content_stream(**asked))}
                return client.models.generate_content(**asked)
            asked = {"modelId": "m", "toolConfig": {"tools": tools}, **request}
            if stream:
                return {"stream": list(client.converse_stream(**asked)["stream"])}
            return client.converse(**asked)

        yield ask, server
        client.close()
        assert server.rejections == []


def replies(log, chat):
    return [m for m in log.export(chat)["messages"] if m["role"] == "assistant"]


def is_signed(request):
    return SIGNED in json.dumps(request).replace("-", "+").replace("_", "/")


@EACH
def test_a_loop_runs_on_the_official_client_and_signatures_go_back_only_there(sqlite_log, name):
    log = sqlite_log
    foreign = [reply(call("read", "a.b")), result("a.b", "read", "No.", error=True)]
    prompt = {"role": "system", "content": "Be kind."}
    chat = log.import_record(record(prompt, user([IMAGE]), *foreign, kind="practice")).id
    script = answer(name, "look", {}), answer(name, n=2)
    with asking(name, log, *script) as (ask, server):
        with log.turn(chat, {"type": "text", "text": "Quiz me."}) as turn:
            [look] = turn.record_step(ask(turn.transcript(name)), format=name).open_calls
            turn.record_result(look.call_id, [IMAGE])
            step = turn.record_step(ask(turn.transcript(name)), format=name)
        assert step.state.active_problem.statement == POSE["statement"]
        assert [is_signed(request) for request in server.requests] == [False, True]
        sent = json.dumps(server.requests[1]).replace("-", "+")
        assert (sent.count(PNG), sent.count("Be kind."), "modelSolution" in sent) == (2, 1, True)
    usage = {"input": 10, "output": 7, "cacheRead": 4, "cacheWrite": 0, "totalTokens": 21}
    assert replies(log, chat)[-1]["usage"] == usage
    for other in PROVIDERS.keys() - {name, f"openai-{name}"}:
        check(other, request := log.transcript(chat, other))
        assert SIGNED not in str(request)
        assert str(RAW) not in str(request)


@EACH
@pytest.mark.parametrize("is_whole", [True, False])
def test_a_stream_poses_only_if_it_is_whole(sqlite_log, name, is_whole):
    chat = sqlite_log.start_chat().id
    with (
        asking(name, sqlite_log, streamed(name)[: None if is_whole else -1]) as (ask, _),
        sqlite_log.turn(chat, {"type": "text", "text": "Quiz me."}) as turn,
    ):
        state = turn.record_step(ask(turn.transcript(name), stream=True), format=name).state
    assert (bool(state.active_problem), state.needs_continuation) == (is_whole, not is_whole)
    [stored] = replies(sqlite_log, chat)
    assert is_signed(stored)
    assert ("Try this." in str(stored)) == (name == "gemini")


def finish_reasons(name):
    if name == "responses":
        return get_args(ResponseStatus)
    if name == "gemini":
        return [reason.value for reason in genai.types.FinishReason]
    from botocore.session import Session

    return Session().get_service_model("bedrock-runtime").shape_for("StopReason").enum


@EACH
def test_only_a_whole_reply_poses_whatever_the_finish_reason(sqlite_log, name):
    posing = set()
    for reason in (*finish_reasons(name), "unheard_of", None):
        chat = sqlite_log.start_chat().id
        step = sqlite_log.record_step(chat, answer(name, finish=reason), format=name)
        posing |= {reason} if step.state.active_problem or step.open_calls else set()
    assert posing == {WHOLE[name], *(("end_turn", "stop_sequence") if name == "bedrock" else ())}


REFUSAL = {"type": "message", "content": [{"type": "refusal", "refusal": "No."}]}


@pytest.mark.parametrize(
    ("name", "refusal"),
    [
        ("responses", {"status": "completed", "output": [REFUSAL]}),
        ("gemini", {"promptFeedback": {"blockReason": "SAFETY"}}),
        ("bedrock", answer("bedrock", finish="guardrail_intervened")),
    ],
)
def test_a_refusal_is_not_asked_for_again(sqlite_log, name, refusal):
    chat = sqlite_log.import_record(record(user("Hi."))).id
    assert not sqlite_log.record_step(chat, refusal, format=name).state.needs_continuation


@EACH
def test_another_providers_reply_is_refused(sqlite_log, name):
    chat = sqlite_log.start_chat().id
    for other in PROVIDERS.keys() - {name, f"openai-{name}"}:
        with pytest.raises(InvalidInput):
            sqlite_log.record_step(chat, answer(name), format=other)


RUN = {"type": "exec", "command": ["ls"], "env": {}}
DONE = {"call_id": "c", "status": "completed"}


@pytest.mark.parametrize(
    "item",
    [
        {"type": "custom_tool_call", "call_id": "c", "name": "sql", "input": "SELECT 1"},
        {"type": "computer_call", **DONE, "pending_safety_checks": [], "action": {"type": "wait"}},
        {"type": "local_shell_call", **DONE, "action": RUN},
        {"type": "shell_call", **DONE, "action": {"commands": ["ls"]}},
        {"type": "apply_patch_call", **DONE, "operation": {"type": "delete_file", "path": "a"}},
        {"type": "tool_search_call", **DONE, "execution": "client", "arguments": {"q": 1}},
        {"type": "video_metadata_call", "call_id": "c", "execution": "client"},
        {"type": "mcp_approval_request", "name": "problem", "arguments": "{}", "server_label": "s"},
    ],
    ids=lambda item: item["type"],
)
def test_whatever_the_host_must_answer_is_a_call_and_keeps_its_kind(sqlite_log, item):
    item = {"id": "item_" + "9" * 50, **item}
    hi = {"role": "user", "content": "Hi."}
    for is_error in (False, True):
        chat = sqlite_log.import_record({**record(hi), "id": f"c{is_error}"}).id
        [made] = sqlite_log.record_step(chat, {"output": [item]}, format="responses").open_calls
        sqlite_log.record_result(chat, made.call_id, "Words.", is_error=is_error)
        check("responses", request := sqlite_log.transcript(chat, "responses"), owed=True)
        assert request["input"][1] == item
        calls = repair(request).state.calls
        assert (calls.acked, calls.errored) == (not is_error, is_error)
    fixed = repair([hi, item, hi, {"role": "assistant", "content": "So."}]).history
    check("responses", {"input": fixed})
    assert repair(fixed).state.calls.errored == 1


def test_pis_signatures_go_back_and_other_calls_get_the_stand_in(sqlite_log):
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
    thinking = {"type": "thinking", "thinking": "", "thinkingSignature": json.dumps(thought)}
    chat = sqlite_log.import_record(
        record(
            user("Hi."),
            reply({**call("read", "a"), "thoughtSignature": SIGNED}, api="google-generative-ai"),
            result("a", "read", "One."),
            reply(thinking, call("read", "b|fc_1"), api="openai-responses"),
            result("b|fc_1", "read", "Two."),
        )
    ).id
    turns = sqlite_log.transcript(chat, "gemini")["contents"]
    signatures = [turn["parts"][0]["thoughtSignature"] for turn in turns[1::2]]
    assert signatures == [SIGNED, "skip_thought_signature_validator"]
    items = sqlite_log.transcript(chat, "responses")["input"]
    assert (items[3], items[4]["id"]) == (thought, "fc_1")
    assert "fc_1'" not in str(sqlite_log.transcript(chat, "responses", max_messages=3))


def test_googles_own_dumps_are_read_and_repaired_in_their_spelling():
    types = genai.types
    calls = [types.FunctionCall(id=each, name=each, args={"snake_case": None}) for each in "ab"]
    made = [types.Part(function_call=each, thought_signature=RAW) for each in calls]
    given = types.Part.from_function_response(name="b", response={"n": 1})
    history = [types.UserContent("Hi."), types.ModelContent(made), types.UserContent([given])]
    for mode in ("python", "json"):
        dumped = [content.model_dump(mode=mode) for content in history]
        fixed = repair(dumped)
        assert (fixed.state.calls.acked, fixed.state.calls.dangling) == (1, 1)
        assert fixed.history[:2] == dumped[:2]
        assert "function_response" in fixed.history[2]["parts"][1]
        check("gemini", {"contents": fixed.history})


def test_boto3s_bytes_come_back_from_repair_as_bytes():
    image = {"image": {"format": "png", "source": {"bytes": base64.b64decode(PNG)}}}
    history = [{"role": "user", "content": [{"text": "Hi."}, image]}]
    assert (repair(history).format, repair(history).history) == ("bedrock", history)
    typed = [{"role": "user", "content": [{"type": "image", "image": PNG}]}]
    assert repair(typed).format == "vercel"


@pytest.mark.parametrize(
    ("name", "item", "key"),
    [
        ("responses", {"type": "item_reference", "id": "fc_1"}, "item_reference"),
        ("responses", {"type": "new_call", "call_id": "c"}, "call_id"),
        ("responses", {"type": "input_text", "text": "Hi."}, "text"),
        ("gemini", {"role": "user", "parts": [{"words": "Hi."}]}, "words"),
        ("gemini", {"role": "user", "parts": [{"functionCall": {"name": "a"}}]}, "functionCall"),
        ("gemini", {"role": "narrator", "parts": [{"text": "Hi."}]}, "role"),
        ("bedrock", {"role": "narrator", "content": [{"text": "Hi."}]}, "role"),
        ("bedrock", {"role": "user", "content": [{"words": "Hi."}]}, "words"),
        ("bedrock", {"role": "assistant", "content": [{"toolUse": "read"}]}, "toolUse"),
    ],
)
def test_what_would_go_unread_is_refused(name, item, key):
    with pytest.raises(InvalidInput, match=f"message 0: .*`{key}`"):
        repair([item], format=name)


@EACH
def test_what_the_model_has_answered_stays_as_it_was(sqlite_log, name):
    log, before = sqlite_log, []
    chat = log.start_chat().id
    for n, finish in enumerate(["whole", None, "whole", "whole"]):
        log.send(chat, {"type": "text", "text": f"Turn {n}."})
        items = log.transcript(chat, name)[PROVIDERS[name].history_key]
        now = [
            (item.get("role"), block)
            for item in items
            for block in item.get(PROVIDERS[name].blocks_key) or [item]
        ]
        assert now[: len(before)] == before
        before = now
        log.record_step(chat, answer(name, "look", {}, finish, n), format=name)
    assert len(before) > 6


def said(key, role, *blocks):
    return {"role": role, key: list(blocks)}


HI = {"text": "Hi."}
USE = {"toolUse": {"toolUseId": "t", "name": "read", "input": {}}}
FAILED = {"toolResult": {"toolUseId": "t", "status": "error", "content": []}}
CALL = {"functionCall": {"name": "read", "args": {}}}
GAVE = said("parts", "user", {"functionResponse": {"name": "read", "response": {}}})
ASKED = {"role": "user", "content": "Hi."}


@pytest.mark.parametrize(
    ("name", "items"),
    [
        ("responses", [ASKED, {"type": "reasoning", "id": "rs_1", "summary": []}, ASKED]),
        ("responses", [ASKED, {"type": "function_call_output", "call_id": "c", "output": "x"}]),
        ("responses", [ASKED, *answer("responses")["output"], ASKED]),
        ("gemini", [said("parts", "model", CALL), GAVE]),
        ("gemini", [said("parts", "user", HI), said("parts", "model", CALL, CALL), GAVE, GAVE]),
        ("gemini", [said("parts", "user", HI), said("parts", "model")]),
        ("bedrock", [said("content", "assistant", USE), said("content", "user", FAILED)]),
        ("bedrock", [said("content", "user", HI), said("content", "assistant", {"text": ""}, USE)]),
    ],
)
def test_what_the_provider_refuses_is_repaired_once(name, items):
    broken = {PROVIDERS[name].history_key: items}
    with pytest.raises(Rejected):
        check(name, broken)
    fixed = repair(broken)
    check(name, fixed.history)
    assert (fixed.format, repair(fixed.history).changes) == (name, [])


@EACH
def test_accepted_histories_stay_as_they_are_and_suit_every_provider(sqlite_log, name):
    for line in public_data(f"{name}-accepted.jsonl").read_text().splitlines():
        check(name, request := json.loads(line))
        fixed = repair(request)
        assert (fixed.format, fixed.history, fixed.state.calls.dangling) == (name, request, 0)
        assert "stray_result" not in [finding.kind for finding in fixed.findings]
        chat = sqlite_log.import_record(request).id
        for other in PROVIDERS:
            check(other, sqlite_log.transcript(chat, other), owed=True)


def test_every_recorded_reply_is_whole_and_goes_back(sqlite_log):
    for line in public_data("replies.jsonl").read_text().splitlines():
        name, given = (json.loads(line)[key] for key in ("format", "reply"))
        chat = sqlite_log.start_chat().id
        assert sqlite_log.record_step(chat, given, format=name).open_calls
        check(name, sqlite_log.transcript(chat, name))
