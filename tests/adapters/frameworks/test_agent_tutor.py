"""A host's agent as the tutor, and what its learner hears."""

import pytest

from support.chats import SOLUTION, cli, text
from support.host_agents import FRAMEWORKS
from support.needs import ROOT
from support.provider import Call, Failure, Hold, Provider, Reply, Thinking
from support.server import serving
from support.turns import CONCLUDE, POSE, said, streamed, turn
from tutorlog import Failure as Cause
from tutorlog import TurnLimits, TutorFailed, run_turn
from tutorlog.adapters.frameworks import AgentTutor

each_framework = pytest.mark.parametrize("host", FRAMEWORKS, indirect=True)


def heard(log, chat, tutor, on_delta=lambda: None):
    events = []

    def note(event):
        events.append(event.model_dump(mode="json"))
        if event.type == "delta":
            on_delta()

    try:
        run_turn(log, chat, text("Go on."), tutor, on_event=note)
    except TutorFailed as failed:
        events.append({"type": "error", "failure": failed.failure})
    return events


def test_text_comes_as_it_is_written_with_no_thinking_and_no_arguments(host, sqlite_log):
    log, chat, tutor = sqlite_log, sqlite_log.start_chat().id, AgentTutor(host.agent())
    hold = Hold()
    pause = [] if host.api == "responses" else [hold]
    host.script(
        Reply(Thinking("private"), "Hello."),
        Reply(Thinking("private"), "Try this one, ", *pause, "please.", POSE),
    )
    events = heard(log, chat, tutor) + heard(log, chat, tutor, on_delta=hold.release)

    assert said(events).replace("\n", "") == "Hello.Try this one, please."
    assert events[-1]["state"]["active_problem"]
    assert not any(secret in str(events) for secret in ("private", SOLUTION))


@each_framework
def test_thinking_left_in_the_text_is_not_heard(host, sqlite_log):
    log, chat, tutor = sqlite_log, sqlite_log.start_chat().id, AgentTutor(host.agent())
    host.script(*[Reply("It is private, so I hint.</think>A hint.")] * 2)

    assert said(heard(log, chat, tutor) + heard(log, chat, tutor)) == "A hint." * 2


@each_framework
def test_text_that_a_guardrail_rejects_is_never_heard(host, sqlite_log):
    log, chat = sqlite_log, sqlite_log.start_chat().id
    tutor, retries = AgentTutor(host.agent(forbids="7/12")), host.name != "openai_agents"
    host.script(Reply("Hello."), Reply("It is 7/12."), *[Reply("A hint.")] * retries)
    events = heard(log, chat, tutor) + heard(log, chat, tutor)

    assert said(events) == "Hello." + "A hint." * retries
    assert "7/12" not in log.messages(chat).model_dump_json()


@each_framework
def test_declared_tools_and_the_limits_of_a_turn(host, sqlite_log):
    def show(question: str) -> str:
        return "Shown."

    roles = {"problems": [{"name": "q", "opens": "show", "closes": "end", "statement": "question"}]}
    log, chat = sqlite_log, sqlite_log.start_chat(tool_roles=roles).id
    tutor = AgentTutor(host.agent(show), limits=TurnLimits(max_steps=2))
    host.script(*[Reply(Call("show", {"question": "Why?"}))] * 3, Failure(401, "a-secret"))

    assert heard(log, chat, tutor)[-1]["state"]["active_problem"]["statement"] == "Why?"
    assert heard(log, chat, tutor)[-1]["failure"] is Cause.STEP_LIMIT
    assert heard(log, chat, tutor)[-1]["failure"] is Cause.PROVIDER
    assert "a-secret" not in str(log.export(chat))


def test_serve_runs_an_agent_and_its_learner_can_stop_it(sqlite_db):
    hold = Hold()
    script = Reply("Try this.", POSE), Reply(CONCLUDE), Reply("Well done, ", hold, "and so on.")
    with Provider(*script) as provider:
        env = {"OPENAI_BASE_URL": provider.openai_url, "OPENAI_API_KEY": "x"}
        env["PYTHONPATH"] = str(ROOT / "examples")
        with serving(sqlite_db, "--agent", "pydantic_ai_agent:agent", **env) as server:
            chat, learner = server.start_chat(learner="l"), server.learner("l")
            assert said(turn(server, chat, text("Quiz me."), headers=learner)) == "Try this."
            with streamed(server, chat, text("7/12"), headers=learner) as events:
                next(event for event in events if event["type"] == "delta")
                server.post(f"/v1/chats/{chat}/stop", headers=learner).raise_for_status()
                *_, last = events

            assert (last["state"]["needs_continuation"], last["state"]["calls"]["acked"]) == (
                False,
                2,
            )
            assert "Well" in server.get(f"/v1/chats/{chat}/messages", headers=learner).text


@pytest.mark.parametrize(
    ("named", "cause"),
    [("json", "MODULE:NAME"), ("absent:agent", "No module"), ("json:dumps", "is no agent")],
)
def test_serve_says_what_is_wrong_with_an_agents_name(sqlite_db, named, cause):
    done = cli("serve", "--db", sqlite_db, "--port", "0", "--agent", named)

    assert done.returncode
    assert cause in done.stderr


@each_framework
def test_a_reply_that_overflows_after_it_was_heard_is_not_run_into_the_next(host, sqlite_log):
    log, chat, tutor = sqlite_log, sqlite_log.start_chat().id, AgentTutor(host.agent())
    hold, overflow = Hold(), Failure(400, "Your input exceeds the context window of this model.")
    host.script(
        Reply(Thinking("private"), "Word " * 400),
        Reply(Thinking("private"), "Half of it, ", hold, overflow),
    )
    heard(log, chat, tutor)
    assert heard(log, chat, tutor, on_delta=hold.release)[-1]["failure"] is Cause.TOO_LONG


@each_framework
def test_a_repeated_bad_call_is_heard_once_and_given_up(host, sqlite_log):
    log, chat = sqlite_log, sqlite_log.start_chat().id
    host.script(*[Reply(Thinking("private"), "Try this.", Call("problem", {"statement": "?"}))] * 3)
    events = heard(log, chat, AgentTutor(host.agent()))

    assert (said(events), events[-1]["failure"]) == ("Try this.", Cause.STEP_LIMIT)
    assert [m.text for m in log.messages(chat) if m.kind == "reply"] == ["Try this."]


@each_framework
def test_an_empty_reply_fails_as_the_built_in_tutors_does(host, sqlite_log):
    log, chat = sqlite_log, sqlite_log.start_chat().id
    host.provider.otherwise = lambda body: Reply()

    assert heard(log, chat, AgentTutor(host.agent()))[-1]["failure"] is Cause.EMPTY
    assert log.state(chat).needs_continuation


@each_framework
def test_a_stop_from_elsewhere_keeps_what_was_heard_and_spent(host, sqlite_log):
    log, chat, tutor = sqlite_log, sqlite_log.start_chat().id, AgentTutor(host.agent())
    hold = Hold()
    host.script(Reply("Hello."), Reply("So far, so good.", hold, POSE, usage=(500, 7)))
    heard(log, chat, tutor)
    events = heard(log, chat, tutor, on_delta=lambda: (log.stop(chat), hold.release()))

    assert log.messages(chat).items[-1].text == said(events) == "So far, so good."
    assert log.state(chat).active_problem is None
    # Not every client asks a compatible server for a stream's usage.
    if host.name == "pydantic_ai":
        assert sum(usage.input_tokens for usage in log.usage()) >= 500
