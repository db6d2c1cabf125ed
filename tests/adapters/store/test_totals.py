"""Progress, skills and usage."""

import asyncio
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from random import Random

import pytest
from fsrs import Card, Rating, Scheduler
from genai_prices import Usage, calc_price
from genai_prices.data_snapshot import get_snapshot
from genai_prices.types import TimeOfDateConstraint

from support.chats import (
    call,
    cli,
    conclude,
    json_lines,
    marker,
    pose,
    record,
    reply,
    result,
    text,
    user,
)
from support.databases import sql
from support.server import serving
from tutorlog import AsyncTutorLog, InvalidInput, TutorLog
from tutorlog.adapters.cli.databases import copy

START = datetime(2026, 3, 1, tzinfo=UTC)
DAY = timedelta(days=1)
RATINGS = {
    "solved": Rating.Good,
    "solvedWithHints": Rating.Hard,
    "movedOn": Rating.Again,
    "surrendered": Rating.Again,
}


def at(moment, *messages):
    return [{**message, "timestamp": int(moment.timestamp() * 1000)} for message in messages]


def attempt(moment, skills, **closing):
    posed = reply(pose(target=skills)), result("p1", "problem")
    return at(moment, *posed, user("So."), reply(conclude(**closing)), result("c1", "conclude"))


def spent(model="gpt-4o", provider="openai", **tokens):
    return reply(text("So."), model=model, provider=provider, usage=tokens)


def test_progress_is_what_fsrs_gives_in_whatever_order_chats_were_imported(log):
    random = Random(1)
    hours = sorted(random.sample(range(24 * 90), 40))
    reviews = [
        (START + timedelta(hours=hour), random.sample("abc", 2), random.choice([*RATINGS]))
        for hour in hours
    ]
    chats = [
        [
            m
            for when, skills, outcome in reviews[n::5]
            for m in attempt(when, skills, outcome=outcome)
        ]
        for n in range(5)
    ]
    scheduler = Scheduler(learning_steps=(), relearning_steps=(), enable_fuzzing=False)
    cards, now = {skill: Card(0) for skill in "abc"}, START + 120 * DAY
    for when, skills, outcome in reviews:
        for skill in skills:
            cards[skill] = scheduler.review_card(cards[skill], RATINGS[outcome], when)[0]
    expected = sorted(
        (card.due, skill, scheduler.get_card_retrievability(card, now))
        for skill, card in cards.items()
    )
    for learner in "xyz":
        for number, messages in enumerate(random.sample(chats, 5)):
            log.import_record(record(*messages, id=f"{learner}{number}"), learner=learner)
        found = log.progress(learner, at=now)
        assert [(each.due_at, each.skill, each.recall) for each in found] == expected
        assert sum(each.attempts for each in found) == 80


def test_only_a_clean_conclusion_of_a_clean_pose_counts(log):
    posed = reply(pose(target=["s"])), result("p1", "problem")
    histories = {
        "refused": [posed[0], result("p1", "problem", error=True), *attempt(START, [])[2:]],
        "errored": [*posed, reply(conclude()), result("c1", "conclude", error=True)],
        "dismissed": [*posed, marker("problem-dismissed", problemCallId="p1")],
        "superseded": [*posed, *posed],
    }
    for name, messages in histories.items():
        log.import_record(record(*messages, id=name), learner="l")
    assert log.progress("l").items == log.skills().items == []


def test_after_a_retest_a_skill_is_due_within_a_day(log):
    both = attempt(START, ["shaky"], retest=True) + attempt(START, ["firm"])
    log.import_record(record(*both), learner="l")
    shaky, firm = log.progress("l")
    assert (shaky.skill, shaky.due_at) == ("shaky", START + DAY)
    assert firm.due_at > START + DAY


def test_a_hosts_solved_outcomes_are_good(log):
    quiz = {"name": "quiz", "opens": "show", "closes": "grade", "statement": "q", "skills": "on"}
    roles = {"problems": [{**quiz, "outcome": "mark", "solved": ["solvedWithHints"]}]}
    posed = reply(call("show", "1", q="?", on=["hosts"])), result("1", "show")
    closed = reply(call("grade", "2", mark="solvedWithHints")), result("2", "grade")
    log.import_record(record(*at(START, *posed, *closed), id="h"), learner="l", tool_roles=roles)
    log.import_record(record(*attempt(START, ["ours"])), learner="l")
    hosts, ours = log.progress("l")
    assert (hosts.skill, hosts.due_at, hosts.solved) == ("hosts", ours.due_at, 1)


@pytest.mark.parametrize("timestamp", [None, 253_402_300_799_000])
def test_any_time_in_a_record_gives_progress(log, timestamp):
    messages = [{**message, "timestamp": timestamp} for message in attempt(START, ["s"])]
    log.import_record(record(*messages), learner="l")
    assert log.progress("l")[0].attempts == 1
    assert sum(each.steps for each in log.usage("day")) == 2


def practise(log, learner, tenant=None, **closing):
    chat = log.start_chat(learner=learner, tenant=tenant).id
    log.record_step(chat, reply(pose(target=["s"]), model="gpt-4o", usage={"input": 1000}))
    log.record_step(chat, reply(conclude(**closing)))
    return chat


def test_a_learners_id_means_somebody_only_within_a_tenant(log):
    practise(log, "l", "north")
    practise(log, "l", "north", outcome="movedOn", missClass="cue")
    practise(log, "l", "south", outcome="surrendered", missClass="careless")
    practise(log, None)
    (north,), (everyone,) = log.skills(tenant="north"), log.skills()
    assert (north.learners, north.attempts, north.solved) == (1, 2, 1)
    assert north.miss_classes == {"cue": 1}
    assert (everyone.learners, everyone.attempts, everyone.solved) == (2, 4, 2)
    assert [each.attempts for each in log.progress("l", tenant="north")] == [2]
    assert log.progress("l").items == log.usage("chat", learner="l").items == []
    by_learner = [(each.tenant, each.key, each.steps) for each in log.usage("learner")]
    assert by_learner == [(None, None, 2), ("north", "l", 4), ("south", "l", 2)]
    assert len(log.usage("chat", tenant="north")) == len(log.attempts(tenant="north")) == 2


def test_totals_follow_a_handover_a_copy_and_an_erasure(log, db, tmp_path):
    chat = practise(log, "first")
    log.update(chat, learner="heir")
    assert log.progress("first").items == log.usage(learner="first").items == []
    totals = log.progress("heir", at=START), log.skills(), log.usage("learner")
    assert totals[2][0].steps == 2
    copy(db, str(tmp_path / "copy.db"))
    with TutorLog(tmp_path / "copy.db") as other:
        assert (other.progress("heir", at=START), other.skills(), other.usage("learner")) == totals
    log.erase(learner="heir")
    assert log.progress("heir").items == log.skills().items == log.usage().items == []
    assert sql(db, "SELECT search FROM tutorlog_chats") == [("",)]


def test_every_step_counts_once_but_not_the_synthesized_pair(log, tmp_path):
    chat = log.start_chat().id
    log.send(chat, text("Go."))
    log.record_step(chat, {**spent(input=1), "stopReason": "error"})
    for _ in range(2):
        log.record_step(chat, spent(input=10), idempotency_key="twice")
    log.retract_step(chat)
    log.record_step(chat, {**spent(input=100), "content": [pose()]})
    log.dismiss(chat, "p1")
    log.send(chat, text("Another."))
    (found,) = log.usage("chat")
    assert (found.steps, found.input_tokens) == (3, 111)
    assert log.heal(dry_run=True).chats == []
    with TutorLog(tmp_path / "other.db") as other:
        other.import_record(log.export(chat))
        assert other.usage("chat").items == [found]


def test_cost_is_the_sum_of_each_steps_price(log):
    random, messages, expected = Random(2), [], {}
    # With tiers, with hours of discount, with a fee for each request, and with none of those.
    models = {
        "gemini-2.5-pro": "google",
        "claude-sonnet-4-5": "anthropic",
        "deepseek-chat": "deepseek",
        "sonar": "perplexity",
        "gpt-4o": None,
    }
    for _ in range(200):
        model, when = random.choice([*models]), START + timedelta(minutes=random.randrange(2880))
        given, read, written, output = (random.randrange(120_000) for _ in range(4))
        tokens = {"input": given, "cacheRead": read, "cacheWrite": written, "output": output}
        messages += at(when, spent(model, models[model], **tokens))
        usage = Usage(
            input_tokens=given + read + written,
            cache_read_tokens=read,
            cache_write_tokens=written,
            output_tokens=output,
        )
        price = calc_price(usage, model, provider_id=models[model], genai_request_timestamp=when)
        expected[model] = expected.get(model, 0) + float(price.total_price)
    log.import_record(record(*messages))
    assert {each.key: each.cost for each in log.usage("model")} == pytest.approx(expected)


def test_listed_prices_change_only_on_the_half_hour():
    listed = [m.prices for p in get_snapshot().providers for m in p.models]
    limits = [each.constraint for prices in listed if isinstance(prices, list) for each in prices]
    hours = [limit for limit in limits if isinstance(limit, TimeOfDateConstraint)]
    assert {time.minute % 30 for h in hours for time in (h.start_time, h.end_time)} == {0}


def test_usage_by_day_within_a_span_says_what_has_no_price(log):
    odd = spent("nul\0", None, input="many", output=10**30, cacheRead=-1, cacheWrite=2.0)
    first = at(START, spent(input=1000), spent(provider="my-own-server", input=5), spent())
    log.import_record(record(*first, *at(START + DAY, odd)))
    days = [(u.key, u.steps, u.unpriced_steps, u.cost is None) for u in log.usage("day")]
    assert days == [("2026-03-01", 3, 2, False), ("2026-03-02", 1, 1, True)]
    assert [each.key for each in log.usage(since=START, until=START + DAY)] == ["gpt-4o"]
    (last,) = log.usage(since=START + timedelta(microseconds=1))
    assert (last.key, last.input_tokens, last.output_tokens) == ("nul\0", 0, 0)
    assert (last.cache_read_tokens, last.cache_write_tokens) == (0, 2)


@pytest.mark.parametrize("bad", [{"by": "week"}, {"since": "today"}, {"learner": 1}])
def test_a_bad_argument_is_named(sqlite_log, bad):
    with pytest.raises(InvalidInput, match=f"invalid {next(iter(bad))}"):
        sqlite_log.usage(**bad)


def test_usage_comes_in_pages_that_add_up_to_the_whole(log):
    owners = [(tenant, learner) for tenant in (None, "a", "B") for learner in (None, "é", "Z")]
    for day, (tenant, learner) in enumerate(owners * 2):
        messages = attempt(START + day * DAY, ["s"])
        log.import_record(record(*messages, id=f"c{day}"), learner=learner, tenant=tenant)
    log.start_chat(learner="idle")
    for by in ("chat", "learner", "day", "model"):
        for only in ({}, {"tenant": "a", "since": START + 4 * DAY}):
            pages = [log.usage(by, limit=2, **only)]
            while cursor := pages[-1].next_cursor:
                pages.append(log.usage(by, limit=2, cursor=cursor, **only))
            assert [each for page in pages for each in page] == log.usage(by, **only).items != []
            assert all(len(page) == 2 for page in pages[:-1])


def test_every_interface_gives_the_same_totals(sqlite_db, sqlite_log):
    learner = "class/7 é\x1b"
    sqlite_log.import_record(record(*attempt(START, ["s"], missClass="cue")), learner=learner)

    async def in_python():
        log = AsyncTutorLog(sqlite_log)
        progress = await log.progress(learner, at=START + 9 * DAY)
        return progress, await log.skills(), await log.usage("learner")

    expected = [each.model_dump(mode="json")["items"] for each in asyncio.run(in_python())]
    commands = ["progress", learner, "--at", "2026-03-10"], ["skills"], ["usage", "--by", "learner"]
    printed = [json_lines(cli(*words, "--json", "--db", sqlite_db).stdout) for words in commands]
    assert printed == expected
    table = cli(*commands[2], "--db", sqlite_db).stdout.splitlines()
    assert table[1].split() == ["class/7", r"é\x1b", "2", "0", "0", "0", "0", "unknown"]
    own = "/v1/learners/class%2F7%20%C3%A9%1B/progress?at=2026-03-10"
    with serving(sqlite_db) as api:
        routes = own, "/v1/skills", "/v1/usage?by=learner"
        assert [api.get(route).json()["items"] for route in routes] == expected
        assert api.get(own, headers=api.learner(learner)).json()["items"] == expected[0]
        assert api.get(own, headers=api.learner("other")).status_code == 403


def test_the_schedule_and_the_prices_load_when_first_used(sqlite_db):
    program = (
        "import sys, tutorlog.adapters.cli.main; tutorlog.TutorLog(sys.argv[1]).start_chat(); "
        "print({'fsrs', 'genai_prices'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program, sqlite_db]).strip() == b"set()"


def test_a_summarys_usage_outlasts_a_heal(log):
    chat = log.import_record(record(user("One."), {**user("Two."), "id": "kept"})).id
    log.compact(chat, "Counting.", "kept", spent={"model": "gpt-4o", "usage": {"input": 7}})
    assert log.heal().chats == []
    assert [usage.input_tokens for usage in log.usage("chat")] == [7]
