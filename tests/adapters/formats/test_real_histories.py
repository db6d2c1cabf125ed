"""Histories in the shapes of faults that people have met, and those that providers accepted."""

import json
from pathlib import Path

import pytest

from support.chats import json_lines
from support.needs import public_data
from support.provider_rules import check
from tutorlog import repair
from tutorlog.adapters.formats.registry import FORMATS, PROVIDERS
from tutorlog.adapters.importing.documents import read_document
from tutorlog.domain.records import events_to_import
from tutorlog.domain.values import text_of, without
from tutorlog.projections.transcript.plan import Limits
from tutorlog.projections.transcript.view import TranscriptView

TESTS = Path(__file__).parents[2]
EXPECTED = json.loads((TESTS / "histories.expected.json").read_text())


def renders_validly(history):
    view = TranscriptView("c")
    view.extend(events_to_import(read_document(history), [], 1))
    for name, provider in PROVIDERS.items():
        check(name, view.rendered(provider.writer, Limits()))


@pytest.mark.parametrize("name", EXPECTED)
def test_a_damaged_history_gives_its_counts_and_repairs_to_a_valid_one(name):
    (path,) = (TESTS / "histories").glob(f"{name}.*")
    saved = (json_lines if path.suffix == ".jsonl" else json.loads)(path.read_text())
    fixed, expected = repair(saved), EXPECTED[name]
    assert fixed.state.calls.model_dump() == expected["calls"]
    assert fixed.state.pending_problem == expected["pending_problem"]
    assert [f.kind for f in fixed.findings].count("stray_result") == expected["stray_results"]
    said = [text_of(m["content"]) for m in read_document(saved).messages if m["role"] == "user"]
    assert said[-1] == expected["learner_text"]
    renders_validly(saved)

    again = repair(fixed.history)
    assert (again.history, again.changes) == (fixed.history, [])
    assert (again.state.calls.dangling, again.state.calls.acked) == (0, expected["calls"]["acked"])
    # A framework's own spelling, such as the role `human`, is not for its provider to judge.
    if fixed.format in PROVIDERS and name.startswith(fixed.format):
        key = FORMATS[fixed.format].history_key
        request = fixed.history if key in fixed.history else {key: fixed.history}
        # The Agents SDK takes this key of its own out of a request.
        sent = [without(item, "provider_data") for item in request[key]]
        check(fixed.format, {**request, key: sent})


@pytest.mark.parametrize("name", ["openai", "anthropic", "mistral"])
def test_an_accepted_history_is_read_whole_and_needs_no_repair(name):
    for saved in json_lines(public_data(f"{name}-accepted.jsonl").read_text()):
        fixed, messages = repair(saved), saved["messages"]
        blocks = [b for m in messages if type(m.get("content")) is list for b in m["content"]]
        made = sum(len(m.get("tool_calls") or []) for m in messages)
        made += sum(block["type"] == "tool_use" for block in blocks)
        calls = fixed.state.calls
        assert (fixed.format, fixed.history, fixed.changes) == (name, saved, [])
        assert (calls.acked + calls.errored, calls.dangling) == (made, 0)
        renders_validly(saved)


def test_conversations_that_reuse_call_ids_need_no_repair():
    for saved in json_lines(public_data("tau-airline.jsonl").read_text()):
        assert repair(saved).history == saved
