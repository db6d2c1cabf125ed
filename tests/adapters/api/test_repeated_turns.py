"""`log.turn` repeated with its idempotency key, in plain and in async code."""

import asyncio
import time

import pytest

from support.chats import call, pose, reply, text
from tutorlog import AsyncTutorLog, TurnLost, TurnRunning, TutorLog, Unavailable

GO, KEY = text("Go."), {"idempotency_key": "k"}


def plain_loop(log):
    asked = 0
    with log.turn("c", GO, **KEY) as turn:
        while not turn.ended:
            asked += 1
            turn.record_step(reply(pose()))
    return asked


def async_loop(log):
    async def loop():
        asked = 0
        async with AsyncTutorLog(log).turn("c", GO, **KEY) as turn:
            while not turn.ended:
                asked += 1
                await turn.record_step(reply(pose()))
        return asked

    return asyncio.run(loop())


@pytest.fixture(params=[plain_loop, async_loop])
def play(request, log):
    """The README's loop. It says how often it asked the model."""
    log.start_chat(id="c", tool_roles={"questions": ["quiz"]})
    return lambda: request.param(log)


def inputs(log):
    return [event.type for event in log.events("c")].count("LearnerWrote")


def test_a_finished_turn_has_ended_whatever_came_after_it(log, play):
    assert [play(), play()] == [1, 0]
    with log.turn("c", text("More.")) as later:
        assert play() == 0
        assert log.state("c").turn_running
    assert later.state.needs_continuation
    assert play() == 0


def test_a_turn_that_asked_a_question_has_ended_though_a_reply_is_owed_again(log, play):
    with log.turn("c", GO, **KEY) as turn:
        turn.record_step(reply(call("quiz", "q")))
    assert log.record_result("c", "q", "The first.").needs_continuation
    assert play() == 0


def test_a_running_turn_is_not_disturbed(log, play):
    with log.turn("c", GO, **KEY) as first:
        with pytest.raises(TurnRunning):
            play()
        first.record_step(reply(pose()))
    assert (play(), inputs(log)) == (0, 1)


def test_a_turn_whose_client_raised_goes_on_and_is_then_not_disturbed_either(log, play):
    with log.turn("c", GO, **KEY) as first:
        first.record_step(reply(call("read", "r")))
        first.record_result("r", "Notes.")
    with log.turn("c", GO, **KEY) as second:
        assert (second.repeated, second.ended) == (True, False)
        with pytest.raises(TurnRunning):
            play()
    assert (play(), play(), inputs(log)) == (1, 0, 1)


def test_a_turn_whose_process_died_goes_on_and_shuts_the_first_caller_out(db, log):
    log.start_chat(id="c", tool_roles={"questions": ["quiz"]})
    with TutorLog(db) as dying:
        first = dying.take_lease("c", GO, seconds=0.5, **KEY)
    time.sleep(0.5)
    with log.turn("c", GO, seconds=0.5, **KEY) as turn:
        with pytest.raises(TurnLost):
            log.record_step("c", reply(text("Late.")), turn_id=first.turn_id)
        turn.record_step(reply(pose()))
    assert (turn.ended, inputs(log)) == (True, 1)


def test_a_turn_whose_first_answer_was_lost_goes_on_at_once(log, play, monkeypatch):
    write = log._app.database.write

    def unanswered(*arguments):
        write(*arguments)
        raise Unavailable("the connection was cut")

    with monkeypatch.context() as patch:
        patch.setattr(log._app.database, "write", unanswered)
        with pytest.raises(Unavailable):
            play()
    assert log.state("c").turn_running
    assert (play(), inputs(log)) == (1, 1)
