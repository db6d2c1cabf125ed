"""Scripted calls, a model's environment, and a turn's stream read as a client reads it."""

import json
from contextlib import contextmanager

from .chats import SOLUTION
from .provider import Call

POSE = Call("problem", {"statement": "Add 1/3 and 1/4.", "modelSolution": SOLUTION})
CONCLUDE = Call("conclude", {"outcome": "solved", "verdict": "Right."})
CONTINUE = {"type": "continue"}
NEXT = {"type": "next"}


def model_environment(api, provider):
    if api == "gemini":
        return {
            "TUTORLOG_MODEL": "google:gemini-3-flash-preview",
            "GOOGLE_GEMINI_BASE_URL": provider.url,
            "GOOGLE_API_KEY": "a-key",
        }
    if api == "responses":
        return {"TUTORLOG_MODEL": "openai-responses:gpt-5.5", "OPENAI_BASE_URL": provider.url}
    if api == "openai":
        return {"TUTORLOG_MODEL": "openai:scripted", "OPENAI_BASE_URL": provider.openai_url}
    return {
        "TUTORLOG_MODEL": "anthropic:claude-scripted",
        "ANTHROPIC_BASE_URL": provider.anthropic_url,
        "ANTHROPIC_API_KEY": "a-key",
    }


def events_in(lines):
    return (json.loads(line[5:]) for line in lines if line.startswith("data:"))


@contextmanager
def streamed(server, chat, learner_input=None, **options):
    """The events of a new turn or, with no input, of the one that is running."""
    method, route = ("POST", "turns") if learner_input else ("GET", "turn")
    with server.stream(
        method, f"/v1/chats/{chat}/{route}", json=learner_input, **options
    ) as answer:
        yield events_in(answer.raise_for_status().iter_lines())


def turn(server, chat, learner_input=None, **options):
    with streamed(server, chat, learner_input, **options) as events:
        return list(events)


def said(events):
    return "".join(event["text"] for event in events if event["type"] == "delta")


def outline(events):
    return [event["type"] for event in events if event["type"] != "delta"]
