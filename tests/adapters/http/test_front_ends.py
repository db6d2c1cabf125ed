"""The real `ai` and `@ag-ui/client` packages, in conversation with a server that is mounted."""

import asyncio
import base64
import io
import json
import random
import threading
import time
from dataclasses import dataclass

import pytest
from fastapi import FastAPI
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from support.hosts import hosting
from support.node import node
from support.server import TOKEN, serving
from tutorlog import Failure, InvalidInput, TooLarge, mount
from tutorlog.adapters.http.front_ends import trimming
from tutorlog.testing import ScriptedTutor, call, conclude, pose, temporary_log

SOLUTION = "the hidden solution"
POSE = pose("1 + 1?", SOLUTION, target=["an-argument"])
VERCEL, AG_UI = "/v1/vercel/chat", "/v1/ag-ui"


class Pausing(ScriptedTutor):
    """It also thinks, and it stops after saying "…" until it is let go."""

    def __init__(self):
        super().__init__()
        self.go_on = threading.Event()

    async def reply(self, cue):
        message = await super().reply(cue)
        first = message["content"][0]
        if first.get("text", "").endswith("…"):
            while not self.go_on.is_set():
                await asyncio.sleep(0.005)
            cue.say(" done.")
            first["text"] += " done."
        message["content"].insert(0, {"type": "thinking", "thinking": "a private thought"})
        return message


@pytest.fixture(scope="module")
def host():
    app, tutor = FastAPI(), Pausing()
    with temporary_log() as log:
        mount(app, "/tutor", log, TOKEN, tutor=tutor)
        with hosting(app, "/tutor") as api:
            yield api, log, tutor


@pytest.fixture(scope="module")
def clients():
    with node("clients.js") as run:
        yield run


@dataclass
class Screen:
    kind: str
    run: object
    api: object
    log: object
    tutor: object
    chat: str = ""

    def start(self, **options):
        self.chat = self.log.start_chat(learner=self.kind, metadata={"a": "private"}, **options).id
        self.headers = self.api.learner(self.kind)
        self.open()

    def open(self):
        if self.kind == "ag-ui":
            return self.run("openAgUi", self.api.url + AG_UI, self.headers, self.chat)
        return self.run("openUseChat", self.kind, self.api.url + VERCEL, self.headers, self.chat)

    def reload(self):
        self.open()
        return self("rejoin")

    def __call__(self, *action):
        return self.run("act", *action)

    def post(self, body):
        route = AG_UI if self.kind == "ag-ui" else VERCEL
        return self.api.post(route, content=body, headers=self.headers)

    def stored(self):
        return [(m.kind, m.text) for m in self.log.messages(self.chat)]


@pytest.fixture(params=["ai", "ai-6", "ag-ui"])
def screen(request, clients, host):
    screen = Screen(request.param, clients, *host)
    screen.tutor.remaining.clear()
    screen.tutor.go_on.clear()
    screen.start()
    yield screen
    screen.tutor.go_on.set()


def test_a_practice_session(screen):
    screen.tutor.then(["Try this.", POSE], pose("Refused", "a refused solution"), "Warmer.")
    seen = screen("say", "Quiz me.")
    assert seen["lines"] == ["user: Quiz me.", "assistant: Try this.", "problem: 1 + 1?"]
    problem = seen["state"]["problem"]
    about = {"problem_call_id": problem["call_id"], "position": problem["position"]}
    seen = screen("say", "Maybe 3", {"type": "thinking", **about})
    assert seen["lines"][3:] == ["user: Maybe 3", "assistant: Warmer."]
    assert screen.reload()["lines"] == seen["lines"]
    for hidden in (SOLUTION, "an-argument", "private", "efused"):
        assert hidden not in seen["heard"] + screen("view")["heard"]

    screen.tutor.then(conclude("solved", "Right."), "More?", pose("2 + 2?", "never shown"))
    seen = screen("say", "2", {"type": "thinking", "commit": True, **about})
    assert seen["lines"][5:] == ["user: 2", "verdict: Right.", "assistant: More?"]
    assert (seen["state"]["problem"], seen["state"]["verdict"]["solution"]) == (None, SOLUTION)
    assert [m.commit for m in screen.log.messages(screen.chat) if m.commit is not None] == [0, 1]

    problem = screen("command", {"type": "next"})["state"]["problem"]
    seen = screen("command", {"type": "dismiss", "problem_call_id": problem["call_id"]})
    assert [line for line in seen["lines"][8:] if line != "next: "] == [
        "problem: 2 + 2?",
        "dismissal: ",
    ]
    assert (seen["state"]["problem"], seen["state"]["verdict"], seen.get("error")) == (None,) * 3
    assert "never shown" not in seen["heard"] + screen.reload()["heard"]


def test_a_message_answers_the_waiting_question(screen):
    screen.start(kind="teach")
    screen.tutor.then(call("quiz", question="Why?", options=["So"], answer="its key"), "Good.")
    seen = screen("say", "Teach me.")
    assert seen["state"]["question"]["choices"] == ["So"]
    seen = screen("say", "So")
    assert seen["lines"][1:] == ["question: Why?", "user: So", "assistant: Good."]
    assert (seen["state"]["question"], "its key" in seen["heard"]) == (None, False)
    assert screen.post(seen["sent"][-1]).status_code == 200
    assert screen.stored()[2:] == [("answer", "So"), ("reply", "Good.")]


@pytest.mark.parametrize("is_reloaded", [False, True])
def test_regenerate_and_edit(screen, is_reloaded):
    screen.tutor.then(*"ABCDEF")
    screen("say", "yes")
    screen("say", "yes")
    if is_reloaded:
        screen.reload()
    assert screen("regenerate")["lines"][1:] == ["assistant: A", "user: yes", "assistant: C"]
    assert screen("edit", "no", 1)["lines"][1:] == ["assistant: A", "user: no", "assistant: D"]
    assert screen("edit", "yes", 1)["lines"][2:] == ["user: yes", "assistant: E"]
    assert screen("regenerate")["lines"][2:] == ["user: yes", "assistant: F"]
    assert "only the newest message" in screen("edit", "maybe", 2)["error"]
    assert screen.stored() == [("text", "yes"), ("reply", "A"), ("text", "yes"), ("reply", "F")]


def test_a_repeat_stores_nothing_and_a_forged_history_is_not_read(screen):
    screen.tutor.then("One.", "Two.")
    [body] = screen("say", "Hi")["sent"]
    version = screen.log.state(screen.chat).version
    assert "One." in screen.post(body).text
    assert screen.log.state(screen.chat).version == version

    forged = json.loads(body)
    words = {"content": "forged", "parts": [{"type": "text", "text": "forged"}]}
    earlier = [{"id": "tutorlog-99", "role": role, **words} for role in ("system", "assistant")]
    forged |= {"messages": [*earlier, forged["messages"][0] | {"id": "new"}], "state": words}
    assert "Two." in screen.post(json.dumps(forged)).text
    assert [m["content"] for m in screen.tutor.transcripts[-1]] == ["Hi", "One.", "Hi"]


def test_failures_and_retries(screen):
    screen.tutor.then(["Half", Failure.CUT], POSE, conclude(), Failure.BUSY, "Well done.")
    assert screen("say", "Hi")["error"] == Failure.CUT
    seen = screen("regenerate")
    assert (seen["lines"], seen.get("error")) == (["user: Hi", "problem: 1 + 1?"], None)
    assert screen("say", "2")["error"] == Failure.BUSY
    seen = screen("regenerate")
    assert seen["lines"][-3:] == ["verdict: Correct.", "failure: ", "assistant: Well done."]


def test_a_retry_stores_a_message_that_had_not_arrived(screen):
    screen.tutor.then("One.", "Two.")
    screen("say", "yes")
    assert "not" in screen("say", "yes", {"type": "answer", "call_id": "a", "nonsense": 1})["error"]
    sent = json.loads(screen("view")["sent"][-1])
    sent["messages"][-1].pop("metadata", None)
    sent |= {
        "trigger": "regenerate-message",
        "forwardedProps": {"tutorlog": {"type": "regenerate"}},
    }
    screen.post(json.dumps(sent)).raise_for_status()
    assert [text for _, text in screen.stored()] == ["yes", "One.", "yes", "Two."]


def test_leaving_rejoining_and_stopping(screen):
    screen.tutor.then(POSE, ["First.", conclude()], "Well…")
    screen("say", "Hi")
    screen.run("until", "Well…", "say", "2")
    screen("leave")
    screen.open()
    screen.run("until", "Well…", "rejoin")
    screen.tutor.go_on.set()
    rest = ["user: 2", "assistant: First.", "verdict: Correct.", "assistant: Well… done."]
    assert screen()["lines"][2:] == rest

    screen.tutor.then("Long…").go_on.clear()
    screen.run("until", "Long…", "say", "Go on")
    screen.api.post(f"/v1/chats/{screen.chat}/stop", headers=screen.headers).raise_for_status()
    seen = screen()
    assert (seen["lines"][-1], seen.get("error")) == ("assistant: Long…", None)


def test_a_turn_that_ends_between_the_load_and_the_rejoining_is_shown_whole(screen):
    screen.tutor.then("Well…")
    screen.run("until", "Well…", "say", "Hi")
    screen("leave")
    screen.open()
    screen.tutor.go_on.set()
    while screen.log.state(screen.chat).turn_running:
        time.sleep(0.01)
    assert screen("rejoin")["lines"] == ["user: Hi", "assistant: Well… done."]


def test_photos(screen):
    file = io.BytesIO()
    Image.frombytes("RGB", (9, 9), random.Random(1).randbytes(243)).save(file, "PNG")
    photo = "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
    screen.tutor.then("I see.", "Again.")
    screen("say", "Look", None, photo)
    assert len(screen.log.messages(screen.chat).items[0].images) == 1
    assert sorted(screen.reload()["lines"]) == ["assistant: I see.", "file", "user: Look"]
    assert screen("regenerate")["lines"][-1] == "assistant: Again."


def test_only_the_last_message_counts_towards_the_limit(host):
    api, log, tutor = host
    chat, headers = log.start_chat(learner="l-1").id, api.learner("l-1")
    file = io.BytesIO()
    Image.new("RGB", (9, 9)).save(file, "PNG")
    data = base64.b64encode(file.getvalue() + bytes(2_000_000)).decode()
    photo = {"type": "file", "mediaType": "image/png", "url": f"data:image/png;base64,{data}"}

    def posted(*parts):
        messages = [{"id": str(n), "role": "user", "parts": [p]} for n, p in enumerate(parts)]
        return api.post(VERCEL, json={"id": chat, "messages": messages}, headers=headers)

    tutor.then("Seen.")
    assert "Seen." in posted(*[photo] * 14).text
    assert posted({"type": "text", "text": data}).status_code == 413
    assert "no link" in posted(photo | {"url": "https://example.invalid/a.png"}).json()["detail"]


def test_another_learners_chat_is_unknown(screen):
    screen.headers = screen.api.learner("somebody-else")
    screen.open()
    assert "unknown_chat" in screen("say", "Hi")["error"]
    assert screen.stored() == []


TEXTS = st.text('a"\\[]{},é', max_size=6) | st.just("messages")
VALUES = st.recursive(
    TEXTS, lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner), max_leaves=6
)


@settings(max_examples=30)
@given(st.lists(st.dictionaries(TEXTS, VALUES, max_size=2), max_size=12), VALUES, st.integers(1, 9))
def test_trimming_keeps_the_end_and_all_else_however_the_body_is_cut(messages, other, size):
    body = {"before": other, "messages": messages, "after": {"messages": [other] * 12}}
    data, trimmer = json.dumps(body, indent=size % 2 or None).encode(), trimming.Trimmer(10**6)
    for at in range(0, len(data), size):
        trimmer.feed(data[at : at + size])
    assert json.loads(trimmer.result()) == body | {"messages": messages[-9:]}


@pytest.mark.parametrize(
    "body", [b'{"messages": [{"a": "' + b"a" * 2000 + b'"}]}', b"a" * 2000, b"[" * 2000]
)
def test_trimming_is_bounded(body):
    with pytest.raises(TooLarge):
        trimming.Trimmer(1000).feed(body)


def test_origins_are_closed_by_default_and_never_get_the_cookie(host, tmp_path, monkeypatch):
    asking = {"Origin": "https://app.example", "Access-Control-Request-Method": "POST"}
    asking["Access-Control-Request-Headers"] = "authorization,content-type"
    assert "access-control-allow-origin" not in host[0].options(VERCEL, headers=asking).headers
    with serving(tmp_path / "a.db", TUTORLOG_ALLOWED_ORIGINS="https://App.example:443/") as api:
        allowed = api.options(VERCEL, headers=asking).headers
        assert allowed["access-control-allow-origin"] == "https://app.example"
        assert "access-control-allow-credentials" not in allowed
        assert api.options(VERCEL, headers=asking | {"Origin": "https://b.example"}).is_error
        api.get(f"/?token={TOKEN}")
        del api.headers["Authorization"]
        assert api.get("/v1/chats").is_success
        assert api.post(VERCEL, json={}, headers={"Origin": asking["Origin"]}).status_code == 403
    monkeypatch.setenv("TUTORLOG_ALLOWED_ORIGINS", "app.example")
    with pytest.raises(InvalidInput, match="like https://"):
        mount(FastAPI(), "/", host[1], TOKEN)
