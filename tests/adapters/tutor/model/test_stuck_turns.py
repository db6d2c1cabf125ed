"""Turns that would hang, loop or fail for ever."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from support.chats import call, reply, text
from support.provider import Call, Hold, Reply
from support.provider import Failure as HttpError
from support.server import serving
from support.turns import CONCLUDE, CONTINUE, NEXT, POSE, outline, streamed, turn
from tutorlog import Failure, TurnLost, run_turn, tutor_from_settings


def test_silence_after_a_verdict_and_a_failure_ends_the_turn_well(learner):
    learner.sends(text("Quiz me."), Reply(POSE))
    learner.meets(Failure.BUSY, Reply(CONCLUDE), HttpError(429))
    assert not learner.sends(CONTINUE, Reply()).needs_continuation
    learner.meets(Failure.EMPTY, Reply())


def test_a_repeated_bad_call_is_heard_once_and_given_up(learner, provider):
    again = Reply("Try this one.", Call("problem", {"statement": "No solution."}))
    learner.meets(Failure.STEP_LIMIT, again, again, again)
    assert learner.heard == learner.read == "Try this one."
    learner.sends(CONTINUE, again, Reply("Try", POSE))
    assert learner.heard == "Try this one.Try"


@pytest.mark.parametrize("move", ["stop", "dismiss"])
def test_a_hung_step_ends_when_the_learner_moves_elsewhere(learner, move):
    log, chat, hold = learner.log, learner.chat, Hold()
    problem = learner.sends(text("Quiz me."), Reply(POSE)).active_problem
    with ThreadPoolExecutor() as threads:
        playing = threads.submit(learner.sends, text("Hm?"), Reply("Well", hold, CONCLUDE))
        hold.wait()
        log.stop(chat) if move == "stop" else log.dismiss(chat, problem.call_id)
        state = playing.result(10)
    assert (state.turn_running, state.needs_continuation) == (False, False)
    assert "failure" not in [message.kind for message in log.messages(chat)]
    assert learner.sends(text("More."), Reply("Yes.")).pending_problem == (move == "stop")


@pytest.mark.parametrize("api", ["anthropic"])
@pytest.mark.parametrize("then", ["hangs", "finishes", "is overtaken"])
def test_a_stop_from_elsewhere_keeps_the_words_and_the_cost_and_runs_no_call(learner, then):
    log, chat, hold = learner.log, learner.chat, Hold()
    heard = Event()
    learner.provider.script(Reply("So far", hold, POSE, usage=(500, 7)))

    def note(event):
        if event.type == "delta":
            heard.set()

    with ThreadPoolExecutor() as threads:
        tutor = tutor_from_settings()
        playing = threads.submit(run_turn, log, chat, text("Hm?"), tutor, on_event=note)
        assert heard.wait(10)
        assert not log.stop(chat).turn_running
        if then == "is overtaken":
            log.send(chat, text("On."))
        if then != "hangs":
            hold.release()
        playing.result(10)
    state, is_overtaken = log.state(chat), then == "is overtaken"
    assert (state.needs_continuation, state.active_problem) == (is_overtaken, None)
    assert log.messages(chat).items[-1].text == ("On." if is_overtaken else "So far")
    assert [(usage.steps, usage.input_tokens) for usage in log.usage()] == [(1, 500)]
    assert "toolCall" not in str(log.export(chat))
    assert log.heal(dry_run=True).chats == []


def test_a_stop_answers_open_calls_and_shuts_out_an_own_loop(log):
    chat = log.start_chat().id
    with log.turn(chat, text("Hi.")) as held:
        held.record_step(reply(call("search", "s")))
        state = log.stop(chat)
        with pytest.raises(TurnLost):
            held.record_result("s", "Late.")
    assert (state.turn_running, state.needs_continuation, state.calls.dangling) == (False, False, 0)
    assert log.stop(chat) == state


def test_over_http_the_learner_goes_on_at_once_and_keeps_what_was_said(provider, sqlite_db):
    with serving(sqlite_db) as server:
        chat, own = server.start_chat(learner="a"), server.learner("a")
        provider.script(Reply(POSE))
        problem = turn(server, chat, NEXT)[-1]["state"]["active_problem"]
        stop = {"url": f"/v1/chats/{chat}/stop", "headers": own | {"Idempotency-Key": "k"}}
        dismiss = {
            "url": f"/v1/chats/{chat}/dismissal",
            "json": {"problemCallId": problem["call_id"]},
        }
        for move in (stop, dismiss):
            provider.script(Reply("So far, so good. " * 9, Hold()))
            with streamed(server, chat, text("Hm?")) as events:
                next(event for event in events if event["type"] == "delta")
                if move is dismiss:
                    assert server.post(**stop).json()["turn_running"]
                server.post(**move).raise_for_status()
                server.post(f"/v1/chats/{chat}/inputs", json=text("On.")).raise_for_status()
                assert outline(events) == ["step", "end"]
            last = server.get(f"/v1/chats/{chat}/messages").json()["items"][-2]
            assert (last["kind"], last["text"][:6]) == ("reply", "So far")
