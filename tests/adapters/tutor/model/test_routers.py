"""What routers and compatible servers add to Chat Completions, through the built-in tutor."""

from functools import partial

import pytest

from support.chats import text
from support.provider import Reply
from support.provider_wire import OpenAIWire
from support.turns import POSE
from tutorlog import Failure
from tutorlog.adapters.tutor.model.tutor import ModelTutor

WORDS = {"type": "reasoning.text", "format": "google-gemini-v1", "index": 0}
SEALED = {**WORDS, "type": "reasoning.encrypted", "id": "call_1", "data": "sealed"}


@pytest.mark.parametrize("named", [True, False])
def test_reasoning_details_go_back_even_after_a_cut(named, learner, provider, monkeypatch):
    from pydantic_ai.models.openrouter import OpenRouterModel
    from pydantic_ai.providers.openrouter import OpenRouterProvider

    pieces = [{**WORDS, "text": "Easy "}, {**WORDS, "text": "first."}, SEALED]
    envelope = OpenAIWire._envelope
    monkeypatch.setattr(OpenAIWire, "_envelope", lambda *a: envelope(*a) | {"provider": "Google"})
    monkeypatch.setattr(
        OpenAIWire,
        "opening",
        lambda wire: [wire._chunk({"reasoning_details": [p]}) for p in pieces],
    )
    router = OpenRouterProvider(api_key="x", base_url=provider.openai_url)
    model = OpenRouterModel("google/gemini-3", provider=router) if named else "openai:gemini-3"
    tutor = partial(ModelTutor, model, settings={"cache": False})
    learner.sends(text("Quiz me."), Reply(POSE), tutor=tutor())
    for size in (None, 2):
        learner.sends(text("Help?"), Reply("Twelfths."), tutor=tutor(max_messages=size))
        own_loop = learner.log.transcript(learner.chat, "openai", max_messages=size)
        for request in (provider.requests[-1], own_loop):
            (pose,) = (each for each in request["messages"] if "tool_calls" in each)
            sent = [
                {k: v for k, v in d.items() if v is not None} for d in pose["reasoning_details"]
            ]
            assert sent == [{**WORDS, "text": "Easy first."}, SEALED]


@pytest.mark.parametrize("reason", ["insufficient_system_resource", "sensitive", "never_heard_of"])
def test_no_failing_or_unknown_finish_reason_passes_a_call(reason, learner, monkeypatch):
    monkeypatch.setattr(OpenAIWire, "_finish_reason", lambda wire: reason)
    learner.meets(Failure.FILTERED if reason == "sensitive" else Failure.CUT, Reply(POSE))
    assert learner.log.state(learner.chat).active_problem is None
