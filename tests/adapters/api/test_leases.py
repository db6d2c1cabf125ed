"""One turn at a time for each chat."""

import asyncio
import threading
import time

import pytest

from support.chats import call, conclude, pose, posed_chat, reply, text, thinking
from tutorlog import AsyncTutorLog, TurnLost, TurnRunning, TutorLog


def test_a_turn_shuts_out_other_writers_until_it_ends(db, log):
    chat = log.start_chat().id
    with log.turn(chat, text("Go.")) as turn, TutorLog(db) as other:
        assert (other.state(chat).turn_running, other.summaries()[0].status) == (True, "Working…")
        for write in (
            lambda: other.send(chat, text("Me too.")),
            lambda: other.turn(chat, text("Me too.")),
            lambda: other.record_step(chat, reply(text("Me too."))),
            lambda: other.record_result(chat, "r", "Me too."),
        ):
            with pytest.raises(TurnRunning):
                write()
        assert not other.heal(dry_run=True).chats

        assert turn.record_step(reply(pose(), call("read", "r"))).ends_turn
        assert not turn.ended
        turn.record_result("r", "Notes.")
        assert turn.ended
        assert not other.state(chat).turn_running
        with pytest.raises(TurnLost):
            turn.record_step(reply(text("Late.")))


def test_an_expired_lease_frees_the_chat_and_its_late_writes_are_refused(log):
    chat = log.start_chat().id
    lease = log.take_lease(chat, text("Go."), seconds=0.01)
    time.sleep(0.02)
    assert not log.state(chat).turn_running
    with pytest.raises(TurnLost):
        log.renew_lease(chat, lease.turn_id)
    newer = log.take_lease(chat, {"type": "continue"})
    with pytest.raises(TurnLost):
        log.record_step(chat, reply(text("Late.")), turn_id=lease.turn_id)
    assert log.release_lease(chat, lease.turn_id).turn_running
    assert not log.release_lease(chat, newer.turn_id).turn_running


def test_a_turn_renews_its_lease(sqlite_log, monkeypatch):
    renewed, renew = threading.Event(), sqlite_log.renew_lease
    monkeypatch.setattr(sqlite_log, "renew_lease", lambda *a, **k: (renew(*a, **k), renewed.set()))
    with sqlite_log.turn(sqlite_log.start_chat().id, text("Go."), seconds=3):
        assert renewed.wait(30)


def test_an_error_in_the_callers_loop_frees_the_chat_and_keeps_the_input(sqlite_log):
    chat = sqlite_log.start_chat().id
    with pytest.raises(ZeroDivisionError), sqlite_log.turn(chat, text("Go.")):
        _ = 1 / 0
    state = sqlite_log.state(chat)
    assert (state.turn_running, state.needs_continuation) == (False, True)


def test_a_dismissal_during_a_turn_lets_the_step_land_and_then_ends_it(log):
    chat = posed_chat(log)
    with log.turn(chat, thinking("7/12", commit=True)) as turn:
        assert log.dismiss(chat, "p1").turn_running
        step = turn.record_step(reply(conclude(), pose("p2")))
        assert [answer.is_error for answer in step.results] == [True, True]
        assert turn.ended


def test_a_question_ends_the_turn_and_can_be_answered_later(sqlite_log):
    chat = sqlite_log.start_chat(kind="teach").id
    with sqlite_log.turn(chat, text("Go.")) as turn:
        turn.record_step(reply(call("quiz", "q", question="Which?")))
        assert (turn.ended, turn.state.status) == (True, "Waiting for input")
        assert turn.record_result("q", "The first.").needs_continuation


def test_async_code_runs_the_same_commands_off_the_loop(db, monkeypatch):
    async def drive():
        async with AsyncTutorLog(db) as log:
            database, threads = log.sync._app.database, set()
            query = database.query
            monkeypatch.setattr(
                database, "query", lambda *a: threads.add(threading.current_thread()) or query(*a)
            )
            chat = (await log.start_chat()).id
            async with log.turn(chat, text("Go.")) as turn:
                await turn.record_step(reply(pose()))
            return turn.ended, await log.active_problem(chat), threads

    ended, problem, threads = asyncio.run(drive())
    assert (ended, problem.call_id) == (True, "p1")
    assert threads
    assert threading.main_thread() not in threads
