"""What holds for every history: generated ones, the example records and public logs."""

import json
import re
from itertools import count, pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.chats import CASES, call, marker, pose, record, reply, result, text, user
from support.needs import public_data
from support.pictures import picture
from support.provider_rules import check
from tutorlog.adapters.formats.registry import FORMATS
from tutorlog.adapters.importing.documents import read_document
from tutorlog.domain import events as e
from tutorlog.domain.chat import Chat
from tutorlog.domain.messages import events_of
from tutorlog.domain.values import text_of
from tutorlog.projections.transcript.plan import Limits
from tutorlog.projections.transcript.view import TranscriptView

RENDERERS = {name: FORMATS[name].writer for name in ("openai", "anthropic")}
# Each becomes a word that stands nowhere else in its history.
FRESH = "<fresh>"
POSED = [reply(pose()), result("p1", "problem")]

ids = st.sampled_from(["a", "a", "b", "", "call_4", "x" * 60, "functions.Bash:0", None, 7])
names = st.sampled_from(["problem", "problem", "conclude", "quiz", "read", "a.b", "", None])
words = st.sampled_from([FRESH, FRESH, f"{FRESH} \n", "", " \n"])
junk = st.sampled_from([None, 3, [], {}, [[1]], {"type": 1}, {"type": "text"}, {"type": "image"}])
media = st.sampled_from(
    [
        picture(),
        {"type": "image", "data": "iVBO", "mimeType": "image/png"},
        {"type": "image", "data": "Qk0=", "mimeType": "image/bmp"},
        {"type": "image", "source": {"type": "url", "url": "https://example.org/a.png"}},
        {"type": "image_url", "image_url": {"url": "data:image/tiff;base64,SUkq"}},
        {"type": "file", "file": {"file_id": "f"}},
        {"type": "document", "source": {"type": "file", "file_id": "f"}},
        {"type": "tool_reference", "tool_name": "read"},
    ]
)
model_blocks = st.sampled_from(
    [
        {"type": "thinking", "thinking": "Hm.", "thinkingSignature": "sig"},
        {"type": "thinking", "thinking": "Unsigned."},
        {"type": "thinking", "thinking": "Hm.", "thinkingSignature": "reasoning_content"},
        {"type": "redacted_thinking", "data": "x"},
    ]
)
server_blocks = st.sampled_from(
    [
        {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}},
        {"type": "web_search_tool_result", "tool_use_id": "s", "content": []},
    ]
)
texts = st.builds(text, words)
contents = st.one_of(words, st.lists(texts | media | junk, max_size=3), junk)
calls = st.builds(
    lambda name, call_id, arguments: {**call(name, call_id), "arguments": arguments},
    names,
    ids,
    st.sampled_from([{"statement": "S"}, '{"a": ', None, [1]]),
)
kinds = ["practice-thinking", "practice-next", "problem-dismissed", "plan-block", "graph-context"]
compactions = st.builds(
    lambda summary, kept: marker("compaction", summary, firstKeptMessageId=f"m{kept}"),
    words,
    st.integers(0, 12),
)


def histories(*more_blocks, more_messages=()):
    replies = st.builds(
        lambda blocks, stop, api: reply(*blocks, stopReason=stop, api=api),
        st.lists(st.one_of(calls, texts, model_blocks, *more_blocks), max_size=4),
        st.sampled_from(["stop", "toolUse", "toolUse", "aborted", "error"]),
        st.sampled_from(["anthropic-messages", "openai-completions"]),
    )
    results = st.builds(
        lambda call_id, name, content, error: result(call_id, name, content=content, error=error),
        ids,
        names,
        contents,
        st.booleans(),
    )

    @st.composite
    def exchanges(draw):
        made = draw(replies)
        blocks = [b for b in made["content"] if isinstance(b, dict) and b.get("type") == "toolCall"]
        answers = [draw(results) | {"toolCallId": b["id"], "toolName": b["name"]} for b in blocks]
        return [made, *draw(st.permutations(answers + draw(st.lists(others, max_size=1))))]

    others = st.one_of(
        st.builds(user, contents),
        st.builds(marker, st.sampled_from(kinds), words),
        st.fixed_dictionaries({"role": st.sampled_from(["system", "alien"]), "content": contents}),
        results,
        replies,
        *more_messages,
    )
    runs = st.lists(
        exchanges() | st.lists(others, max_size=2) | st.just(POSED), min_size=2, max_size=8
    )
    return runs.map(lambda runs: with_fresh_words([message for run in runs for message in run]))


def with_fresh_words(messages):
    numbers = count()
    written = json.dumps(record(*messages)["messages"])
    return json.loads(re.sub(FRESH, lambda _: f"word{next(numbers)}.", written))


def as_events(messages):
    """One list of events for each message."""
    version, batches = 1, []
    for message in messages:
        batches.append(events_of(message, "c", version))
        version += len(batches[-1])
    return batches


def flat(request):
    """The sequence of roles and blocks."""
    items = [("system", request["system"])] if "system" in request else []
    for message in request["messages"]:
        content = message["content"]
        items += [(message["role"], b) for b in content] if type(content) is list else [message]
    return items


def assert_valid(provider, request, chat):
    messages = request["messages"]
    if messages or chat.needs_continuation:
        check(provider, request, owed=chat.needs_continuation)
    if provider == "anthropic":
        assert all(first["role"] != second["role"] for first, second in pairwise(messages))
        used = [b["id"] for m in messages for b in m["content"] if b["type"] == "tool_use"]
        assert len(used) == len(set(used))
        assert all(len(call_id) <= 40 for call_id in used)


def assert_laws(messages, *, size=None, whole=True, stable=True):
    """`whole` says that no compaction cuts anything."""
    chat, view, owed_words = Chat("c"), TranscriptView("c"), []
    answered = {provider: [] for provider in RENDERERS}
    batches = as_events(messages)
    # Every step of a short history, and some of a long one.
    stride = len(batches) // 20 + 1
    for index, events in enumerate(batches):
        if type(events[0]) is e.ModelReplied and stable and index % stride == 0:
            for provider, renderer in RENDERERS.items():
                now = flat(view.rendered(renderer, Limits()))
                assert now[: len(answered[provider])] == answered[provider]
                answered[provider] = now
        for event in events:
            effect = chat.apply(event)
            if isinstance(event, e.LearnerInput) or (
                isinstance(event, e.ToolAnswered) and effect.call
            ):
                owed_words += text_of(event.data.get("content")).split("\n")
        view.extend(events)
        if not stable:
            view.rendered(RENDERERS["anthropic"], Limits())

    fresh = TranscriptView("c")
    fresh.extend(event for events in batches for event in events)
    for provider, renderer in RENDERERS.items():
        request = view.rendered(renderer, Limits())
        assert request == fresh.rendered(renderer, Limits())
        assert_valid(provider, request, chat)
        assert flat(request)[: len(answered[provider])] == answered[provider]
        written = json.dumps(request)
        assert not whole or all(json.dumps(line.strip())[1:-1] in written for line in owed_words)
        assert_valid(provider, view.rendered(renderer, Limits(size or 5)), chat)
    if active := chat.slot.active:
        posing = max(
            b[0].originator_version for b in batches if b[0].originator_version < active.position
        )
        assert posing in [message.position for message in view.neutral(Limits(size or 5)).messages]


@settings(max_examples=300)
@given(histories(junk, media), st.integers(1, 8))
def test_any_history_is_valid_complete_and_stable(messages, size):
    assert_laws(messages, size=size)


@settings(max_examples=300)
@given(histories(server_blocks, more_messages=[compactions]), st.integers(1, 8))
def test_any_history_with_cuts_and_server_tools_is_valid(messages, size):
    assert_laws(messages, size=size, whole=False, stable=False)


def test_the_example_records():
    paths = sorted(CASES.glob("*.json"))
    assert paths
    for path in paths:
        assert_laws(json.loads(path.read_text())["messages"])


@pytest.mark.parametrize(
    "name", ["pi-large", "tau-airline", "openai-accepted", "anthropic-accepted"]
)
def test_public_logs(name):
    lines = list(map(json.loads, public_data(f"{name}.jsonl").read_bytes().splitlines()))
    for document in [lines] if name == "pi-large" else lines:
        assert_laws(read_document(document).messages)


def test_accepted_requests_come_back_with_their_own_blocks(sqlite_log):
    def own_blocks(messages):
        blocks = [b for m in messages if type(m.get("content")) is list for b in m["content"]]
        for block in blocks:
            if block["type"] == "tool_result" and type(block["content"]) is list:
                blocks += block["content"]
        repaired = ("text", "tool_use", "tool_result", "tool_addition")
        return [block for block in blocks if block["type"] not in repaired]

    for provider in RENDERERS:
        for line in public_data(f"{provider}-accepted.jsonl").read_bytes().splitlines():
            sent = json.loads(line)
            again = sqlite_log.transcript(sqlite_log.import_record(sent).id, provider)
            assert own_blocks(again["messages"]) == own_blocks(sent["messages"])
