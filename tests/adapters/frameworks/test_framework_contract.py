"""What `run` promises, on each real framework, through its real client."""

import asyncio
import threading
import time
from itertools import pairwise

import pytest

from support.chats import SOLUTION, posed_chat, reply, text
from support.frameworks import die, killed
from support.host_agents import FEEDBACK, FRAMEWORKS, PROMPT, Grade, on_a_loop
from support.provider import Call, Failure, Hold, Reply, Thinking
from support.turns import CONCLUDE, CONTINUE, POSE
from tutorlog import AsyncTutorLog, InvalidInput, TutorFailed, TutorLog
from tutorlog.domain import wording

each_framework = pytest.mark.parametrize("host", FRAMEWORKS, indirect=True)
QUIZ = {
    "problems": [{"name": "quiz", "opens": "show", "closes": "grade", "statement": "question"}],
    "questions": ["ask"],
}
LOOK_UP = Call("look_up", {"word": "third"})


def look_up(word: str) -> str:
    return f"A {word} is a part."


def says(*parts):
    """Every reply has reasoning, as the Responses server demands."""
    return Reply(Thinking("private-thought"), *parts)


def read(log, chat):
    return [m.text for m in log.messages(chat) if m.role == "tutor" and m.kind == "reply"]


def results(log, chat):
    found = (m for m in log.export(chat)["messages"] if m["role"] == "toolResult")
    return [(m["toolName"], m["isError"]) for m in found]


def at_rest(log, chat):
    state = log.state(chat)
    assert (state.turn_running, state.needs_continuation, state.open_calls) == (False, False, [])
    return state


def test_a_conclusion_and_a_pose_in_one_turn(host, log):
    chat, agent = log.start_chat().id, host.agent()
    host.run(log, chat, agent, "Quiz me.", says("Try this.", POSE))
    first = at_rest(log, chat).active_problem
    host.run(log, chat, agent, "7/12", says(CONCLUDE), says("Next.", POSE))

    assert at_rest(log, chat).active_problem.position > first.position
    assert [attempt.outcome for attempt in log.attempts(chat)] == ["solved", None]
    assert read(log, chat) == ["Try this.", "Next."]
    assert all(words in host.sent for words in (PROMPT, "Quiz me.", SOLUTION, wording.CONCLUDED))
    assert host.sent.count("7/12") == 1
    roles = [message["role"] for message in host.provider.requests[-1].get("messages", ())]
    assert ("assistant", "assistant") not in pairwise(roles)
    assert log.report(chat).findings == []


def test_a_refused_pose_is_told_to_the_model_however_often(host, log):
    chat = posed_chat(log)
    poses = [says(Call("problem", {**POSE.arguments, "statement": each})) for each in "ABC"]
    result = host.run(log, chat, host.agent(), "Another.", *poses, says("First this."))

    assert host.output(result) == "First this."
    assert host.sent.count("A problem is already active") == 3
    assert at_rest(log, chat).active_problem.call_id == "p1"


@each_framework
def test_silence_after_a_verdict_ends_the_turn_well(host, sqlite_log):
    chat = posed_chat(sqlite_log)
    host.run(sqlite_log, chat, host.agent(), "7/12", says(CONCLUDE), says())
    assert at_rest(sqlite_log, chat).active_problem is None


def test_any_other_silence_is_a_failure_and_the_reply_stays_owed(host, sqlite_log):
    log, chat = sqlite_log, sqlite_log.start_chat().id
    host.provider.otherwise = lambda body: says()
    with pytest.raises(TutorFailed, match="no usable reply"):
        host.run(log, chat, host.agent(), "Hi.")

    assert log.export(chat)["messages"][-1]["failure"]["kind"] == "empty"
    host.run(log, chat, host.agent(), CONTINUE, says("Hello."))
    assert read(log, chat) == ["Hello."]


def test_a_dismissal(host, log):
    chat = posed_chat(log)
    log.dismiss(chat, "p1")
    host.run(log, chat, host.agent(), "Something else.", says(POSE))

    assert "dismissed" in host.sent
    assert at_rest(log, chat).active_problem.call_id != "p1"


def test_a_process_killed_inside_a_tool(host, db):
    def look_up(word: str) -> str:
        die()

    def work():
        with TutorLog(db) as log:
            host.run(log, "c", host.agent(look_up), "What is a third?", seconds=0.3)

    with TutorLog(db) as log:
        log.start_chat(id="c")
    host.script(says(LOOK_UP))
    killed(work)
    with TutorLog(db) as log:
        while log.state("c").turn_running:
            time.sleep(0.02)
        assert log.state("c").calls.dangling == 1
        host.run(log, "c", host.agent(look_up), CONTINUE, says(POSE))

        assert wording.INTERRUPTED in host.sent
        assert at_rest(log, "c").active_problem


def test_tools_run_in_parallel_and_each_result_has_its_true_flag(host, sqlite_log):
    both = threading.Barrier(2, timeout=10)

    def spell(word: str) -> str:
        both.wait()
        return "Error is spelled with three r's."

    def look_up(word: str) -> str:
        both.wait()
        raise host.error("All is well.")

    log, chat = sqlite_log, sqlite_log.start_chat().id
    step = says(Call("spell", {"word": "error"}), LOOK_UP)
    host.run(log, chat, host.agent(spell, look_up), "Help.", step, says("Done."))

    assert sorted(results(log, chat)) == [("look_up", True), ("spell", False)]
    assert "three r" in host.sent
    at_rest(log, chat)


@pytest.mark.parametrize("fails", [False, True])
def test_declared_tools_run_in_order_and_move_the_slot_by_their_acks(host, sqlite_log, fails):
    ran = []

    def show(question: str) -> str:
        ran.append(question)
        return "Shown."

    def grade() -> str:
        time.sleep(0.05)
        if fails:
            raise host.error("No.")
        ran.append("grade")
        return "Graded."

    log, agent = sqlite_log, host.agent(show, grade)
    chat = log.start_chat(tool_roles=QUIZ).id
    one, two = (Call("show", {"question": question}) for question in ("one", "two"))
    host.run(log, chat, agent, "Quiz me.", says(one))
    assert "modelSolution" not in host.sent
    steps = [says(two), says(Call("grade", {}), two), *[says("Sorry.")] * fails]
    host.run(log, chat, agent, "7/12", *steps)

    assert ran == (["one"] if fails else ["one", "grade", "two"])
    assert at_rest(log, chat).active_problem.statement == ("one" if fails else "two")


@each_framework
def test_a_question_ends_the_turn_and_the_learner_answers_it(host, sqlite_log):
    def ask(question: str) -> str:
        raise AssertionError

    log, agent = sqlite_log, host.agent(ask)
    chat = log.start_chat(tool_roles=QUIZ).id
    host.run(log, chat, agent, "Hi.", says(Call("ask", {"question": "Your age?"}, id="q")))
    assert log.state(chat).pending_question
    host.run(log, chat, agent, {"type": "answer", "call_id": "q", "text": "Eleven."}, says("Good."))

    assert "Eleven." in host.sent
    at_rest(log, chat)


@each_framework
def test_arguments_that_do_not_parse_are_asked_for_again(host, sqlite_log):
    log, chat = sqlite_log, sqlite_log.start_chat().id
    host.run(
        log, chat, host.agent(), "Quiz me.", says(Call("problem", '{"statement": ')), says(POSE)
    )

    assert results(log, chat) == [("problem", True), ("problem", False)]


@pytest.mark.parametrize("decision", [True, "Not today."])
def test_an_approval_is_resumed_from_the_log_alone(host, sqlite_db, decision):
    ran = []

    def email(to: str) -> str:
        ran.append(to)
        return "Sent."

    def look_up(word: str) -> str:
        ran.append(word)
        return "Found."

    with TutorLog(sqlite_db) as log:
        chat, step = log.start_chat().id, says(LOOK_UP, Call("email", {"to": "home"}))
        host.run(log, chat, host.agent(email, look_up, approved=[email]), "Tell them.", step)
        (waiting,) = [call for call in log.state(chat).open_calls if call.awaiting == "approval"]
        assert (waiting.name, "home" in ran) == ("email", False)
    with TutorLog(sqlite_db) as log:
        agent = host.agent(email, look_up, approved=[email])
        host.run(log, chat, agent, CONTINUE)
        with pytest.raises(InvalidInput, match=waiting.call_id):
            host.run(log, chat, agent, CONTINUE, approvals={"other": True})
        host.run(log, chat, agent, CONTINUE, says("Done."), approvals={waiting.call_id: decision})

        assert sorted(ran) == (["home", "third"] if decision is True else ["third"])
        assert ("Sent." if decision is True else decision) in host.sent
        assert wording.INTERRUPTED not in host.sent
        assert sorted(results(log, chat)) == [("email", decision is not True), ("look_up", False)]
        at_rest(log, chat)


@each_framework
def test_rejected_text_is_kept_from_the_learner_and_from_later_requests(host, sqlite_log):
    log, chat, agent = sqlite_log, sqlite_log.start_chat().id, host.agent(forbids="7/12")
    if host.name == "openai_agents":
        with pytest.raises(Exception, match="tripwire"):
            host.run(log, chat, agent, "Help.", says("It is 7/12."))
        host.run(log, chat, agent, CONTINUE, says("Find a denominator."))
    else:
        host.run(log, chat, agent, "Help.", says("It is 7/12."), says("Find a denominator."))
        assert FEEDBACK in host.sent
    host.run(log, chat, agent, "Quiz me.", says(POSE))

    assert read(log, chat) == ["Find a denominator."]
    assert "7/12" not in host.sent
    assert "7/12" in str(log.export(chat))


@each_framework
def test_structured_output_is_the_hosts_and_leaves_nothing_owed(host, sqlite_log):
    log, chat, agent = sqlite_log, sqlite_log.start_chat().id, host.agent(structured=True)
    tool = {"pydantic_ai": "final_result", "langchain": "Grade"}.get(host.name)
    steps = [says(Call(tool, {"score": s})) for s in ("x", 3)] if tool else [says('{"score": 3}')]

    assert host.output(host.run(log, chat, agent, "Grade me.", *steps)) == Grade(score=3)
    assert results(log, chat) == ([(tool, True), (tool, False)] if tool else [])
    assert read(log, chat) == []
    host.run(log, chat, agent, "Quiz me.", says(POSE))
    assert at_rest(log, chat).active_problem


@each_framework
def test_a_usage_limit_raises_and_the_reply_stays_owed(host, sqlite_log):
    from pydantic_ai import UsageLimits

    limit = {
        "pydantic_ai": {"usage_limits": UsageLimits(request_limit=1)},
        "openai_agents": {"max_turns": 1},
        "langchain": {"config": {"recursion_limit": 3}},
    }[host.name]
    log, chat = sqlite_log, sqlite_log.start_chat().id
    with pytest.raises(Exception, match=r"(?i)limit|max turns"):
        host.run(log, chat, host.agent(look_up), "Help.", says(LOOK_UP), **limit)

    state = log.state(chat)
    assert (state.needs_continuation, state.turn_running, state.calls.acked) == (True, False, 1)


def test_reasoning_goes_back_to_the_model_and_never_to_the_learner(host, sqlite_log):
    log, chat, agent = sqlite_log, sqlite_log.start_chat().id, host.agent(look_up)
    host.run(log, chat, agent, "Help.", says(LOOK_UP), says("A part."))
    host.run(log, chat, agent, "More.", says("<think>also-private</think>More."))

    if host.api == "openai":
        assert read(log, chat) == ["A part.", "More."]
    else:
        assert host.sent.count("private-thought") == 2
    assert "private-thought" not in log.messages(chat).model_dump_json()


OVERFLOW = Failure(400, "This model's maximum context length is 4000 tokens.")
FULL = Reply("Half", reason="model_context_window_exceeded", usage=(0, 7))


@pytest.mark.parametrize(
    ("host", "refusal"),
    [
        *[(name, each) for name in FRAMEWORKS for each in (OVERFLOW, Reply(OVERFLOW))],
        *[(f"{name} on Anthropic", FULL) for name in ("pydantic-ai", "LangChain")],
        ("Agents SDK", Reply("Half", reason="model_length", usage=(0, 7))),
    ],
    indirect=["host"],
)
def test_a_history_that_is_too_long_is_summarised_and_sent_again(host, sqlite_log, refusal):
    log, chat = sqlite_log, sqlite_log.start_chat().id
    for number in range(40):
        log.send(chat, text(f"Question {number}. " + "word " * 100))
        log.record_step(chat, reply(text("Answer.")))
    answers = refusal, Reply("The notes.", usage=(5000, 9)), says("Going on.")
    streaming = {} if refusal is OVERFLOW else {"on_event": lambda event: None}
    host.run(log, chat, host.agent(), "Go on.", *answers, **streaming)

    assert "The notes." in host.sent
    assert "Question 0." not in host.sent
    assert read(log, chat)[-2:] == ["Answer.", "Going on."]
    assert sum(usage.input_tokens for usage in log.usage()) >= 5000


@pytest.mark.parametrize("host", ["Agents SDK"], indirect=True)
def test_the_agents_sdk_sees_an_overflow_of_a_named_model_without_a_stream(host, sqlite_log):
    from agents import Agent, OpenAIProvider, RunConfig

    log, chat = sqlite_log, sqlite_log.start_chat().id
    models = OpenAIProvider(api_key="x", base_url=host.provider.openai_url, use_responses=False)
    agent, config = Agent("Tutor", model="scripted"), RunConfig(model_provider=models)
    host.provider.otherwise = lambda body: Reply("Half", reason="model_length")
    with pytest.raises(TutorFailed, match="too long"):
        host.run(log, chat, agent, "Hi.", run_config=config)

    assert read(log, chat) == []


@each_framework
def test_any_other_refusal_is_the_frameworks_own_error(host, sqlite_log):
    log, chat = sqlite_log, sqlite_log.start_chat().id
    with pytest.raises(Exception, match="a-secret"):
        host.run(log, chat, host.agent(), "Hi.", Failure(401, "a-secret"))

    assert log.state(chat).needs_continuation
    assert log.export(chat)["messages"][-1]["failure"]["kind"] == "provider"
    assert "a-secret" not in str(log.export(chat))


@each_framework
def test_streaming_gives_the_frameworks_events_and_leaving_it_frees_the_chat(host, sqlite_log):
    log, chat, hold = AsyncTutorLog(sqlite_log), sqlite_log.start_chat().id, Hold()
    host.script(Reply("Half a", hold, " reply."), Reply("Whole.", POSE))

    async def work():
        agent = host.agent()
        async with host.module.run_stream(log, chat, agent, "Hi.") as events:
            async for event in events:
                if "Half a" in str(event):
                    break
        state = await log.state(chat)
        assert (state.needs_continuation, state.turn_running) == (True, False)
        async with host.module.run_stream(log, chat, agent, CONTINUE) as events:
            assert "Whole." in str([event async for event in events])
        assert events.result

    on_a_loop(work())
    assert read(sqlite_log, chat) == ["Whole."]
    assert at_rest(sqlite_log, chat).active_problem


@each_framework
def test_cancelling_inside_a_tool_leaves_no_call_open(host, sqlite_log):
    log, chat = AsyncTutorLog(sqlite_log), sqlite_log.start_chat().id
    host.script(says(LOOK_UP))

    async def work():
        inside = asyncio.Event()

        async def look_up(word: str) -> str:
            inside.set()
            await asyncio.Event().wait()

        task = asyncio.create_task(host.module.run(log, chat, host.agent(look_up), "Help."))
        await inside.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    on_a_loop(work())
    state = sqlite_log.state(chat)
    assert (state.needs_continuation, state.turn_running, state.calls.errored) == (True, False, 1)


@each_framework
def test_a_repeated_key_asks_the_model_once(host, sqlite_log):
    log, chat, agent = sqlite_log, sqlite_log.start_chat().id, host.agent()
    host.run(log, chat, agent, "Hi.", says("Hello."), idempotency_key="k")
    version = log.state(chat).version
    host.run(log, chat, agent, "Hi.", idempotency_key="k")

    assert (len(host.provider.requests), log.state(chat).version) == (1, version)
