"""The `vercel` format, against the AI SDK itself."""

import json
import os
import re
import subprocess

import pytest
from hypothesis import given, settings
from test_conformance import PNG, WHOLE, meaning, odd_histories, written

from support.chats import call, record, reply, result, text, user
from support.needs import ROOT
from support.node import PROJECT, ThrownError, node
from support.server import TOKEN, serving
from tutorlog import InvalidInput, repair
from tutorlog.adapters.importing.documents import read_document
from tutorlog.domain.wording import INTERRUPTED

ASKED = {"id": "u1", "role": "user", "parts": [text("Plot it.")]}
NEXT = {"id": "u2", "role": "user", "parts": [text("Still there?")]}


@pytest.fixture(scope="module")
def sdk():
    with node("ai_sdk.js") as run:
        yield run


def replied(*parts, **keys):
    return [ASKED, {"id": "a1", "role": "assistant", "parts": list(parts), **keys}]


def tool(state, name="plot", **keys):
    return {"type": f"tool-{name}", "toolCallId": "c1", "state": state, "input": {}, **keys}


def counts(history):
    fixed = repair(history)
    assert fixed.format == "vercel"
    return fixed.state.calls.acked, fixed.state.calls.errored, fixed.state.calls.dangling


def stored(history):
    return json.dumps(read_document(history).messages)


def ids_in(prompt, kind, role):
    sent = (part for m in prompt if m["role"] == role for part in m["content"])
    return [p["toolCallId"] for p in sent if p["type"] == kind and not p.get("providerExecuted")]


def assert_it_runs_once_repaired(resume, history):
    fixed = repair(history)
    prompt = resume(fixed.history)
    calls = sum(counts(history))
    assert len(ids_in(prompt, "tool-call", "assistant")) == calls
    assert sorted(ids_in(prompt, "tool-call", "assistant")) == sorted(
        ids_in(prompt, "tool-result", "tool")
    )
    acked, _, dangling = counts(history)
    assert counts(fixed.history) == (acked, calls - acked, 0)
    assert (fixed.history == history) == (not dangling)
    again = repair(fixed.history)
    assert (again.history, again.changes) == (fixed.history, [])


def test_the_sdk_validates_converts_and_runs_our_transcript(sdk):
    shown = [reply(call("draw", "d")), {**result("d", "draw"), "content": [PNG]}]
    prompt = sdk("resume", written(record(*WHOLE, *shown), "vercel")["messages"])
    roles = "system user assistant tool user assistant user assistant tool user"
    assert [message["role"] for message in prompt] == roles.split()
    assert [part["output"] for part in prompt[3]["content"]] == [
        {"type": "error-text", "value": "No such file."},
        {"type": "text", "value": "Posed."},
    ]
    assert prompt[-1]["content"][-1]["mediaType"] == "image/png"


@settings(max_examples=25)
@given(history=odd_histories())
def test_any_transcript_means_the_same_after_the_sdks_conversion(sdk, history):
    messages = written(history, "vercel")["messages"]
    sdk("resume", messages)
    assert meaning(sdk("converted", messages)) == meaning(history)


def test_a_turn_cut_at_any_point_runs_again(sdk):
    turn = sdk("turn", [["plot", "broken", "lookup"], ["search", "count"]])
    assert counts(turn["ui"][-1]) == counts(turn["model"]) == (3, 1, 0)
    assert meaning(turn["ui"][-1])[:2] == meaning(turn["model"])[:2]
    assert [stored(turn["ui"][-1]).count(each) for each in ("Step 1.", "hits")] == [1, 1]
    cut = [[*history, NEXT] for history in turn["ui"]]
    said = {"role": "user", "content": "Still there?"}
    cut += [[*turn["model"][:end], said] for end in range(2, len(turn["model"]) + 1)]
    stuck = 0
    for history in cut:
        try:
            sdk("resume", history)
        except ThrownError as error:
            stuck += "MissingToolResults" in str(error)
        assert_it_runs_once_repaired(lambda fixed: sdk("resume", fixed), history)
    assert stuck > 3


def test_version_4_runs_again(sdk):
    turn = sdk("turn4", [["plot", "broken"], ["plot", "ask"]])
    asked, answer = turn["ui"]
    said = {"id": "u2", "role": "user", "content": "Still there?"}
    only_parts = {key: value for key, value in answer.items() if key != "toolInvocations"}
    no_parts = {key: value for key, value in answer.items() if key != "parts"}
    for history in ([asked, answer], [asked, only_parts], [asked, no_parts], turn["model"]):
        assert counts(history) == (2, 1, 1)
        assert stored(history).count("Step 2.") == 1
        assert_it_runs_once_repaired(lambda fixed: sdk("resume4", fixed), [*history, said])
    with pytest.raises(ThrownError, match="must have a result"):
        sdk("resume4", [asked, answer, said])
    mended = repair([asked, answer]).history[1]
    assert mended["toolInvocations"][-1] == mended["parts"][-1]["toolInvocation"]


@pytest.mark.parametrize("approved", [True, False])
def test_an_approval_stays_until_the_chat_moves_past_it(sdk, approved):
    turn = sdk("turn", [["erase"]])
    waiting = turn["ui"][-1]
    for history in (waiting, [*waiting, NEXT], turn["model"]):
        assert repair(history).history == history
    later = {"id": "a2", "role": "assistant", "parts": [text("Yes.")]}
    assert_it_runs_once_repaired(lambda fixed: sdk("resume", fixed), [*waiting, NEXT, later, NEXT])
    part = waiting[1]["parts"][-1]
    part.update(state="approval-responded", approval={**part["approval"], "approved": approved})
    for history in (waiting, sdk("converted", waiting)):
        assert repair(history).history == history
        assert ("Erased." in json.dumps(sdk("resume", history))) == approved
    for history in ([*waiting, NEXT], [*turn["model"], {"role": "user", "content": "Well?"}]):
        assert_it_runs_once_repaired(lambda fixed: sdk("resume", fixed), history)


@pytest.mark.parametrize(
    ("part", "is_posed"),
    [
        (tool("output-available", "problem", output="Error bars are shown."), True),
        (tool("output-available", "problem", output="Posing.", preliminary=True), False),
        (tool("output-available", "problem", output="Posed.", providerExecuted=True), False),
        (tool("output-error", "problem", errorText=""), False),
        (tool("output-denied", "problem", approval={"id": "p", "approved": False}), False),
    ],
)
def test_only_a_final_clean_output_poses(part, is_posed):
    assert bool(repair(replied(part)).state.active_problem) == is_posed


@pytest.mark.parametrize(
    "keys",
    [
        lambda parts: {"parts": parts, "content": "One.\nTwo."},
        lambda parts: {"parts": parts, "content": "Two."},
        lambda parts: {"parts": parts, "content": parts},
        lambda parts: {"parts": parts[1:], "content": "One.Two."},
        lambda parts: {"content": parts},
        lambda parts: {"content": json.dumps(parts)},
        lambda parts: {"parts": json.dumps(parts)},
        lambda parts: {"content": {"format": 2, "parts": parts, "content": "One.Two."}},
    ],
)
def test_parts_are_read_once_and_mended_wherever_they_lie(keys):
    parts = [text("One."), text("Two."), tool("input-available")]
    history = [user("Plot it."), {"role": "assistant", **keys(parts)}]
    assert [stored(history).count(each) for each in ("One.", "Two.")] == [1, 1]
    assert (counts(history), counts(repair(history).history)) == ((0, 0, 1), (0, 1, 0))


def test_repair_fails_the_very_part_whose_id_is_reused():
    done, start = tool("output-available", output="Done."), {"type": "step-start"}
    fixed = repair(replied(done, start, tool("input-available"), start, done))
    failed = tool("output-error", errorText=INTERRUPTED)
    assert fixed.history == replied(done, start, failed, start, done)


def test_what_the_sdk_sends_a_model_comes_back_and_the_rest_is_only_kept(sdk):
    sealed = {"providerMetadata": {"anthropic": {"signature": "sig"}}}
    history = replied(
        {"type": "data-progress", "data": "Half way."},
        {"type": "step-start"},
        {"type": "reasoning", "text": "Hm.", **sealed},
        tool("output-available", "search", output=[1], providerExecuted=True, toolCallId="s"),
        tool("output-available", output="Ok.", callProviderMetadata={"google": {"a": "b"}}),
        {"type": "steering-message", "id": "s1", "parts": [text("In red.")]},
        {"type": "step-start"},
        text("Done."),
    )
    assert sdk("converted", written(history, "vercel")["messages"]) == sdk("converted", history)
    assert "Half way." in stored(history)
    assert "data-progress" not in json.dumps(written(history, "openai"))


@pytest.mark.parametrize(
    ("message", "key"),
    [
        ({"role": "assistant", "parts": [7]}, "parts"),
        ({"role": "assistant", "toolInvocations": {"c1": {}}}, "toolInvocations"),
        ({"role": "assistant", "parts": [tool("done", output="Ok.")]}, "state"),
        ({"role": "assistant", "parts": [text("So.")], "content": [tool("call")]}, "content"),
        ({"role": "user", "parts": [tool("input-available")]}, "toolCallId"),
        ({"role": "assistant", "parts": [{"toolInvocation": "c1"}]}, "toolInvocation"),
        ({"role": "assistant", "parts": [{"type": "call", "toolCallId": "c1"}]}, "type"),
        ({"role": "tool", "content": "Ok."}, "content"),
    ],
)
def test_what_would_go_unread_is_refused(message, key):
    with pytest.raises(InvalidInput, match=f"message 1: .*`{key}`"):
        repair([ASKED, message])


def test_files_are_read_in_each_spelling():
    url = f"data:image/png;base64,{PNG['data']}"
    for message in (
        {"role": "user", "parts": [{"type": "file", "mediaType": "image/png", "url": url}]},
        user([{"type": "image", "image": PNG["data"]}]),
        user([{"type": "file", "mediaType": "image", "data": {"type": "url", "url": url}}]),
        {**user(""), "experimental_attachments": [{"url": url, "contentType": "image/png"}]},
    ):
        (sent,) = written([message], "openai")["messages"]
        assert sent["content"] == [{"type": "image_url", "image_url": {"url": url}}]


def test_the_guides_recipe_unsticks_a_chat(sdk, sqlite_db):
    guide = (ROOT / "docs/guides/histories.md").read_text()
    (recipe,) = re.findall(r"```js\n(.*?)```", guide, re.DOTALL)
    stuck = [*replied(tool("input-available")), NEXT]
    with pytest.raises(ThrownError, match="MissingToolResults"):
        sdk("resume", stuck)
    script = f"{recipe}console.log(JSON.stringify(await unstuck({json.dumps(stuck)})));"
    with serving(sqlite_db) as api:
        env = {**os.environ, "TUTORLOG_URL": api.url, "TUTORLOG_TOKEN": TOKEN}
        command = ["node", "--input-type=module", "-e", script]
        fixed = json.loads(subprocess.check_output(command, cwd=PROJECT, env=env))
    assert ids_in(sdk("resume", fixed), "tool-result", "tool") == ["c1"]
