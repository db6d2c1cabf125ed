"""Search, standing findings, attention and counts."""

import time
from collections import Counter
from contextlib import suppress
from functools import partial
from random import Random

import pytest

from support.chats import CASES, call, case, conclude, pose, record, reply, text, user
from support.databases import sql
from tutorlog import InvalidInput, Refused
from tutorlog.adapters.store import reads
from tutorlog.adapters.store.chat_filter import ChatFilter
from tutorlog.projections.findings import FINDING_KINDS


def ids(log, **filters):
    page = log.summaries(limit=2, **filters)
    found = list(page)
    while page.next_cursor:
        page = log.summaries(limit=2, cursor=page.next_cursor, **filters)
        found += page
    return [state.id for state in found]


@pytest.mark.parametrize("by_index", [1, 1000])
def test_q_matches_a_part_in_any_case_and_has_no_wildcards(log, monkeypatch, by_index):
    monkeypatch.setattr(reads, "_SEARCHED_BY_INDEX", by_index)
    log.start_chat(id="a", title="GRÖSSE und Дроби", learner="Zoe")
    log.start_chat(id="b", title="100% of Zoe\0", tenant="t")
    for number in range(5):
        log.start_chat(id=f"Zoe-{number}")
    assert ids(log, q="gro\u0308ße") == ids(log, q="дРОБ") == ["a"]
    assert ids(log, q="%") == ids(log, q="e\0") == ids(log, q="zoe", tenant="t") == ["b"]
    assert ids(log, q="zoe", titles_only=True) == ["b"]
    assert ids(log, q="zoe") == ids(log, q=" ") == ids(log)
    assert ids(log, q="_") == ids(log, q="дроби\na") == []
    log.update("a", title="Renamed")
    assert (ids(log, q="дроб"), ids(log, q="renamed")) == ([], ["a"])


def test_an_answered_input_is_no_longer_a_finding(log):
    imported = log.import_record(record(user("Hello?")))
    assert (imported.finding_counts, imported.needs_attention) == ({"unanswered_input": 1}, False)
    assert ids(log, finding="unanswered_input") == ids(log, has_findings=True) == ["c"]
    assert log.record_step("c", reply(text("Hello."))).state.finding_counts == {}
    assert ids(log, finding="unanswered_input") == ids(log, has_findings=True) == []
    with pytest.raises(InvalidInput, match="invalid finding"):
        log.summaries(finding="'")


def test_standing_findings_are_those_that_a_replay_still_finds(sqlite_log):
    log, random, settled = sqlite_log, Random(3), set()

    def open_call(chat):
        return next((each.call_id for each in log.state(chat).open_calls), "none")

    commands = [
        lambda chat: log.send(chat, text("So.")),
        lambda chat: log.update(chat, title=f"{random.random()}"),
        lambda chat: log.record_step(chat, reply(text("Well."))),
        lambda chat: log.record_step(chat, reply(random.choice([pose("n1"), conclude("n2")]))),
        lambda chat: log.record_result(chat, open_call(chat), "Done."),
        lambda chat: log.await_approval(chat, open_call(chat)),
        lambda chat: log.dismiss(chat, getattr(log.active_problem(chat), "call_id", "none")),
        log.retract_step,
    ]
    histories = [case(path.stem) for path in sorted(CASES.glob("*.json"))]
    histories += [record(user("Go."), reply(call("read", "1"), call("read", "2")))] * 8
    for number, history in enumerate(histories * 2):
        chat = f"c{number}"
        standing = log.import_record({**history, "id": chat}).findings
        for command in random.choices(commands, k=5):
            with suppress(Refused):
                command(chat)
            found = {(each.kind, each.position) for each in log.report(chat).findings}
            # More input leaves the learner no less unanswered.
            ends_on_input = any(kind == "unanswered_input" for kind, _ in found)
            left = [
                each
                for each in standing
                if (each.kind, each.position) in found
                or (each.kind == "unanswered_input" and ends_on_input)
            ]
            settled |= {each.kind for each in standing if each not in left}
            standing, state = left, log.state(chat)
            assert state.finding_counts == Counter(each.kind for each in left), history["id"]
            assert log.state(chat, at=state.version) == state
    assert settled == {"phantom_problem", "false_conclusion", "dangling_call", "unanswered_input"}
    assert log.heal(dry_run=True).chats == []


def test_a_crashed_turn_needs_attention_once_its_lease_has_run_out(log):
    chat = log.start_chat().id
    lease = log.take_lease(chat, text("Go."))
    step = log.record_step(chat, reply(call("read", "r")), turn_id=lease.turn_id)
    assert step.state.needs_attention is log.state(chat).needs_attention is False
    assert (ids(log, needs_attention=True), ids(log, needs_attention=False)) == ([], [chat])
    expires_at = log.renew_lease(chat, lease.turn_id, seconds=1).expires_at
    time.sleep(max(0, expires_at.timestamp() - time.time()) + 0.01)
    assert log.state(chat).attention == "open_call"
    assert (ids(log, needs_attention=True), ids(log, needs_attention=False)) == ([chat], [])
    assert not log.await_approval(chat, "r").needs_attention
    assert ids(log, needs_attention=True) == []


def test_a_failed_reply_or_a_damaged_import_needs_attention_until_the_chat_goes_on(log):
    log.start_chat(id="failed")
    log.record_step("failed", reply(stopReason="error"))
    log.import_record({**case("stuck-slot"), "id": "imported"})
    for chat, cause in (("failed", "failed_reply"), ("imported", "import")):
        assert log.update(chat, title="Looked at").attention == cause
        assert ids(log, needs_attention=True, q=chat) == [chat]
        assert not log.send(chat, text("Hello?")).needs_attention
    assert ids(log, needs_attention=True) == []


@pytest.mark.parametrize("page_bytes", [1500, 10**6])
def test_waiting_merges_problems_and_questions_in_order(log, page_bytes):
    log.reads._page = partial(log.reads._page, most_bytes=page_bytes)
    for number, calls in enumerate("qp-qqqbpp-q"):
        chat = log.start_chat(id=f"c{number}", kind="teach").id
        if calls in "pb":
            log.record_step(chat, reply(pose()))
        if calls in "qb":
            log.record_step(chat, reply(call("quiz", "1")))

    def listed(**filters):
        pages = [log.summaries(limit=4, **filters)]
        while pages[-1].next_cursor:
            pages.append(log.summaries(limit=4, cursor=pages[-1].next_cursor, **filters))
        return [state for page in pages for state in page]

    either = [state for state in listed() if state.pending_problem or state.pending_question]
    assert len(either) == 9
    assert listed(waiting=True) == either


def test_the_operator_gets_counts_and_those_that_need_attention_first(log):
    for number in range(7):
        chat = log.start_chat(id=f"c{number}", kind="teach", tenant="t" if number < 2 else None).id
        log.record_step(chat, reply(call("read" if number % 2 else "quiz", "1")))
    assert ids(log, attention_first=True) == [f"c{n}" for n in (5, 3, 1, 6, 4, 2, 0)]
    assert ids(log, attention_first=True, tenant="t") == ["c1", "c0"]
    assert ids(log, pending_question=True) == ["c6", "c4", "c2", "c0"]
    log.heal()
    counts = log.counts()
    assert (counts.needs_attention, counts.pending_question, counts.has_findings) == (3, 4, 3)
    assert counts.findings == dict.fromkeys(FINDING_KINDS, 0) | {"dangling_call": 3}
    assert (log.counts(up_to=2).needs_attention, log.counts(tenant="t").needs_attention) == (2, 1)


@pytest.mark.parametrize("kind", FINDING_KINDS)
def test_each_kind_of_finding_has_an_index(db, log, kind):
    where = " AND ".join(ChatFilter(finding=kind).conditions(0)[0])
    explain = "EXPLAIN" if db.startswith("postgres") else "EXPLAIN QUERY PLAN"
    query = f"SELECT 1 FROM tutorlog_chats WHERE {where} ORDER BY activity DESC, chat_id DESC"
    assert f"tutorlog_chats_with_{kind}" in str(sql(db, f"{explain} {query} LIMIT 1"))
