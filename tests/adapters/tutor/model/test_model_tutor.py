"""The model tutor, through the real client libraries, against scripted providers on loopback."""

import json
import socket
import subprocess
import sys

import pytest

from support.chats import CASES, SOLUTION, call, case, reply, result, text, user
from support.other_providers import gemini_signature
from support.pictures import picture
from support.provider import Call, Hold, Reply, Thinking
from support.provider import Failure as HttpError
from support.turns import CONCLUDE, CONTINUE, POSE
from tutorlog import Failure, InvalidInput, run_turn, tutor_from_settings

BOTH = pytest.mark.parametrize("api", ["openai", "anthropic"])
ALL = pytest.mark.parametrize("api", ["openai", "anthropic", "gemini", "responses"])


@ALL
def test_thinking_and_signatures_go_back_to_the_model_and_never_to_the_learner(
    api, learner, provider
):
    state = learner.sends(text("Quiz me."), Reply(Thinking("private-thought"), "Try this.", POSE))
    assert state.active_problem.statement == "Add 1/3 and 1/4."
    assert learner.heard == "Try this."
    stream = "".join(event.model_dump_json() for event in learner.events)
    assert SOLUTION not in stream
    assert "private-thought" not in stream
    usage = learner.replies[0]["usage"]
    assert (usage["input"], usage["output"], usage["totalTokens"]) == (11, 7, 18)

    state = learner.sends(
        text("7/12"), Reply(Thinking("Good."), CONCLUDE), Reply(Thinking("More."), POSE)
    )
    assert (state.calls.acked, state.calls.errored) == (3, 0)
    expected = {
        "openai": '"reasoning_content": "private-thought"',
        "anthropic": '"signature": "signature-1-0"',
        "gemini": f'"thoughtSignature": "{gemini_signature(1)}"',
        "responses": '"encrypted_content": "signature-1"',
    }
    assert expected[api] in json.dumps(provider.requests[-1])
    assert "patient tutor" in json.dumps(provider.requests[-1])


@ALL
def test_a_dismissal_after_a_hint_and_a_window_leave_a_valid_history(learner, monkeypatch):
    problem = learner.sends(text("Quiz me."), Reply(Thinking("Hm."), POSE)).active_problem
    learner.sends(text("2/7"), Reply(Thinking("Wrong."), "Look again."))
    learner.log.dismiss(learner.chat, problem.call_id)
    learner.sends(text("Another."), Reply(Thinking("Easier."), "Here.", POSE))
    monkeypatch.setenv("TUTORLOG_MAX_MESSAGES", "4")
    learner.sends(text("Help?"), Reply("Twelfths."))
    assert "Quiz me." not in json.dumps(learner.provider.requests[-1])


@BOTH
def test_a_loop_of_ones_own_can_take_over_with_the_thinking(api, learner):
    learner.sends(text("Quiz me."), Reply(Thinking("private-thought"), POSE))
    assert "private-thought" in json.dumps(learner.log.transcript(learner.chat, api))


@pytest.mark.parametrize("api", ["anthropic"])
def test_redacted_thinking_from_a_loop_of_ones_own_goes_back(learner, provider):
    redacted = {"type": "redacted_thinking", "data": "sealed"}
    learner.log.send(learner.chat, text("Hello."))
    learner.log.record_step(learner.chat, reply(redacted, text("Hi.")), format="anthropic")
    learner.sends(text("Quiz me."), Reply(POSE))
    assert provider.requests[-1]["messages"][1]["content"][0] == redacted


def test_a_calls_extra_content_goes_back(learner, provider):
    extra = {"extra_content": {"google": {"thought_signature": "abc"}}}
    learner.sends(text("Quiz me."), Reply(Call(POSE.name, POSE.arguments, extra=extra)))
    learner.sends(text("2/7"), Reply("No."))
    sent = provider.requests[-1]["messages"][2]["tool_calls"][0]
    assert sent["extra_content"] == extra["extra_content"]


@ALL
def test_another_providers_thinking_is_not_sent_and_an_image_is(learner, provider):
    thought = {"type": "thinking", "thinking": "private-thought", "thinkingSignature": "sealed"}
    image = picture()
    messages = [user([text("See."), image]), reply(thought, text("I see."), api="elsewhere")]
    record = {**case("empty"), "messages": messages}
    learner.chat = learner.log.import_record(record).id
    learner.sends(text("Go on."), Reply("Yes."))
    sent = json.dumps(provider.requests[-1])
    assert "iVBORw0KGgoA" in sent
    assert "private-thought" not in sent
    assert "sealed" not in sent


@ALL
def test_every_odd_history_can_be_taken_up(sqlite_log, provider):
    tutor, paths = tutor_from_settings(), sorted(CASES.glob("*.json"))
    for path in paths:
        chat = sqlite_log.import_record(case(path.stem)).id
        provider.answers.append(Reply("Welcome back."))
        assert not run_turn(sqlite_log, chat, text("Hello?"), tutor).needs_continuation
    assert len(provider.requests) == len(paths) > 20


@ALL
@pytest.mark.parametrize(
    ("status", "failure"),
    [(401, Failure.CREDENTIALS), (429, Failure.BUSY), (500, Failure.PROVIDER)],
)
def test_a_providers_error_is_recorded_without_its_text(learner, status, failure, caplog):
    learner.meets(failure, HttpError(status, "sk-echoed-key"))
    assert "sk-echoed-key" not in json.dumps(learner.replies) + caplog.text
    assert learner.replies[-1]["failure"]["detail"] == f"HTTP {status}"
    assert learner.log.messages(learner.chat)[-1].kind == "failure"
    assert learner.sends(CONTINUE, Reply(POSE)).active_problem


@ALL
@pytest.mark.parametrize("cut", [True, "clean"])
def test_a_cut_stream_poses_nothing_and_continue_picks_up(learner, provider, cut):
    learner.sends(text("Hi."), Reply("Hello."))
    learner.meets(Failure.CUT, Reply("Half a thought", POSE, cut=cut))
    assert learner.log.active_problem(learner.chat) is None
    assert learner.log.messages(learner.chat)[-1].text == "Half a thought"
    assert learner.sends(CONTINUE, Reply(POSE)).active_problem
    assert "Half a thought" not in json.dumps(provider.requests[-1])


@BOTH
def test_llama_cpps_context_overflow_is_named(learner):
    error = {"code": 400, "message": "Too many tokens.", "type": "exceed_context_size_error"}
    learner.meets(Failure.TOO_LONG, HttpError(400, body={"error": error}))


@pytest.mark.parametrize(
    ("name", "served"), [("Ministral-3-14B", None), ("any", "devstral-small.gguf")]
)
def test_mistrals_models_get_roles_that_alternate(learner, provider, name, served, monkeypatch):
    monkeypatch.setenv("TUTORLOG_MODEL", f"openai:{name}")
    provider.serves = served
    learner.sends(text("Quiz me."), Reply(POSE))
    learner.log.send(learner.chat, text("Hm."))
    learner.sends(text("7/12"), Reply(CONCLUDE), Reply("Good."))
    sent = provider.requests[-1]["messages"][1:]
    roles = " ".join("call" if "tool_calls" in m else m["role"] for m in sent)
    assert roles == "user call tool assistant user call tool"
    assert [part["text"] for part in sent[4]["content"]] == ["Hm.", "7/12"]


def test_a_stalled_model_times_out(learner, monkeypatch):
    monkeypatch.setenv("TUTORLOG_STEP_TIMEOUT", "0.3")
    learner.meets(Failure.TIMEOUT, Reply("Let me see", Hold()))


def test_a_provider_that_is_not_there(learner, monkeypatch):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{unheard.getsockname()[1]}")
        learner.meets(Failure.UNREACHABLE)


@BOTH
def test_the_step_limit_leaves_the_chat_usable(learner, provider, monkeypatch):
    monkeypatch.setenv("TUTORLOG_MAX_STEPS", "3")
    learner.meets(Failure.STEP_LIMIT, *[Reply(CONCLUDE)] * 3)
    assert len(provider.requests) == 3
    assert learner.sends(CONTINUE, Reply(POSE)).active_problem


@BOTH
def test_the_turn_goes_on_after_bad_arguments_and_an_unknown_tool(learner):
    broken = Reply(Call("problem", '{"statement": "Add'), truncated=True)
    state = learner.sends(text("Quiz me."), broken, Reply(Call("python", {})), Reply(POSE))
    assert (state.calls.acked, state.calls.errored, state.calls.dangling) == (1, 2, 0)


def test_a_question_waits_for_its_answer_and_a_tool_that_is_none_does_not(learner):
    asking = Reply(Call("quiz", {"question": "Why?"}, id="q"))
    assert not learner.sends(text("Hi."), asking, Reply("Hello.")).pending_question
    learner.chat = learner.log.start_chat(tool_roles={"questions": ["quiz"]}).id
    assert learner.sends(text("Hi."), asking).pending_question
    learner.sends({"type": "answer", "call_id": "q", "text": "Because."}, Reply("Right."))
    assert learner.provider.requests[-1]["messages"][-1]["content"] == "Because."


@BOTH
def test_silence_is_a_failure_except_after_a_conclusion(learner):
    learner.meets(Failure.EMPTY, Reply(Thinking("Hm.")))
    learner.sends(CONTINUE, Reply(POSE))
    assert not learner.sends(text("7/12"), Reply(CONCLUDE), Reply()).needs_continuation


@BOTH
@pytest.mark.parametrize("part", ["The first step is", Thinking("Long.")])
def test_a_reply_at_the_token_limit_is_cut_and_keeps_its_usage(learner, part):
    learner.meets(Failure.CUT, Reply(part, truncated=True))
    learner.meets(Failure.PROVIDER, HttpError(500))
    assert [r.get("usage", {}).get("totalTokens") for r in learner.replies] == [18, None]


def test_a_dismissals_call_gets_the_fields_that_the_server_has_shown(learner, provider):
    extra = {"extra_content": {"google": {"thought_signature": "abc"}}}
    posing = Reply(Thinking("Hm."), Call(POSE.name, POSE.arguments, id="p", extra=extra))
    learner.sends(text("Quiz me."), posing)
    learner.log.dismiss(learner.chat, "p")
    learner.sends(CONTINUE, Reply("Fine."))
    for request in (provider.requests[-1], learner.log.transcript(learner.chat, "openai")):
        sent = [
            (m["reasoning_content"], m["tool_calls"][0]["extra_content"]["google"])
            for m in request["messages"]
            if "tool_calls" in m
        ]
        assert sent == [
            ("Hm.", {"thought_signature": "abc"}),
            ("...", {"thought_signature": "skip_thought_signature_validator"}),
        ]


@pytest.mark.parametrize("api", ["anthropic"])
def test_thinking_that_a_blank_text_parted_stays_apart(learner, provider):
    learner.sends(text("Quiz me."), Reply(Thinking("A"), "\n\n", Thinking("B"), POSE))
    learner.sends(text("2/7"), Reply("No."))
    kinds = [block["type"] for block in provider.requests[-1]["messages"][1]["content"]]
    assert kinds == ["thinking", "text", "thinking", "tool_use"]


@pytest.mark.parametrize("api", ["anthropic"])
def test_once_stale_thinking_was_dropped_later_turns_ask_for_that(learner, provider, monkeypatch):
    monkeypatch.setenv("TUTORLOG_MODEL", "anthropic:claude-fable-5-1")
    learner.sends(text("Hi."), Reply(Thinking("Hm."), "Hello."))
    dropped = {
        "type": "thinking_dropped",
        "reason": "prefix_binding_mismatch",
        "path": "messages.1",
    }
    learner.sends(text("Well?"), Reply("Yes.", extra={"input_transformations": [dropped]}))
    learner.sends(text("And?"), Reply("No."))
    assert ["drop_block" in json.dumps(r) for r in provider.requests] == [False, False, True]


@ALL
def test_files_and_links_are_sent_where_nothing_has_to_be_fetched(api, learner, provider):
    here = f"http://127.0.0.1:{provider.server_port}"
    blocks = [
        {"type": "file", "file": {"file_data": "data:application/pdf;base64,JVBERi0x"}},
        {"type": "image_url", "image_url": {"url": f"{here}/picture"}},
        {"type": "document", "source": {"type": "url", "url": f"{here}/paper"}},
        {"type": "document", "source": {"type": "file", "file_id": "file_anthropic"}},
        {"type": "file", "file": {"file_id": "file-openai"}},
    ]
    messages = [user(blocks), reply(call("read", "r")), result("r", "read", content=blocks)]
    learner.chat = learner.log.import_record({**case("empty"), "messages": messages}).id
    # The mock answers no GET, so a download would fail the turn.
    learner.sends(text("Go on."), Reply("Yes."))
    sent = json.dumps(provider.requests[-1])
    wanted = ["JVBERi0x", '/picture"', '/paper"', "file_anthropic", "file-openai"]
    assert [sent.count(each) for each in wanted] == {
        "openai": [2, 2, 0, 0, 2],
        "responses": [2, 2, 2, 0, 2],
        "anthropic": [2, 2, 2, 2, 0],
        "gemini": [2, 0, 0, 0, 0],
    }[api]


def test_ctrl_c_records_the_interruption_and_frees_the_chat(learner, provider):
    def interrupt(event):
        if event.type == "delta":
            raise KeyboardInterrupt

    learner.sends(text("Hi."), Reply("Hello."))
    provider.script(Reply("Well", Hold()))
    with pytest.raises(KeyboardInterrupt):
        run_turn(learner.log, learner.chat, text("Hi"), tutor_from_settings(), on_event=interrupt)
    assert learner.replies[-1]["failure"]["kind"] == "interrupted"
    assert learner.sends(CONTINUE, Reply(POSE)).active_problem


def test_the_prompt_can_be_replaced(learner, provider, tmp_path, monkeypatch):
    (tmp_path / "prompt.md").write_text("Sé breve.", encoding="utf-8-sig")
    monkeypatch.setenv("TUTORLOG_PROMPT", str(tmp_path / "prompt.md"))
    learner.sends(text("Hola"), Reply("Hola."))
    assert provider.requests[0]["messages"][0]["content"] == "Sé breve."


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"MODEL": "anthropic:any"}, "set ANTHROPIC_API_KEY$"),
        ({"MODEL": "openai:any"}, "set OPENAI_API_KEY$"),
        ({"MODEL": "google:any"}, "set GOOGLE_API_KEY$"),
        ({"MODEL": "gpt"}, "write PROVIDER:NAME"),
        ({"MODEL": "nobody:any"}, "Unknown model"),
        ({"MODEL": "openai:any", "PROMPT": "absent.md"}, "cannot read the prompt absent.md"),
        ({"DECK": "absent.toml"}, "cannot read the deck absent.toml"),
        ({"MAX_STEPS": "many"}, "invalid TUTORLOG_MAX_STEPS"),
        ({"MODEL_SETTINGS": "{"}, "invalid TUTORLOG_MODEL_SETTINGS"),
    ],
)
def test_a_bad_setting_is_one_line(variables, cause, monkeypatch):
    for name in ("ANTHROPIC", "OPENAI", "GOOGLE", "GEMINI"):
        monkeypatch.delenv(f"{name}_API_KEY", raising=False)
        monkeypatch.delenv(f"{name}_BASE_URL", raising=False)
    for name, value in variables.items():
        monkeypatch.setenv(f"TUTORLOG_{name}", value)
    with pytest.raises(InvalidInput, match=cause) as caught:
        tutor_from_settings()
    assert "\n" not in str(caught.value)


def test_importing_is_cheap_and_a_missing_extra_is_named():
    program = """
import sys
from tutorlog import tutor_from_settings
assert not {"pydantic_ai", "pydantic_settings"} & sys.modules.keys()
sys.modules["pydantic_ai"] = None
tutor_from_settings(model="openai:any")
"""
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert ran.stderr.endswith("pip install '.[models]'\n")
