"""A command repeated with its key happens once."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support.chats import call, case, pose, reply, text
from support.databases import sql
from tutorlog import KeyReused, Refused, TutorLog


def test_every_command_gives_its_first_answer_again_from_another_process(db, log):
    log.start_chat(id="c")
    commands = [
        lambda log, key: log.start_chat(title="New", **key),
        lambda log, key: log.import_record(case("stuck-slot"), **key),
        lambda log, key: log.send("c", text("Hi."), **key),
        lambda log, key: log.record_step("c", reply(pose(), call("read", "r", a=1)), **key),
        lambda log, key: log.record_result("c", "r", "Notes.", **key),
        lambda log, key: log.dismiss("c", "p1", **key),
        lambda log, key: log.compact("c", "So far.", log.messages("c")[0].id, **key),
        lambda log, key: log.update("c", title="Renamed", **key),
        lambda log, key: log.take_lease("c", {"type": "continue"}, **key),
    ]

    def run_all(log):
        return [
            run(log, {"idempotency_key": f"k{n}"}).model_dump() for n, run in enumerate(commands)
        ]

    first, head = run_all(log), log.feed_head()
    with TutorLog(db) as other:
        assert run_all(other) == first
    assert log.feed_head() == head


def test_a_key_with_another_request_is_refused(log):
    chat = log.start_chat(idempotency_key="start").id
    log.send(chat, text("Hi."), idempotency_key="send")
    with pytest.raises(KeyReused):
        log.send(chat, text("Bye."), idempotency_key="send")
    with pytest.raises(KeyReused):
        log.start_chat(id="another", idempotency_key="start")
    assert [state.message_count for state in log.summaries()] == [1]


def test_simultaneous_twins_append_once(log):
    def start_and_send(_):
        chat = log.start_chat(idempotency_key="start").id
        return log.send(chat, text("Hi."), idempotency_key="send")

    with ThreadPoolExecutor(8) as pool:
        states = list(pool.map(start_and_send, range(8)))
    assert states == log.summaries().items * 8
    assert states[0].message_count == 1


def test_a_refusal_does_not_use_up_the_key(log):
    chat = log.start_chat().id
    with pytest.raises(Refused):
        log.dismiss(chat, "p1", idempotency_key="k")
    log.record_step(chat, reply(pose()))
    assert log.dismiss(chat, "p1", idempotency_key="k").pending_dismissal == "p1"


def test_keys_expire(db, log):
    first = log.start_chat(idempotency_key="k").id
    sql(db, "UPDATE tutorlog_answers SET expires_at = 1")
    second = log.start_chat(idempotency_key="k").id
    assert second != first
    assert log.start_chat(idempotency_key="k").id == second
    log.maintain()
    assert sql(db, "SELECT chat_id FROM tutorlog_answers") == [(second,)]


def test_the_answers_to_many_results_stay_small_and_repeat_whole(db, log):
    chat = log.start_chat().id
    log.record_step(chat, reply(*[call("read", f"r{n}") for n in range(100)]))

    def answer_all():
        return [log.record_result(chat, f"r{n}", ".", idempotency_key=f"k{n}") for n in range(100)]

    first = answer_all()
    assert sql(db, "SELECT max(length(answer)) FROM tutorlog_answers")[0][0] < 1500
    assert answer_all() == first


def test_requests_have_the_digests_that_format_1_stored_under_their_keys(sqlite_db, sqlite_log):
    sqlite_log.start_chat(id="c", idempotency_key="1")
    sqlite_log.send("c", text("Hi."), idempotency_key="2")
    sqlite_log.import_record(case("stuck-slot"), idempotency_key="3")
    stored = sql(sqlite_db, "SELECT request FROM tutorlog_answers ORDER BY 1")
    assert [request for (request,) in stored] == [
        "13f0e8ec4bf9b1417d841c19996dcddc",
        "39aca38492c835efcb3c61268ce712dd",
        "d832e2567b2f0227bae68bfad44042b5",
    ]
