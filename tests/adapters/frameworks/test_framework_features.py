"""What only one framework has, the public pieces, and the examples."""

import runpy
import subprocess
import sys

import pytest

from support.chats import posed_chat
from support.host_agents import FRAMEWORKS, on_a_loop
from support.needs import ROOT
from support.pictures import picture
from support.provider import Call, Provider, Reply
from support.turns import CONCLUDE, CONTINUE, POSE
from tutorlog import AsyncTutorLog, InvalidInput
from tutorlog.adapters.frameworks import agent_turn


def only(*names):
    return pytest.mark.parametrize("host", names, indirect=True)


def shown(log, chat):
    return [message.text for message in log.messages(chat)]


@only(*FRAMEWORKS)
def test_a_learners_photo_reaches_the_model(host, sqlite_log):
    chat = sqlite_log.start_chat().id
    images = [{"data": picture()["data"], "mimeType": "image/png"}]
    given = {"type": "text", "text": "My work.", "images": images}
    host.run(sqlite_log, chat, host.agent(), given, Reply("Neat."))

    assert ";base64," in host.sent


@only(*FRAMEWORKS)
def test_a_history_that_is_changed_in_place_does_not_come_back(host, sqlite_log):
    chat = sqlite_log.start_chat().id
    for words in ("Quiz me.", "7/12", "Thanks.", "Bye."):
        steps = {"Quiz me.": [Reply(POSE)], "7/12": [Reply(CONCLUDE), Reply("Right.")]}
        host.run(sqlite_log, chat, host.agent(), words, *steps.get(words, [Reply("Yes.")]))

    async def spoil():
        async with agent_turn(AsyncTutorLog(sqlite_log), chat, "More.") as turn:
            if host.name == "langchain":
                for message in host.module.history(turn):
                    for call in getattr(message, "tool_calls", ()):
                        call["args"]["spoiled"] = True
            elif host.name == "openai_agents":
                for item in host.module.history(turn):
                    item["content"] = "spoiled"
            else:
                for message in host.module.history(turn, host.agent().model)["message_history"]:
                    message.parts[0].content = "spoiled"

    on_a_loop(spoil())
    host.run(sqlite_log, chat, host.agent(), "Again.", Reply("Yes."))
    assert "Thanks." in host.sent
    assert "spoiled" not in host.sent


@only(*FRAMEWORKS)
def test_an_agent_inside_a_tool_stays_off_the_log(host, sqlite_log):
    inner = host.agent()

    async def consult() -> str:
        if host.name == "openai_agents":
            from agents import Runner

            return (await Runner.run(inner, "Advise.")).final_output
        if host.name == "langchain":
            return host.output(await inner.ainvoke({"messages": ["Advise."]}))
        return (await inner.run("Advise.")).output

    chat = sqlite_log.start_chat().id
    steps = Reply(Call("consult", {})), Reply("Inner advice."), Reply("A hint.")
    host.run(sqlite_log, chat, host.agent(consult), "Help.", *steps)

    assert shown(sqlite_log, chat) == ["Help.", "A hint."]
    assert "Inner advice." in host.sent


@only(*FRAMEWORKS)
def test_the_public_piece_in_a_run_of_ones_own(host, sqlite_log):
    log, chat, agent, ours = (
        AsyncTutorLog(sqlite_log),
        posed_chat(sqlite_log),
        host.agent(),
        host.module,
    )
    host.script(Reply(CONCLUDE), Reply(POSE))

    async def work():
        async with agent_turn(log, chat, "7/12") as turn:
            history = await turn.do(ours.history, turn)
            if host.name == "pydantic_ai":
                await agent.run(**history, capabilities=[ours.TutorLogCapability(turn)])
            elif host.name == "langchain":
                with ours.following(turn) as follower:
                    state = await agent.ainvoke({"messages": history})
                await turn.do(follower.settle, state)
            else:
                from agents import Runner

                hooks = ours.TutorLogHooks(turn)
                options = {"hooks": hooks, "run_config": hooks.configured()}
                await hooks.settle(await Runner.run(hooks.attach(agent), history, **options))

    on_a_loop(work())
    assert [attempt.outcome for attempt in sqlite_log.attempts(chat)] == ["solved", None]


@only("pydantic-ai")
def test_a_validators_rewriting_is_what_the_learner_sees(host, sqlite_log):
    chat, agent = sqlite_log.start_chat().id, host.agent()
    agent.output_validator(lambda output: output.replace("7/12", "…"))
    host.run(sqlite_log, chat, agent, "Help.", Reply("It is 7/12."))

    assert shown(sqlite_log, chat) == ["Help.", "It is …."]


@only("pydantic-ai")
def test_a_tools_retry_is_an_error_and_its_image_is_kept(host, sqlite_log):
    from base64 import b64decode

    from pydantic_ai import BinaryImage, ModelRetry

    def draw(size: int):
        if size > 9:
            raise ModelRetry("Smaller.")
        return BinaryImage(b64decode(picture()["data"]), media_type="image/png")

    chat, agent = sqlite_log.start_chat().id, host.agent(draw)
    steps = [Reply(Call("draw", {"size": size})) for size in (10, 1)]
    host.run(sqlite_log, chat, agent, "Draw.", *steps, Reply("There."))
    host.run(sqlite_log, chat, agent, "Thanks.", Reply("Welcome."))

    assert sqlite_log.state(chat).calls.model_dump() == {"acked": 1, "errored": 1, "dangling": 0}
    assert all(part in host.sent for part in ("Smaller.", ";base64,"))


@only("Agents SDK", "Agents SDK on Responses")
def test_a_handoffs_target_has_the_problem_tools(host, sqlite_log):
    from support.provider import Thinking

    chat, algebra = sqlite_log.start_chat().id, host.agent(name="Algebra")
    triage, handoff = host.agent(handoffs=[algebra]), Call("transfer_to_algebra", {})
    steps = [Reply(Thinking("Hm."), call) for call in (handoff, POSE, CONCLUDE)]
    result = host.run(sqlite_log, chat, triage, "Quiz me.", *steps[:2])
    assert result.last_agent.name == "Algebra"
    host.run(sqlite_log, chat, result.last_agent, "7/12", steps[2], Reply(Thinking("Hm."), "Good."))
    host.run(sqlite_log, chat, triage, "More.", Reply(Thinking("Hm."), POSE, handoff))

    assert sqlite_log.state(chat).calls.model_dump() == {"acked": 5, "errored": 0, "dangling": 0}
    assert algebra.tools == []


@only("Agents SDK")
def test_an_input_that_trips_a_guardrail_is_taken_back(host, sqlite_log):
    from agents import GuardrailFunctionOutput, InputGuardrailTripwireTriggered, input_guardrail

    @input_guardrail
    def on_topic(context, agent, given):
        return GuardrailFunctionOutput(None, "homework" in given)

    chat, agent = sqlite_log.start_chat().id, host.agent(input_guardrails=[on_topic])
    with pytest.raises(InputGuardrailTripwireTriggered):
        host.run(sqlite_log, chat, agent, "Do my homework.")
    assert not sqlite_log.state(chat).needs_continuation
    host.run(sqlite_log, chat, agent, "Quiz me.", Reply(POSE))

    assert "homework" not in host.sent


@only("Agents SDK")
@pytest.mark.parametrize("cause", ["input", "output", "timeout"])
def test_a_tool_that_the_sdk_answers_for_is_errored(host, sqlite_log, cause):
    import asyncio

    import agents

    async def look_up() -> str:
        await asyncio.sleep(10 if cause == "timeout" else 0)
        return "Found."

    def refuse(data):
        return agents.ToolGuardrailFunctionOutput.reject_content("Not that.")

    option = {
        "input": {"tool_input_guardrails": [agents.ToolInputGuardrail(refuse)]},
        "output": {"tool_output_guardrails": [agents.ToolOutputGuardrail(refuse)]},
        "timeout": {"timeout": 0.01},
    }[cause]
    chat = sqlite_log.start_chat().id
    agent = host.agent().clone(tools=[agents.function_tool(look_up, **option)])
    host.run(sqlite_log, chat, agent, "Help.", Reply(Call("look_up", {}), POSE))

    assert sqlite_log.state(chat).calls.model_dump() == {"acked": 1, "errored": 1, "dangling": 0}
    assert "Found." not in str(sqlite_log.export(chat))


@only("LangChain")
def test_a_checkpointer_is_no_second_history(host, sqlite_log):
    from langgraph.checkpoint.memory import InMemorySaver

    chat, agent = sqlite_log.start_chat().id, host.agent(checkpointer=InMemorySaver())
    host.run(sqlite_log, chat, agent, "A typo.", Reply("Pardon?"))
    host.run(sqlite_log, chat, agent, {"type": "edit", "text": "Hello."}, Reply("Hi."))

    assert [m["content"] for m in host.provider.requests[-1]["messages"][1:]] == ["Hello."]


@only("LangChain")
def test_what_middleware_redacts_is_not_shown(host, sqlite_log):
    from langchain.agents.middleware import PIIMiddleware

    chat = sqlite_log.start_chat().id
    agent = host.agent(middleware=[PIIMiddleware("email", apply_to_output=True)])
    host.run(sqlite_log, chat, agent, "Who?", Reply("Ask a@example.org."))
    host.run(sqlite_log, chat, agent, "Quiz me.", Reply("From a@example.org.", POSE))

    assert "example.org" not in sqlite_log.messages(chat).model_dump_json()
    assert sqlite_log.active_problem(chat)


@only("LangChain")
def test_an_approval_that_is_asked_as_the_tool_starts(host, sqlite_log):
    from langchain.agents.middleware import HumanInTheLoopMiddleware

    def email() -> str:
        return "Sent."

    asks = HumanInTheLoopMiddleware({"email": True}, interrupt_mode="per_call")
    chat, agent = sqlite_log.start_chat().id, host.agent(email, middleware=[asks])
    host.run(sqlite_log, chat, agent, "Tell them.", Reply(Call("email", {}, id="not/an/id")))
    host.run(sqlite_log, chat, agent, CONTINUE, Reply("Done."), approvals={"not/an/id": True})

    assert "Sent." in host.sent


@only(*FRAMEWORKS)
def test_a_second_history_is_refused_before_anything_is_stored(host, sqlite_log):
    name = {"pydantic_ai": "message_history", "openai_agents": "session"}.get(host.name, "state")
    chat = sqlite_log.start_chat().id
    with pytest.raises(InvalidInput, match="only history"):
        host.run(sqlite_log, chat, host.agent(), "Hi.", **{name: {"messages": []}})

    assert shown(sqlite_log, chat) == []


@pytest.mark.parametrize("name", ["pydantic_ai", "openai_agents", "langchain"])
def test_the_example(name, tmp_path, monkeypatch, capsys):
    from agents.models import _openai_shared

    path = ROOT / "examples" / f"{name}_agent.py"
    with Provider(Reply(POSE), Reply(CONCLUDE), Reply("Well done.")) as provider:
        monkeypatch.chdir(tmp_path)
        monkeypatch.setenv("OPENAI_BASE_URL", provider.openai_url)
        monkeypatch.setenv("OPENAI_API_KEY", "x")
        monkeypatch.setattr(_openai_shared, "_use_responses_by_default", False)
        runpy.run_path(str(path), run_name="__main__")

    assert "Add 1/3 and 1/4.\nWell done." in capsys.readouterr().out
    assert len(path.read_text().splitlines()) < 30


def test_no_framework_loads_unasked_and_a_missing_one_names_its_extra():
    program = """
import sys, tutorlog.adapters.frameworks
assert not {"pydantic_ai", "agents", "langchain", "langgraph"} & sys.modules.keys()
for ours, theirs in [("pydantic_ai",) * 2, ("openai_agents", "agents"), ("langchain",) * 2]:
    sys.modules[theirs] = None
    try:
        __import__(f"tutorlog.adapters.frameworks.{ours}")
    except ImportError as error:
        print(error)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    extras = ["pydantic-ai", "openai-agents", "langchain"]

    assert [line.split()[-1] for line in done.stdout.splitlines()] == [f"'.[{e}]'" for e in extras]
