"""Histories that the frameworks themselves wrote and load, against the strict provider."""

import asyncio
import json
import time

import pytest

from support.chats import call, record, reply, result, text, user
from support.frameworks import (
    agents_model,
    die,
    killed,
    langchain_model,
    pydantic_ai_model,
    recipe,
)
from support.provider import Call, Provider, Reply, Thinking
from support.turns import POSE
from tutorlog import InvalidInput, repair
from tutorlog.adapters.importing.databases import histories_in
from tutorlog.adapters.importing.documents import read_document

BOTH = pytest.mark.parametrize("api", ["openai", "anthropic"])
THREAD = {"configurable": {"thread_id": "t-1"}}
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
IMAGE = {"type": "image", "mimeType": "image/png", "data": PNG}


@pytest.fixture
def provider():
    with Provider(otherwise=lambda body: Reply("Back again.")) as served:
        yield served


def counts(history):
    calls = repair(history).state.calls
    return calls.acked, calls.errored, calls.dangling


def ask_langchain(api, provider, messages, **options):
    from langchain_core.messages import messages_from_dict

    return langchain_model(api, provider, **options).invoke(messages_from_dict(messages))


def ask_pydantic_ai(api, provider, messages):
    from pydantic_ai.direct import model_request
    from pydantic_ai.messages import ModelMessagesTypeAdapter

    loaded = ModelMessagesTypeAdapter.validate_python(messages)
    return asyncio.run(model_request(pydantic_ai_model(api, provider), loaded))


ASK = {"langchain": ask_langchain, "pydantic-ai": ask_pydantic_ai}


@BOTH
def test_a_langchain_thread_killed_in_a_tool_runs_again(api, provider, tmp_path):
    from langchain.agents import create_agent
    from langgraph.checkpoint.sqlite import SqliteSaver

    path = tmp_path / "threads.db"

    def look() -> str:
        """Finishes."""
        return "Seen."

    def mark() -> str:
        """Dies once the other tool's result is stored."""
        while "Seen." not in str(list(histories_in(path))):
            time.sleep(0.01)
        die()

    def run(words, before=lambda agent, config: None):
        with SqliteSaver.from_conn_string(str(path)) as saver:
            agent = create_agent(langchain_model(api, provider), [look, mark], checkpointer=saver)
            before(agent, THREAD)
            return agent.invoke({"messages": [("user", words)]}, THREAD, durability="sync")

    provider.script(Reply(Thinking("Hm."), Call("look", {}), Call("mark", {})))
    killed(lambda: run("Mark it."))
    ((name, history),) = histories_in(path)
    assert (name, counts(history)) == ("t-1", (1, 0, 1))

    state = run("Hello?", recipe("a LangGraph thread")["unstick"])
    assert (state["messages"][-1].text, provider.rejections) == ("Back again.", [])
    assert counts(state["messages"]) == counts(next(histories_in(path))[1]) == (1, 1, 0)


@BOTH
def test_a_pydantic_ai_run_killed_in_a_tool_runs_again(api, provider, tmp_path):
    from pydantic_ai import Agent, ModelRetry, RunContext, UserError
    from pydantic_ai.messages import ModelMessagesTypeAdapter

    path = tmp_path / "messages.json"

    def look() -> str:
        raise ModelRetry("Not that one.")

    def mark(context: RunContext) -> str:
        path.write_bytes(ModelMessagesTypeAdapter.dump_json(context.messages))
        die()

    def run(words, history=None):
        agent = Agent(pydantic_ai_model(api, provider), tools=[look, mark], system_prompt="Teach.")
        return asyncio.run(agent.run(words, message_history=history))

    provider.script(Reply(Call("look", {})), Reply(Thinking("Hm."), Call("mark", {})))
    killed(lambda: run("Mark it."))
    stuck = ModelMessagesTypeAdapter.validate_json(path.read_bytes())
    assert counts(json.loads(path.read_bytes())) == counts(stuck) == (0, 1, 1)
    with pytest.raises(UserError, match="unprocessed tool calls"):
        run("Hello?", stuck)

    done = run("Hello?", recipe("a pydantic-ai history")["unstuck"](stuck))
    assert (done.output, provider.rejections) == ("Back again.", [])
    whole = json.loads(done.all_messages_json())
    assert (counts(whole), repair(whole).history) == ((0, 2, 0), whole)


def test_a_pydantic_ai_run_that_noted_its_pause_is_left_to_be_resumed(provider):
    from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, Tool
    from pydantic_ai.messages import ModelRequest

    tools = [
        Tool(lambda: "Seen.", name="look"),
        Tool(lambda: "Marked.", name="mark", requires_approval=True),
    ]
    model = pydantic_ai_model("openai", provider)
    agent = Agent(model, tools=tools, output_type=[str, DeferredToolRequests])
    provider.script(Reply(Call("look", {}), Call("mark", {})))
    paused = asyncio.run(agent.run("Mark it."))
    fixed = repair(paused.all_messages())
    assert (fixed.changes, fixed.findings) == ([], [])
    assert [(each.name, each.awaiting) for each in fixed.state.open_calls] == [("mark", "approval")]
    overtaken = [*paused.all_messages(), ModelRequest.user_text_prompt("Well?")]
    assert len(repair(overtaken).changes) == 1

    history = recipe("a pydantic-ai history")["unstuck"](paused.all_messages())
    approved = DeferredToolResults(approvals={paused.output.approvals[0].tool_call_id: True})
    done = asyncio.run(agent.run(message_history=history, deferred_tool_results=approved))
    assert counts(done.all_messages()) == (2, 0, 0)


def test_the_recipe_leaves_a_thread_that_waits_before_its_tools(provider):
    from langchain.agents import create_agent
    from langgraph.checkpoint.memory import InMemorySaver

    def mark() -> str:
        """Marks."""
        return "Marked."

    model = langchain_model("openai", provider)
    agent = create_agent(model, [mark], checkpointer=InMemorySaver(), interrupt_before=["tools"])
    provider.script(Reply(Call("mark", {})))
    agent.invoke({"messages": [("user", "Mark it.")]}, THREAD)
    recipe("a LangGraph thread")["unstick"](agent, THREAD)
    assert counts(agent.invoke(None, THREAD)["messages"]) == (1, 0, 0)


def test_an_agents_session_killed_before_an_approval_runs_again(provider, tmp_path):
    from agents import Agent, Runner, SQLiteSession, function_tool

    path = tmp_path / "sessions.db"

    @function_tool(needs_approval=True)
    def mark() -> str:
        return "Marked."

    async def run(words, unstick=None):
        session = SQLiteSession("s-1", path)
        if unstick:
            await unstick(session)
        agent = Agent("tutor", model=agents_model(provider), tools=[mark])
        done = await Runner.run(agent, words, session=session)
        if done.interruptions:
            die()
        session.close()
        return done.final_output

    provider.script(Reply(Call("mark", {})))
    killed(lambda: asyncio.run(run("Mark it.")))
    ((name, history),) = histories_in(path)
    assert (name, counts(history)) == ("s-1", (0, 0, 1))

    answer = asyncio.run(run("Hello?", recipe("an Agents SDK session")["unstick"]))
    assert (answer, provider.rejections) == ("Back again.", [])
    assert counts(next(histories_in(path))[1]) == (0, 1, 0)


@BOTH
@pytest.mark.parametrize("name", ASK)
def test_the_framework_sends_on_the_transcript_of_an_odd_log(name, api, provider, sqlite_log):
    odd = record(
        {"role": "system", "content": "Be kind."},
        reply(text("Welcome.")),
        reply(call("read", "x.y:0"), call("read", "x.y:0"), call("read", "c")),
        user([text("Wait."), IMAGE]),
        {**result("x.y:0", "read", ""), "content": [IMAGE]},
        result("c", "read", "No such sheet.", error=True),
    )
    chat = sqlite_log.import_record(odd).id
    ASK[name](api, provider, sqlite_log.transcript(chat, name)["messages"])
    sent = json.dumps(provider.requests[-1])
    assert [sent.count(each) for each in ("Be kind.", "Wait.", "No such", PNG)] == [1, 1, 1, 2]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("pydantic-ai", {}),
        ("langchain", {}),
        ("langchain", {"output_version": "v1"}),
        ("langchain", {"streaming": True}),
    ],
)
def test_a_recorded_reply_goes_back_with_its_signature(name, options, provider, sqlite_log):
    log, chat = sqlite_log, sqlite_log.import_record(record(user("Quiz me."), kind="practice")).id
    provider.script(Reply(Thinking("Easy first."), "Try this.", POSE))
    answer = ASK[name]("anthropic", provider, log.transcript(chat, name)["messages"], **options)
    log.record_step(chat, answer, format=name)
    stored = log.export(chat)["messages"][1]
    assert (stored["stopReason"], stored["model"]) == ("toolUse", "claude-scripted")
    assert stored["usage"]["output"] == 7
    assert log.state(chat).active_problem.statement == "Add 1/3 and 1/4."

    log.send(chat, text("7/12"))
    for through, ask in ASK.items():
        ask("anthropic", provider, log.transcript(chat, through)["messages"])
        blocks = provider.requests[-1]["messages"][1]["content"]
        assert [block["type"] for block in blocks] == ["thinking", "text", "tool_use"]
    assert "signature-1-0" in json.dumps(log.transcript(chat, "anthropic"))
    ASK[name]("openai", provider, log.transcript(chat, name)["messages"])
    assert "signature-1-0" not in json.dumps(provider.requests[-1])


@pytest.mark.parametrize("reason", ["network_error", "sensitive", "error", "never_heard_of"])
@pytest.mark.parametrize("name", ASK)
def test_no_failing_or_unknown_finish_reason_passes_a_call(name, reason, sqlite_log):
    from langchain_core.messages import AIMessage
    from pydantic_ai.messages import ModelResponse, ToolCallPart

    about = {"finish_reason": reason}
    answer = ModelResponse([ToolCallPart("problem", POSE.arguments)], provider_details=about)
    if name == "langchain":
        pose = {"id": "a", "name": "problem", "args": POSE.arguments}
        answer = AIMessage("", tool_calls=[pose], response_metadata=about)
    chat = sqlite_log.import_record(record(user("Quiz me."), kind="practice")).id
    sqlite_log.record_step(chat, answer, format=name)
    assert sqlite_log.state(chat).active_problem is None


@pytest.mark.parametrize("spelling", ["messages_to_dict", "dumpd", "model_dump"])
def test_a_new_langchain_result_is_spelled_like_its_neighbours(spelling):
    from langchain_core import messages as m
    from langchain_core.load import dumpd

    dump, load = {
        "messages_to_dict": (m.message_to_dict, m.messages_from_dict),
        "dumpd": (dumpd, m.convert_to_messages),
        "model_dump": (lambda each: each.model_dump(mode="json"), m.convert_to_messages),
    }[spelling]
    only_in_content = {"type": "tool_use", "id": "b", "name": "read", "input": {}}
    messages = [
        m.HumanMessage(["Look.", {"type": "image", "base64": PNG, "mime_type": "image/png"}]),
        m.AIMessage([only_in_content], tool_calls=[{"id": "a", "name": "read", "args": {}}]),
        m.ToolMessage("Error is the word on the sheet.", tool_call_id="a"),
        m.AIMessage("", invalid_tool_calls=[{"id": None, "name": "read", "args": "oops"}]),
        m.HumanMessage("Hello?"),
    ]
    history = [dump(each) for each in messages]
    fixed = repair(history)
    assert (fixed.format, counts(history), counts(messages)) == ("langchain", (1, 0, 2), (1, 0, 2))
    assert all(item.keys() <= history[2].keys() for item in (fixed.history[3], fixed.history[5]))
    loaded = load(fixed.history)
    results = [(each.tool_call_id, each.status) for each in loaded if each.type == "tool"]
    assert results == [("a", "success"), ("b", "error"), ("call_4_0", "error")]
    assert repair(fixed.history).changes == []
    assert PNG in json.dumps(read_document(history).messages[0])


def test_pydantic_ais_own_parts_and_files_come_back(sqlite_log):
    from base64 import b64decode

    from pydantic_ai import messages as m

    image = m.BinaryContent(b64decode(PNG), media_type="image/png")
    search = m.NativeToolCallPart("web_search", {"query": "halves"}, "s", provider_name="anthropic")
    calls = [m.ToolCallPart("read", {}, each) for each in "ab"]
    messages = [
        m.ModelRequest([m.UserPromptPart(["Look.", image, m.AudioUrl("https://a.test/b.mp3")])]),
        m.ModelResponse([search, *calls], provider_name="anthropic"),
        m.ModelRequest(
            [
                m.ToolReturnPart("read", {"error": "a key of the sheet"}, "a"),
                m.ToolReturnPart("read", "No.", "b", outcome="denied"),
            ]
        ),
    ]
    history = m.ModelMessagesTypeAdapter.dump_python(messages, mode="json")
    assert counts(history) == counts(messages) == (1, 1, 0)
    chat = sqlite_log.import_record(history).id
    written = sqlite_log.transcript(chat, "pydantic-ai")["messages"]
    prompt, response, _ = m.ModelMessagesTypeAdapter.validate_python(written)
    assert prompt.parts[0].content[1].data == image.data
    assert prompt.parts[0].content[2].kind == "audio-url"
    assert response.parts[0] == search
    for_anthropic = json.dumps(sqlite_log.transcript(chat, "anthropic"))
    assert PNG in for_anthropic
    assert "part_kind" not in for_anthropic


@pytest.mark.parametrize(
    ("item", "named"),
    [
        ({"type": "human", "data": {"content": [{"type": "tool_result"}]}}, "tool_result"),
        ({"type": "ai", "data": {"content": "", "tool_calls": "read()"}}, "tool_calls"),
        ({"kind": "request", "parts": [{"part_kind": "tool-call"}]}, "tool-call"),
        ({"kind": "response", "parts": [{"content": "Hi."}]}, "part_kind"),
    ],
)
def test_what_would_go_unread_is_refused(item, named):
    with pytest.raises(InvalidInput, match=f"message 0: .*{named}"):
        repair([item])
