"""Pages end at a number of bytes too, and so does what is fetched for them."""

import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.chats import call, conclude, pose, record, reply, result, text, user
from support.databases import sql
from tutorlog import ChatApplication
from tutorlog.adapters.store import feed, heal, history, reads, recorder
from tutorlog.adapters.web.replay import _timeline
from tutorlog.projections.learner_view import visible_messages

PAGE = 100_000
# 30,000 bytes in 10,000 characters.
LONG = "分" * 10_000


@pytest.fixture(autouse=True)
def _small_pages(monkeypatch):
    for module in (feed, history, reads, recorder):
        monkeypatch.setattr(module, "MAX_PAGE_BYTES", PAGE)


def fill(log, count):
    rounds = [
        (user(LONG), reply(pose(statement=LONG)), result("p1", "problem")),
        (reply(conclude(verdict=LONG)), result("c1", "conclude")),
    ]
    log.import_record(record(*[m for _ in range(count) for each in rounds for m in each]))
    for number in range(count):
        log.import_record(record(*rounds[0][1:], id=f"c{number}"))


def pages_of(read, **options):
    pages = [read(**options)]
    while pages[-1].next_cursor:
        pages.append(read(**options, cursor=pages[-1].next_cursor))
    return pages


def peak_of(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_every_list_is_paged_by_bytes_and_loses_nothing(log):
    fill(log, 12)
    messages, events, attempts = log.messages("c"), log.events("c"), log.attempts()
    assert (len(messages), len(events), len(attempts)) == (36, log.state("c").version, 24)
    states = log.states([f"c{number}" for number in reversed(range(12))] + ["c"])
    for read, everything in (
        (lambda **more: log.messages("c", **more), messages.items),
        (lambda **more: log.messages("c", newest_first=True, **more), messages.items[::-1]),
        (lambda **more: log.events("c", **more), events.items),
        (lambda **more: log.events("c", newest_first=True, **more), events.items[::-1]),
        (log.attempts, attempts.items),
        (log.summaries, sorted(states, key=lambda state: state.id, reverse=True)),
    ):
        for limit in (2, 1000):
            pages = pages_of(read, limit=limit)
            assert [item for page in pages for item in page] == everything
            assert max(len(page.model_dump_json().encode()) for page in pages) < 1.7 * PAGE


def test_the_feed_is_paged_by_bytes_and_empty_only_at_its_end(log, db):
    fill(log, 12)
    log.erase("c3")
    seen, after = [], 0
    while page := log.feed(after, limit=1000):
        assert len(page.model_dump_json().encode()) < 1.7 * PAGE
        seen += [(entry.chat_id, entry.version) for entry in page]
        after = page.next
    states = [state for page in pages_of(log.summaries) for state in page]
    assert len(seen) == len(set(seen)) == 1 + sum(state.version for state in states)
    assert after == log.feed_head()
    app = ChatApplication({"TUTORLOG_DB": db})
    # The library takes a short list for the end of the log.
    assert len(app.recorder.select_notifications(1, 1000)) == len(seen)
    app.close()


def test_a_page_fetches_no_more_than_a_page(log, db):
    fill(log, 100)
    app = ChatApplication({"TUTORLOG_DB": db})
    reads = {
        "messages": lambda: log.messages("c", limit=1000),
        "events": lambda: log.events("c", limit=1000),
        "attempts": lambda: log.attempts(limit=1000),
        "summaries": lambda: log.summaries(limit=1000),
        "feed": lambda: log.feed(limit=1000),
        "subscription": lambda: next(app.recorder.subscribe()),
    }
    for name, read in reads.items():
        read()
        assert peak_of(read) < 10 * PAGE, name
    app.close()


def test_heal_holds_few_chats_at_once_even_if_their_sizes_are_unknown(log, db, monkeypatch):
    monkeypatch.setattr(heal, "_BYTES_AT_ONCE", PAGE)
    for number in range(40):
        log.import_record(
            record(reply(pose(statement=LONG)), result("p1", "problem"), id=f"c{number}")
        )
    sql(db, "UPDATE tutorlog_chats SET size = 0")
    assert not log.heal().chats
    assert peak_of(log.heal) < 15 * PAGE


def test_a_replay_keeps_no_texts(sqlite_log):
    sqlite_log.import_record(record(*[user(LONG)] * 200))
    for read in (
        sqlite_log.heal,
        lambda: sqlite_log.report("c"),
        lambda: _timeline(sqlite_log, "c", 3),
    ):
        read()
        assert peak_of(read) < 10 * PAGE


@pytest.mark.parametrize("newest_first", [False, True])
def test_messages_over_many_calls_read_each_event_a_few_times(
    sqlite_log, monkeypatch, newest_first
):
    ids = [f"s{number}" for number in range(1000)]
    calls = reply(*[call("search", call_id) for call_id in ids])
    sqlite_log.import_record(record(user("A"), calls, *[result(i, "search") for i in ids]))
    counts = []

    def counting(function, index):
        def counted(*arguments):
            counts.append(len(arguments[index]))
            return function(*arguments)

        return counted

    monkeypatch.setattr(history, "events_from", counting(history.events_from, 1))
    monkeypatch.setattr(history, "visible_messages", counting(history.visible_messages, 0))
    (message,) = sqlite_log.messages("c", limit=1, newest_first=newest_first)
    assert message.text == "A"
    assert 2000 < sum(counts) < 5 * 2000


_NAMES, _IDS = st.sampled_from(["quiz", "search"]), st.sampled_from("ab")
_MESSAGES = st.one_of(
    st.lists(st.builds(call, _NAMES, _IDS), max_size=6).map(lambda calls: reply(*calls)),
    st.builds(result, _IDS, _NAMES),
    st.builds(result, _IDS, _NAMES, error=st.booleans()),
    st.just(reply(text(""))),
    st.just(user("Hi.")),
)


@settings(max_examples=60)
@given(st.lists(_MESSAGES, min_size=5, max_size=30), st.booleans())
def test_small_pages_pair_results_as_the_whole_log_does(sqlite_log, messages, newest_first):
    chat = sqlite_log.import_record(record(*messages, id=f"c{sqlite_log.feed_head()}")).id
    whole = visible_messages([entry.as_event() for entry in sqlite_log.events(chat)], [])
    pages = pages_of(sqlite_log.messages, chat=chat, limit=1, newest_first=newest_first)
    assert [message for page in pages for message in page] == whole[:: -1 if newest_first else 1]
