"""Built-in turns, on a real server with a scripted model behind it."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from support.chats import SOLUTION, text
from support.provider import Failure, Hold, Provider, Reply, Thinking
from support.server import TOKEN, bearer, serving
from support.turns import (
    CONCLUDE,
    CONTINUE,
    NEXT,
    POSE,
    events_in,
    model_environment,
    outline,
    said,
    streamed,
    turn,
)
from tutorlog import AsyncTutorLog, Unavailable, tutor_from_settings
from tutorlog.adapters.tutor.hub import TurnHub


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    db = tmp_path_factory.mktemp("turns") / "chats.db"
    with Provider() as provider, serving(db, **model_environment("openai", provider)) as server:
        # A model's text streams only once it has given a whole reply.
        provider.script(Reply("Hello."))
        turn(server, server.start_chat(), text("Hi."))
        yield db, provider, server


@pytest.fixture
def provider(shared):
    provider = shared[1]
    provider.requests.clear()
    yield provider
    assert (provider.rejections, list(provider.answers)) == ([], [])


@pytest.fixture
def server(shared):
    return shared[2]


@pytest.fixture(scope="module")
def second_server(shared):
    """Another process on the same database. It has no model, so it runs the deck."""
    with serving(shared[0]) as server:
        yield server


@pytest.fixture
def chat(server):
    return server.start_chat()


def state(server, chat):
    return server.get(f"/v1/chats/{chat}").json()


def dismiss(server, chat):
    call_id = state(server, chat)["active_problem"]["call_id"]
    server.post(f"/v1/chats/{chat}/dismissal", json={"problem_call_id": call_id}).raise_for_status()


def read_until(events, words):
    seen = []
    # A last space is held back, since it could start a mark.
    while said(seen).rstrip() != words.rstrip():
        seen.append(next(events))


def test_conclude_and_pose_in_one_turn_and_then_a_reload_calls_no_model(server, provider, chat):
    provider.script(Reply(Thinking("private"), "Try this.", POSE))
    events = turn(server, chat, text("Quiz me."))
    assert (outline(events), said(events)) == (["turn", "step", "end"], "Try this.")
    assert SOLUTION not in json.dumps(events)
    assert "private" not in json.dumps(events)

    provider.script(Reply(CONCLUDE), Reply(POSE))
    ended = turn(server, chat, text("7/12"))[-1]["state"]
    assert ended["calls"] == {"acked": 3, "errored": 0, "dangling": 0}
    assert (ended["status"], ended["turn_running"]) == ("Problem waiting", False)

    assert outline(turn(server, chat)) == ["turn", "end"]
    assert server.post(f"/v1/chats/{chat}/turns", json=CONTINUE).status_code == 409
    assert len(provider.requests) == 3


@pytest.mark.parametrize("mid_turn", [False, True])
def test_the_model_hears_of_a_dismissal_once_before_the_next_text(server, provider, chat, mid_turn):
    provider.script(Reply(POSE))
    call_id = turn(server, chat, NEXT)[-1]["state"]["active_problem"]["call_id"]
    if mid_turn:
        provider.script(Reply(hold := Hold(), CONCLUDE, POSE))
        with streamed(server, chat, text("7/12")) as events:
            hold.wait()
            dismiss(server, chat)
            hold.release()
            ended = list(events)[-1]["state"]
        assert (ended["active_problem"], ended["calls"]["errored"]) == (None, 2)
    else:
        dismiss(server, chat)
    assert SOLUTION not in server.get(f"/v1/chats/{chat}/messages").text

    provider.script(Reply("Sure."), Reply("Yes."))
    turn(server, chat, text("Something else."))
    *_, concluding, ack, learner = provider.requests[-1]["messages"]
    assert json.loads(concluding["tool_calls"][0]["function"]["arguments"]) == {
        "outcome": "dismissed"
    }
    assert ack["tool_call_id"] == f"call_conc_{call_id}"
    assert learner == {"role": "user", "content": "Something else."}
    turn(server, chat, text("Ready?"))
    messages = provider.requests[-1]["messages"]
    assert sum(m.get("tool_call_id") == ack["tool_call_id"] for m in messages) == 1
    assert sum(m["role"] == "user" for m in messages) == 3 + mid_turn


def test_a_client_that_leaves_loses_nothing_and_can_rejoin(server, second_server, provider, chat):
    provider.script(Reply("First. ", CONCLUDE), Reply("Second, ", hold := Hold(), "whole.", POSE))
    with streamed(server, chat, NEXT) as events:
        read_until(events, "First. Second, ")
    for anywhere in (server, second_server):
        refused = anywhere.post(f"/v1/chats/{chat}/turns", json=text("Hello?"))
        assert (refused.status_code, refused.json()["code"]) == (409, "turn_running")
    with streamed(server, chat) as here, streamed(second_server, chat) as elsewhere:
        assert next(here)["state"]["turn_running"]
        assert next(elsewhere)["state"]["turn_running"]
        hold.release()
        rejoined, polled = list(here), list(elsewhere)
    assert said(rejoined) == "Second, whole."
    assert outline(rejoined) == outline(polled) == ["step", "end"]
    assert rejoined[-1] == polled[-1]
    assert polled[-1]["state"]["active_problem"]


@pytest.mark.parametrize("learner_input", [NEXT, CONTINUE])
def test_a_repeated_post_runs_nothing_again(server, second_server, provider, chat, learner_input):
    server.post(f"/v1/chats/{chat}/inputs", json=text("Quiz me.")).raise_for_status()
    provider.script(Reply("Here.", hold := Hold(), POSE))
    keyed = {"headers": {"Idempotency-Key": chat}}
    with ThreadPoolExecutor(4) as pool:
        twins = [pool.submit(turn, server, chat, learner_input, **keyed) for _ in range(4)]
        hold.wait()
        with streamed(second_server, chat, learner_input, **keyed) as elsewhere:
            hold.release()
            ends = [list(elsewhere)[-1], *(twin.result()[-1] for twin in twins)]
    ends.append(turn(server, chat, learner_input, **keyed)[-1])
    assert [end["state"] for end in ends] == [state(server, chat)] * 6
    assert state(server, chat)["calls"] == {"acked": 1, "errored": 0, "dangling": 0}
    assert len(provider.requests) == 1
    assert server.post(f"/v1/chats/{chat}/turns", json=text("Other"), **keyed).status_code == 409


def test_a_failure_is_streamed_in_fixed_words(server, provider, chat):
    provider.script(Failure(400, f"Bad arguments: {SOLUTION}"), Reply(POSE))
    events = turn(server, chat, NEXT)
    assert outline(events) == ["turn", "error", "end"]
    assert events[1]["message"] == "The model's provider rejected the request."
    assert SOLUTION not in server.logs()
    assert "HTTP 400" in server.logs()
    assert turn(server, chat, CONTINUE)[-1]["state"]["active_problem"]


def test_an_erasure_elsewhere_stops_the_turn(server, second_server, provider, chat):
    provider.script(Reply("Personal", Hold()))
    with streamed(server, chat, NEXT) as events:
        read_until(events, "Personal")
        second_server.delete(f"/v1/chats/{chat}").raise_for_status()
        assert list(events) == [{"type": "error", "message": "The chat was erased."}]
    assert server.get(f"/v1/chats/{chat}/turn").status_code == 404


def test_a_learner_runs_turns_only_in_their_own_chats(server, second_server, chat):
    ada, own = server.learner("ada"), server.start_chat(learner="ada")
    assert second_server.post(f"/v1/chats/{chat}/turns", json=NEXT, headers=ada).status_code == 404
    assert second_server.get(f"/v1/chats/{chat}/turn", headers=ada).status_code == 404
    assert turn(second_server, own, NEXT, headers=ada)[-1]["state"]["active_problem"]
    offered = second_server.get("/v1/tutor", headers=ada).json()
    assert offered["label"].startswith("Deck tutor")
    assert offered["picks"][0]["id"] == "fractions"
    assert server.get("/v1/tutor").json() == {"label": "scripted", "is_deck": False, "picks": []}


def test_200_turns_stream_at_once(server, provider):
    chats, hold = [server.start_chat() for _ in range(200)], Hold()
    provider.script(*[Reply("Here.", hold, POSE)] * len(chats))

    async def listen(client, chat, all_streaming):
        async with client.stream("POST", f"/v1/chats/{chat}/turns", json=NEXT) as answer:
            events = []
            async for line in answer.aiter_lines():
                events += events_in([line])
                if line == "event: delta":
                    await all_streaming.wait()
                    hold.release()
            return events[-1]["state"]["status"]

    async def everyone():
        all_streaming = asyncio.Barrier(len(chats))
        # With idle connections to keep, httpx's pool takes longer than the server does.
        limits = httpx.Limits(max_keepalive_connections=0)
        options = {"limits": limits, "timeout": 60, "trust_env": False}
        async with httpx.AsyncClient(base_url=server.url, headers=bearer(TOKEN), **options) as c:
            async with asyncio.timeout(60):
                return await asyncio.gather(*(listen(c, chat, all_streaming) for chat in chats))

    assert asyncio.run(everyone()) == ["Problem waiting"] * len(chats)


def test_after_kill_9_the_chat_frees_itself_and_keeps_finished_steps(sqlite_db):
    db = sqlite_db
    script = Reply(POSE), Reply(CONCLUDE), Reply("Next", hold := Hold())
    with Provider(*script) as provider:
        variables = {**model_environment("openai", provider), "TUTORLOG_LEASE_SECONDS": "2"}
        with serving(db, **variables) as server:
            chat = server.start_chat()
            turn(server, chat, NEXT)
            with streamed(server, chat, text("7/12")):
                hold.wait()
                server.process.kill()
    with serving(db) as server:
        freed = turn(server, chat)[-1]["state"]
        assert (freed["calls"]["acked"], freed["needs_continuation"]) == (2, True)
        assert turn(server, chat, CONTINUE)[-1]["state"]["active_problem"]


def test_a_listener_who_joins_as_a_step_commits_is_not_told_it_again(sqlite_log, monkeypatch):
    async def scenario():
        hub = TurnHub(AsyncTutorLog(sqlite_log), tutor_from_settings())
        chat = sqlite_log.start_chat().id
        await hub.start(chat, NEXT)
        await asyncio.to_thread(first.wait)
        joining = hub.follow(chat)
        first.release()
        await asyncio.to_thread(second.wait)
        started = await anext(joining)
        second.release()
        events = [event async for event in joining]
        await hub.close()
        return started.state, "".join(event.text for event in events if event.type == "delta")

    first, second = Hold(), Hold()
    with Provider(Reply("First.", first, CONCLUDE), Reply("Second.", second)) as provider:
        for name, value in model_environment("anthropic", provider).items():
            monkeypatch.setenv(name, value)
        state, heard = asyncio.run(scenario())
    assert (state.calls.errored, heard) == (1, "Second.")


def test_closing_lets_a_turn_finish_and_interrupts_one_that_stalls(sqlite_log, monkeypatch):
    async def scenario(provider):
        hub = TurnHub(AsyncTutorLog(sqlite_log), tutor_from_settings())
        streams, holds = [], [Hold(), Hold()]
        for hold in holds:
            provider.script(Reply(hold, POSE))
            streams.append(await hub.start(sqlite_log.start_chat().id, NEXT))
            await asyncio.to_thread(hold.wait)
        closing = asyncio.create_task(hub.close(grace=1.5))
        await asyncio.sleep(0)
        holds[0].release()
        with pytest.raises(Unavailable):
            await hub.start(sqlite_log.start_chat().id, NEXT)
        await closing
        return [[event async for event in stream] for stream in streams]

    with Provider() as provider:
        for name, value in model_environment("anthropic", provider).items():
            monkeypatch.setenv(name, value)
        finished, stalled = asyncio.run(scenario(provider))
    assert finished[-1].state.active_problem
    assert stalled[-2].message == "The tutor was stopped before it finished."
    assert (stalled[-1].state.turn_running, stalled[-1].state.needs_continuation) == (False, True)
