"""The sums that readers keep give what the chats' own rows give."""

import multiprocessing
import os
import signal
import uuid
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from random import Random
from unittest.mock import patch
from urllib.parse import urlsplit

import pytest

from support.chats import conclude, pose, record, reply, result, user
from support.databases import sql
from tutorlog import ErasedChat, TutorLog
from tutorlog.adapters import prices
from tutorlog.adapters.cli.databases import copy
from tutorlog.adapters.store import feed, shares, sums, totals
from tutorlog.adapters.store.schema import DATA_TABLES

START = datetime(2026, 3, 1, tzinfo=UTC)
DAY = timedelta(days=1)
TENANTS = [None, "north", "nul\0"]
LEARNERS = [None, "ann", "bo\0"]
# With tiers, with hours of discount, with neither, not on the list, and not named.
MODELS = ["gemini-2.5-pro", "deepseek-chat", "gpt-4o", "own\0", None]
SECRET = "zebra-secret"
FORK = multiprocessing.get_context("fork")


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch):
    monkeypatch.setattr(sums, "_CHATS_AT_ONCE", 3)
    monkeypatch.setattr(sums, "_EVENTS_AT_ONCE", 40)
    monkeypatch.setattr(sums, "_POSITIONS_AT_ONCE", 60)
    monkeypatch.setattr(sums, "_DELETIONS_AT_ONCE", 40)
    monkeypatch.setattr(sums, "_FEWEST_BATCHES", 1000)
    monkeypatch.setattr(shares, "_ROWS_AT_ONCE", 7)


def answers(log):
    spans = [{}, {"since": START + DAY}, {"since": START, "until": START + 2 * DAY}]
    return [
        (
            log.skills(tenant=t),
            [log.usage(by, tenant=t, **s) for by in ("day", "model") for s in spans],
        )
        for t in TENANTS
    ]


def direct(log):
    with patch.object(sums, "read", return_value=None):
        return answers(log)


def kept(log):
    """Fails if an answer does not come from the sums."""
    with patch.object(totals, "steps_by", None), patch.object(totals, "results_by", None):
        return answers(log)


def steps(random):
    def spent():
        kinds = random.sample(["input", "output", "cacheRead", "cacheWrite"], random.randrange(4))
        return {
            "model": random.choice(MODELS),
            "usage": {k: random.randrange(200_000) for k in kinds},
        }

    closing = random.choice(
        [{}, {"outcome": "movedOn"}, {"outcome": "movedOn", "missClass": "cue"}]
    )
    posed = pose(
        f"p{random.random()}", target=random.sample(["a", "b", "c\0"], random.randrange(3))
    )
    return reply(posed, **spent()), reply(conclude(f"c{random.random()}", **closing), **spent())


def history(random):
    messages = [user("Go.")]
    for step in steps(random):
        (called,) = step["content"]
        messages += [step, result(called["id"], called["name"])]
    when = START + timedelta(minutes=random.randrange(3 * 24 * 60))
    return [{**message, "timestamp": int(when.timestamp() * 1000)} for message in messages]


def stir(log, random, times, prefix="c"):
    """Yields after each change."""
    imports, live = {}, []
    for number in range(times):
        whose = {"learner": random.choice(LEARNERS), "tenant": random.choice(TENANTS)}
        (action,) = random.choices(["import", "start", "step", "hand", "erase"], [5, 3, 3, 2, 2])
        with suppress(ErasedChat):
            if action == "import":
                chat = random.choice([*imports, f"{prefix}{number}", f"{prefix}{number}\0"][-4:])
                whose, messages = imports.setdefault(chat, (whose, []))
                messages += history(random)
                log.import_record(record(*messages, id=chat), **whose)
            elif action == "start" or not live:
                live.append(log.start_chat(**whose).id)
            if action in ("start", "step"):
                chat = random.choice(live)
                for step in steps(random):
                    log.record_step(chat, step)
            elif action == "hand":
                log.update(random.choice(live), learner=whose["learner"])
            elif action == "erase" and whose["learner"] and random.random() < 0.5:
                log.erase(**whose)
            elif action == "erase":
                log.erase(random.choice([*live, *imports]))
        yield


def fill(log):
    random = Random(0)
    for number in range(9):
        whose = {"learner": LEARNERS[number % 2], "tenant": TENANTS[number % 3]}
        log.import_record(record(*history(random), id=f"f{number}"), **whose)


def everything(db):
    return str([sql(db, f"SELECT * FROM {table}") for table in DATA_TABLES])


def test_the_sums_follow_every_change(log, db):
    random = Random(0)
    fill(log)
    for _ in stir(log, random, 50):
        chance = random.random()
        if chance < 0.3:
            assert kept(log) == direct(log)
        elif chance < 0.5:
            log.feed_head()
    assert kept(log) == direct(log)
    for state in log.summaries(limit=100):
        log.erase(state.id)
    assert sql(db, "SELECT * FROM tutorlog_sums") == []


def test_a_reader_counts_only_what_has_changed(log):
    fill(log)
    kept(log)
    for step in [*steps(Random(1)), *steps(Random(2)), *steps(Random(3))]:
        log.record_step("f4", step)
        log.feed_head()
    with patch.object(sums, "shares_of", wraps=sums.shares_of) as counted:
        assert kept(log) == direct(log)
    assert [call.args[1] for call in counted.call_args_list] == [["f4"]]


def test_a_reader_far_behind_answers_from_the_rows_and_leaves_the_rest(log, db, monkeypatch):
    monkeypatch.setattr(sums, "_FEWEST_BATCHES", 2)
    monkeypatch.setattr(feed, "_CHATS_AT_ONCE", 2)
    fill(log)
    found = log.skills()
    assert len(sql(db, "SELECT * FROM tutorlog_feed")) == 4
    assert found == direct(log)[0][0]
    log.maintain()
    assert len(sql(db, "SELECT * FROM tutorlog_shares")) == 9
    assert kept(log) == direct(log)


def test_part_of_a_day_is_not_taken_from_the_sums(log):
    fill(log)
    noon = START + DAY * 1.5
    before, after = (sum(u.steps for u in log.usage(**{end: noon})) for end in ("until", "since"))
    by_chat = sum(u.steps for u in log.usage("chat", until=noon))
    assert (before, before + after) == (by_chat, 18)


def private_chat(log):
    chat = log.start_chat(learner=SECRET).id
    log.record_step(chat, reply(pose(target=[SECRET]), model=SECRET))
    log.record_step(chat, reply(conclude(outcome="movedOn", missClass=SECRET * 1000)))
    return chat


@pytest.mark.parametrize(
    "state",
    [
        "SELECT 1",
        "UPDATE tutorlog_summed SET basis = 'older'",
        "UPDATE tutorlog_summed SET position = -1",
        "UPDATE tutorlog_shares SET share = 'junk'",
    ],
)
def test_erasure_leaves_nothing_in_the_sums(log, db, state):
    fill(log)
    chat = private_chat(log)
    kept(log)
    sql(db, state)
    log.erase(chat)
    assert SECRET not in everything(db)
    assert kept(log) == direct(log)


def test_a_learner_is_erased_from_a_chat_that_was_counted_as_theirs(log, db):
    chat = log.start_chat(learner=SECRET).id
    log.record_step(chat, reply(pose(target=["s"])))
    log.record_step(chat, reply(conclude()))
    kept(log)
    log.update(chat, learner="heir")
    log.erase(learner=SECRET)
    assert SECRET not in everything(db)
    assert kept(log) == direct(log)


@pytest.mark.parametrize("finish", [TutorLog.maintain, lambda log: log.erase(learner=SECRET)])
def test_an_erasure_that_was_cut_short_is_finished(log, db, finish):
    chat = private_chat(log)
    kept(log)
    with patch.object(sums, "forget"):
        log.erase(chat)
    assert SECRET in everything(db)
    finish(log)
    assert SECRET not in everything(db)


def test_heal_repairs_the_sums(log, db):
    fill(log)
    sound = kept(log)
    for damage in (
        "UPDATE tutorlog_sums SET n1 = n1 + 1",
        "DELETE FROM tutorlog_sums",
        "DELETE FROM tutorlog_shares",
        "DELETE FROM tutorlog_summed",
        "UPDATE tutorlog_shares SET share = '[]'",
        "UPDATE tutorlog_summed SET position = 9999",
        "DELETE FROM tutorlog_feed",
    ):
        sql(db, damage)
        log.heal()
        assert kept(log) == sound


@pytest.mark.parametrize("chats", [None, ["f1"]])
def test_the_sums_follow_a_repair_that_has_no_event(log, db, chats):
    fill(log)
    sound = direct(log)
    sql(db, "UPDATE tutorlog_steps SET input_tokens = 7 WHERE chat_id = 'f1'")
    assert kept(log) != sound
    log.heal(chats)
    assert kept(log) == sound


@pytest.mark.parametrize(
    ("damage", "refold"),
    [
        ("rules = 1", lambda log: log.maintain()),
        ("rules = 1", lambda log: log.state("f1")),
        ("fold = '['", lambda log: log.stop("f1")),
    ],
)
def test_the_sums_follow_a_refold_that_has_no_event(log, db, damage, refold):
    fill(log)
    sound = direct(log)
    sql(db, "UPDATE tutorlog_steps SET input_tokens = 7 WHERE chat_id = 'f1'")
    sql(db, f"UPDATE tutorlog_chats SET {damage}, revision = 1 WHERE chat_id = 'f1'")
    assert kept(log) != sound
    refold(log)
    assert kept(log) == sound


def test_the_sums_are_made_again_for_other_tiers(log, monkeypatch):
    fill(log)
    sound = kept(log)
    starts = [1, *prices.tier_starts()]
    monkeypatch.setattr(prices, "tier_starts", lambda: starts)
    assert kept(log) == direct(log) == sound


def test_a_reader_gives_way_to_a_release_with_other_prices(log, db, monkeypatch):
    fill(log)
    rival = "UPDATE tutorlog_summed SET basis = 'other'"
    monkeypatch.setattr(log._app.database, "give_way", lambda _: sql(db, rival))
    assert answers(log) == direct(log)


def test_a_copy_goes_on_from_the_same_sums(log, db, tmp_path):
    fill(log)
    kept(log)
    log.update("f1", learner="heir")
    copy(db, str(tmp_path / "copy.db"))
    with TutorLog(tmp_path / "copy.db") as other:
        assert kept(other) == direct(log)


def test_a_look_at_an_empty_log_leaves_it_fit_for_a_copy(log, db):
    assert log.skills().items == log.usage().items == log.heal().chats == []
    assert everything(db) == str([[]] * len(DATA_TABLES))


def test_a_killed_reader_leaves_sums_that_the_next_one_finishes(log, db):
    def read_and_die():
        exchange, batches = sums.exchange, iter([False, True])

        def fatal(*arguments):
            exchange(*arguments)
            if next(batches):
                os.kill(os.getpid(), signal.SIGKILL)

        sums.exchange = fatal
        log.skills()

    fill(log)
    reader = FORK.Process(target=read_and_die)
    reader.start()
    reader.join()
    assert reader.exitcode == -signal.SIGKILL
    assert 0 < len(sql(db, "SELECT * FROM tutorlog_shares")) < 9
    assert kept(log) == direct(log)


def test_processes_read_and_write_at_once(log):
    def work(name):
        for number, _ in enumerate(stir(log, Random(name), 12, name), 1):
            chat = log.start_chat().id
            log.record_step(chat, reply(model=name))
            assert {usage.key: usage.steps for usage in log.usage()}[name] == number
            if (name, number) == ("x", 4):
                log.heal()

    workers = [FORK.Process(target=work, args=[name]) for name in "xyz"]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert [worker.exitcode for worker in workers] == [0, 0, 0]
    assert kept(log) == direct(log)


@contextmanager
def only_reading(db, how):
    if how == "replica":
        yield f"{db}?options=-c%20default_transaction_read_only%3Don"
        return
    role, url = f"reader_{uuid.uuid4().hex}", urlsplit(db)
    sql(db, f"CREATE ROLE {role} LOGIN; GRANT SELECT ON {how} TO {role}")
    try:
        yield url._replace(query=f"options=-c%20role%3D{role}").geturl()
    finally:
        sql(db, f"DROP OWNED BY {role}; DROP ROLE {role}")


@pytest.mark.parametrize(
    "how",
    [
        "replica",
        "ALL TABLES IN SCHEMA public",
        "tutorlog_meta, tutorlog_chats, tutorlog_attempts, tutorlog_attempt_skills, tutorlog_steps",
    ],
)
def test_one_who_may_only_read_gets_the_same_answers(postgres_db, how):
    with (
        TutorLog(postgres_db) as log,
        only_reading(postgres_db, how) as url,
        TutorLog(url) as other,
    ):
        fill(log)
        assert answers(other) == kept(log) == answers(other)
        log.update("f1", learner="heir")
        log.record_step("f1", steps(Random(1))[0])
        assert answers(other) == direct(log)
        log.feed_head()
        assert answers(other) == direct(log)
