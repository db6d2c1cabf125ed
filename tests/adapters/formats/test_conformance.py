"""What every registered format must do. A new one is tested here with no change to this file."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.chats import call, record, reply, result, text, user
from support.provider_rules import check
from tutorlog import repair
from tutorlog.adapters.formats.registry import FORMATS, PROVIDERS
from tutorlog.adapters.importing.documents import read_document
from tutorlog.domain.records import events_to_import
from tutorlog.projections.replay import Replay
from tutorlog.projections.transcript.plan import Limits
from tutorlog.projections.transcript.view import TranscriptView

# These differ from `openai` only in their stand-ins.
DISTINCT = [name for name in FORMATS if name not in ("openai-gemini", "deepseek", "kimi")]
EVERY_FORMAT = pytest.mark.parametrize("name", DISTINCT)
PNG = {
    "type": "image",
    "mimeType": "image/png",
    "data": "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5E"
    "rkJggg==",
}
WHOLE = [
    {"role": "system", "content": "Be kind."},
    user([text("Quiz me é 😀"), PNG]),
    reply(text("One moment."), call("read", "a", path="x"), call("problem", "b", statement="S")),
    result("a", "read", "No such file.", error=True),
    result("b", "problem", "Posed."),
    user("Seven."),
    reply(text("Not quite.")),
    user("Eight."),
]


def events_of(document):
    return events_to_import(read_document(document), [], 1)


def view_of(document):
    view = TranscriptView("c")
    view.extend(events_of(document))
    return view


def written(document, name):
    return view_of(document).rendered(FORMATS[name].writer, Limits())


def meaning(document):
    """The learner's words, and each call with its result, as the repaired transcript has them."""
    said, calls, results = [], [], []
    for message in view_of(document).neutral(Limits()).messages:
        words = [block["text"] for block in message.content if block["type"] == "text"]
        if type(message).__name__ == "UserMessage":
            said += words
        elif type(message).__name__ == "ToolResult":
            results.append((message.name, message.is_error, " ".join(words)))
        else:
            calls += [(b["name"], b["arguments"]) for b in message.content if "arguments" in b]
    return said, calls, results


def assert_nothing_is_lost(before, after):
    (said, calls, results), (said_now, calls_now, results_now) = before, meaning(after)
    heard = "\n".join(said_now)
    places = [heard.index(words) for words in said]
    assert places == sorted(places)
    assert calls_now == calls
    for (tool, is_error, words), now in zip(results, results_now, strict=True):
        assert now[:2] == (tool, is_error)
        assert words in now[2]


@EVERY_FORMAT
def test_what_it_writes_it_reads_back(name):
    request = written(record(*WHOLE), name)
    assert_nothing_is_lost(meaning(record(*WHOLE)), request)
    assert written(request, name) == request
    assert (repair(request, format=name).history, repair(request).changes) == (request, [])
    messages = json.dumps(read_document(request).messages)
    assert [messages.count(each) for each in ("Be kind.", "Not quite.", PNG["data"])] == [1, 1, 1]
    assert Replay("c", events_of(request)).report().active_problem.statement == "S"


@st.composite
def odd_histories(draw):
    """Each text is unlike any other. Ids are reused, and results are missing, late or stray."""
    messages = [user("Begin.")]
    ids, tools = st.sampled_from(["a", "a", "b", "", "x.y:0"]), st.sampled_from(["read", "problem"])
    for turn in range(draw(st.integers(1, 6))):
        made = draw(st.lists(st.tuples(tools, ids), max_size=3))
        blocks = [call(tool, call_id, n=[turn, n]) for n, (tool, call_id) in enumerate(made)]
        stop = draw(st.sampled_from(["toolUse", "toolUse", "aborted", "error"]))
        opening = draw(st.sampled_from([[], [text(f"Said {turn}.")], [text(" ")]]))
        after = [
            result(call_id, tool, f"Gave {turn}.{n}.", error=draw(st.booleans()))
            for n, (tool, call_id) in enumerate([*made, ("read", "b")])
        ] + [user(f"Typed {turn}.{n}.") for n in range(2)]
        kept = draw(st.permutations(after))[: draw(st.integers(0, len(after)))]
        messages += [reply(*opening, *blocks, stopReason=stop), *kept]
    return record(*messages, user("End."))


@EVERY_FORMAT
@settings(max_examples=15)
@given(history=odd_histories())
def test_no_pair_of_formats_loses_a_call_a_result_a_flag_or_the_learners_words(name, history):
    view, before = view_of(written(history, name)), meaning(history)
    for other in DISTINCT:
        second = view.rendered(FORMATS[other].writer, Limits())
        assert_nothing_is_lost(before, second)
        if other in PROVIDERS:
            check(other, second, owed=True)


@EVERY_FORMAT
def test_a_history_that_lost_any_item_repairs_to_a_valid_one_and_then_stays(name):
    request, key = written(record(*WHOLE), name), FORMATS[name].history_key
    items = request[key]
    gaps = [[*items[:n], *items[n + 1 :]] for n in range(len(items) - 1)]
    for damaged in (*gaps, *([*items[:n], items[-1]] for n in range(len(items)))):
        fixed = repair({**request, key: damaged}, format=name)
        again = repair(fixed.history, format=name)
        assert (again.history, again.changes) == (fixed.history, [])
        assert not {"dangling_call", "stray_result"} & {each.kind for each in again.findings}
        assert again.state.calls.acked == fixed.state.calls.acked
        if name in PROVIDERS:
            check(name, fixed.history)


@EVERY_FORMAT
def test_plain_talk_in_an_apps_row_is_read_whatever_the_wrapper_suggests(name):
    talk = record(user("Begin."), reply(text("Gladly.")), user("End."))
    row = {"id": "x", "title": "t", "createdAt": "2026-01-01", "updatedAt": "2026-01-01"}
    for history in (talk, record(*WHOLE)):
        in_a_row = {**row, "messages": written(history, name)[FORMATS[name].history_key]}
        assert_nothing_is_lost(meaning(history), in_a_row)
        assert meaning(in_a_row)[0][0] == meaning(history)[0][0]


@pytest.mark.parametrize("name", PROVIDERS)
def test_its_provider_takes_its_transcript_and_tools(sqlite_log, name):
    chat = sqlite_log.import_record(record(*WHOLE)).id
    for size in (None, 3):
        request = sqlite_log.transcript(chat, name, max_messages=size)
        check(name, {**request, "tools": sqlite_log.tools(name)}, owed=True)
