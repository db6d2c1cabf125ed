"""The official clients, over a socket, against a server that refuses invalid histories."""

import asyncio
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import anthropic
import openai
import pytest

from support.chats import SOLUTION, conclude, pose, posed_chat, text
from support.needs import ROOT
from support.provider import Call, Failure, Hold, Provider, Reply, Thinking
from tutorlog import AsyncTutorLog

POSE = Call("problem", pose()["arguments"])
CONCLUDE = Call("conclude", conclude()["arguments"])
GEMINI = {"extra_content": {"google": {"thought_signature": "c2ln"}}}


@pytest.fixture
def provider():
    with Provider() as provider:
        yield provider


def ask(provider, api, way, request, timeout=30):
    options = {"api_key": "x", "max_retries": 0, "timeout": timeout}
    if api == "openai":
        with openai.OpenAI(base_url=provider.openai_url, **options) as client:
            if way == "stream":
                with client.chat.completions.stream(model="m", **request) as stream:
                    return stream.get_final_completion()
            whole = client.chat.completions.create(model="m", **request)
        message = whole.choices[0].message
        blocks = dict(message)
    else:
        with anthropic.Anthropic(base_url=provider.anthropic_url, **options) as client:
            if way == "stream":
                with client.messages.stream(model="m", max_tokens=99, **request) as stream:
                    return stream.get_final_message()
            whole = client.messages.create(model="m", max_tokens=99, **request)
        message, blocks = whole.to_dict(), {"role": "assistant", "content": whole.content}
    return {"whole": whole, "message": message, "blocks": blocks}[way]


def run_turn(log, provider, api, chat, words, way="whole"):
    steps = []
    with log.turn(chat, text(words)) as turn:
        while not turn.ended:
            reply = ask(provider, api, way, {"tools": log.tools(api), **turn.transcript(api)})
            steps.append(turn.record_step(reply, format=api))
            for call in steps[-1].open_calls:
                turn.record_result(call.call_id, "The notes.")
    return steps


@pytest.mark.parametrize("way", ["whole", "message", "blocks", "stream"])
@pytest.mark.parametrize("api", ["openai", "anthropic"])
def test_reply_objects_go_in_and_come_back_acceptable(sqlite_log, provider, api, way):
    chat = posed_chat(sqlite_log)
    read = Call("read", {"path": "é.md", "limit": None}, id="r1", extra=GEMINI)
    provider.script(Reply(Thinking("Check it."), "One moment.", read), Reply(CONCLUDE, POSE))
    steps = run_turn(sqlite_log, provider, api, chat, "7/12", way)
    assert [(r.name, r.is_error) for r in steps[1].results] == [
        ("conclude", False),
        ("problem", False),
    ]
    echoed = provider.requests[1]["messages"][-2]
    if api == "openai":
        function = {"name": "read", "arguments": '{"path":"é.md","limit":null}'}
        assert echoed == {
            "role": "assistant",
            "content": "One moment.",
            "reasoning_content": "Check it.",
            "tool_calls": [{"id": "r1", "type": "function", "function": function, **GEMINI}],
        }
    else:
        assert echoed["content"] == [
            {"type": "thinking", "thinking": "Check it.", "signature": "signature-1-0"},
            text("One moment."),
            {"type": "tool_use", "id": "r1", "name": "read", "input": read.arguments},
        ]

    other = "anthropic" if api == "openai" else "openai"
    provider.script(Reply("Go on."))
    run_turn(sqlite_log, provider, other, chat, "A hint?")
    assert "Check it." not in str(provider.requests[-1])
    assert not provider.rejections


@pytest.mark.parametrize("api", ["openai", "anthropic"])
def test_a_dismissal_mid_turn_reaches_the_model_once_as_a_pair(sqlite_log, provider, api):
    chat, hold = posed_chat(sqlite_log), Hold()
    provider.script(Reply(hold, CONCLUDE, POSE), Reply("As you wish."))
    with ThreadPoolExecutor() as pool:
        running = pool.submit(run_turn, sqlite_log, provider, api, chat, "7/12", "stream")
        hold.wait()
        sqlite_log.dismiss(chat, "p1")
        hold.release()
    (step,) = running.result()
    assert [result.is_error for result in step.results] == [True, True]
    run_turn(sqlite_log, provider, api, chat, "Something else.")
    sent = str(provider.requests[-1]["messages"])
    # The call and its result.
    assert sent.count("call_conc_p1") == 2
    assert sent.rindex("call_conc_p1") < sent.index("Something else.")
    assert "problem-dismissed" not in sent


@pytest.mark.parametrize("api", ["openai", "anthropic"])
@pytest.mark.parametrize(
    ("answer", "way", "complaint"),
    [
        (Failure(500), "whole", "scripted failure"),
        (Reply(Hold()), "whole", "timed out"),
        (Reply("Half a", cut=True), "stream", "(?i)connection"),
    ],
)
def test_a_provider_failure_frees_the_chat_and_the_reply_stays_owed(
    sqlite_log, provider, api, answer, way, complaint
):
    chat = sqlite_log.start_chat().id
    provider.script(answer)
    timeout = 0.2 if complaint == "timed out" else 30
    with pytest.raises(Exception, match=complaint), sqlite_log.turn(chat, text("Hi.")) as turn:
        ask(provider, api, way, turn.transcript(api), timeout)
    state = sqlite_log.state(chat)
    assert (state.turn_running, state.needs_continuation) == (False, True)


@pytest.mark.parametrize("api", ["openai", "anthropic"])
def test_the_server_refuses_an_unrepaired_history(provider, api):
    with pytest.raises((openai.BadRequestError, anthropic.BadRequestError), match="empty"):
        ask(provider, api, "whole", {"messages": [{"role": "user", "content": []}]})


@pytest.mark.parametrize("api", ["openai", "anthropic"])
def test_the_example_runs(sqlite_db, provider, api):
    provider.script(Failure(400), Reply(SOLUTION, truncated=True))
    provider.script(Reply(Call("read", {})), Reply(POSE), Reply(CONCLUDE), Reply("Well done."))
    settings = {
        "TUTORLOG_DB": sqlite_db,
        f"{api.upper()}_API_KEY": "x",
        f"{api.upper()}_BASE_URL": getattr(provider, f"{api}_url"),
    }
    done = subprocess.run(
        [sys.executable, ROOT / "examples" / f"{api}_loop.py", "m"],
        input="Hi.\nHello?\nQuiz me.\n7/12\n",
        env=os.environ | settings,
        capture_output=True,
        text=True,
        timeout=120,
    )
    lines = ["[problem] Add 1/3 and 1/4.", "[conclusion] Right.", "[reply] Well done."]
    assert done.stdout.splitlines() == lines, done.stderr
    assert done.stderr == "No reply: BadRequestError.\nThe reply hit the token limit.\n"
    assert SOLUTION in str(provider.requests[-1])


def test_the_async_log_gives_the_same_answers(sqlite_log):
    chat = posed_chat(sqlite_log)

    async def run():
        async with AsyncTutorLog(sqlite_log) as log, log.turn(chat, text("7/12")) as turn:
            expected = sqlite_log.transcript(chat, "openai", max_messages=2)
            assert await turn.transcript("openai", max_messages=2) == expected
            assert await log.transcript(chat, "openai", max_messages=2) == expected
            assert await turn.neutral_transcript() == await log.neutral_transcript(chat)
            assert log.tools("anthropic") == sqlite_log.tools("anthropic")

    asyncio.run(run())


@pytest.mark.parametrize(
    ("api", "broken"),
    [
        *product(["openai", "anthropic"], [Reply("The first step is to", cut="clean")]),
        *product(["openai", "anthropic"], [Reply("Try this.", POSE, cut="clean")]),
        ("openai", Reply(f"<function=problem><parameter=modelSolution>{SOLUTION}")),
    ],
)
def test_a_cut_stream_or_a_call_written_as_text_is_still_owed(sqlite_log, provider, api, broken):
    chat = sqlite_log.start_chat().id
    provider.script(broken)
    (step,) = run_turn(sqlite_log, provider, api, chat, "Quiz me.", "stream")
    assert (step.state.needs_continuation, step.state.active_problem) == (True, None)
    assert SOLUTION not in sqlite_log.messages(chat)[-1].text


@pytest.mark.parametrize(
    ("api", "reply", "is_owed"),
    [
        ("openai", {"choices": [], "error": {"message": "Upstream."}}, True),
        ("openai", {"choices": [{"finish_reason": "error", "message": {"content": "Ha"}}]}, True),
        ("openai", {"choices": [{"finish_reason": "length", "message": {}}]}, True),
        ("anthropic", {"content": [], "stop_reason": "max_tokens"}, True),
        ("anthropic", {"content": "Most of it", "stop_reason": "max_tokens"}, False),
        ("anthropic", {"content": "By hand."}, False),
        ("openai", {"choices": [{"message": {"content": "By hand."}}]}, False),
    ],
)
def test_a_failed_reply_is_told_from_a_finished_one(sqlite_log, api, reply, is_owed):
    chat = sqlite_log.start_chat().id
    sqlite_log.send(chat, text("Quiz me."))
    assert sqlite_log.record_step(chat, reply, format=api).state.needs_continuation is is_owed


@pytest.mark.parametrize(
    ("earlier", "words", "shown"),
    [
        (None, "It is 7/12", None),
        (None, "It is 7/12.</think>Try twel", "Try twel"),
        ("Hello.", "Try twel", "Try twel"),
        ("Hm.[/THINK]Hello.", "It is 7/12", None),
    ],
)
def test_a_cut_reply_is_shown_only_if_it_is_known_for_text(sqlite_log, earlier, words, shown):
    def step(content, finish_reason):
        sqlite_log.send(chat, text("Help."))
        choice = {"finish_reason": finish_reason, "message": {"content": content}}
        whole = {"choices": [choice], "model": "glm-4-9b-chat"}
        return sqlite_log.record_step(chat, whole, format="openai")

    chat = sqlite_log.start_chat().id
    if earlier:
        step(earlier, "stop")
    assert step(words, "length").state.needs_continuation == (shown is None)
    assert (sqlite_log.messages(chat)[-1].text or None) == shown
    assert sqlite_log.export(chat)["messages"][-1]["content"] == [text(words)]


def test_a_reply_that_quotes_a_call_is_a_reply(sqlite_log):
    chat, words = sqlite_log.start_chat().id, 'It starts with {"name": "problem", then more.'
    sqlite_log.record_step(chat, {"content": words}, format="openai")
    assert [(m.kind, m.text) for m in sqlite_log.messages(chat)] == [("reply", words)]
