"""The contract of both stores: atomic, append-only, and safe under threads and processes."""

import multiprocessing
import sqlite3
import stat
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path

import psycopg
import pytest
from pydantic import BaseModel

from support.chats import conclude, pose, posed_chat, record, reply, text, thinking, user
from support.databases import sql
from support.needs import need
from support.postgres import binary, pgbouncer
from tutorlog import ErasedChat, KeyReused, NewerFormat, StoreError, TutorLog, Unavailable
from tutorlog.adapters.store import idempotency, repository
from tutorlog.adapters.store.postgres import database as postgres
from tutorlog.domain.chat import RULES_VERSION

DRIVER_ERRORS = (sqlite3.Error, psycopg.Error)
FORK = multiprocessing.get_context("fork")


@pytest.mark.parametrize(
    "statement",
    ["UPDATE tutorlog_events SET data = '{}'", "DELETE FROM tutorlog_events WHERE version = 2"],
)
def test_the_database_itself_refuses_to_change_an_event(db, log, statement):
    chat = posed_chat(log)
    before = log.events(chat)
    with pytest.raises(DRIVER_ERRORS, match="tutorlog events"):
        sql(db, statement)
    overwrite = "REPLACE INTO tutorlog_events SELECT chat_id, 1, type, '{}' FROM tutorlog_events"
    with pytest.raises(DRIVER_ERRORS, match="tutorlog events"):
        sql(db, "TRUNCATE tutorlog_events" if db.startswith("postgres") else overwrite)
    assert log.events(chat) == before


def test_a_newer_format_is_refused(db, log):
    sql(db, "UPDATE tutorlog_meta SET format = 99")
    with pytest.raises(NewerFormat, match="format 99"):
        TutorLog(db)


def test_a_row_under_newer_rules_is_refused_and_left_alone(db, log):
    chat = posed_chat(log)
    sql(db, "UPDATE tutorlog_chats SET rules = 99, revision = revision + 1")
    for use in (log.state, lambda chat: log.send(chat, text("Hi."))):
        with pytest.raises(NewerFormat, match="rules 99"):
            use(chat)
    assert "rules 99" in log.heal().chats[0].error
    assert sql(db, "SELECT rules FROM tutorlog_chats") == [(99,)]
    assert [state.id for state in log.summaries()] == log.erase(chat)


@pytest.mark.parametrize("use", [TutorLog.state, lambda log, chat: log.maintain()])
def test_a_row_under_older_rules_is_refolded(db, log, use):
    chat = posed_chat(log)
    sql(db, "UPDATE tutorlog_chats SET rules = 0, pending_problem = FALSE, state = '{}'")
    use(log, chat)
    assert sql(db, "SELECT rules FROM tutorlog_chats WHERE pending_problem") == [(RULES_VERSION,)]


def test_a_failing_read_model_row_takes_its_events_with_it(db, log, monkeypatch):
    chat = log.start_chat().id
    attempt_values = repository.attempt_values
    monkeypatch.setattr(
        repository,
        "attempt_values",
        lambda a: (*attempt_values(a)[:2], None, *attempt_values(a)[3:]),
    )
    with pytest.raises(StoreError, match=r"(?i)null"):
        log.record_step(chat, reply(pose()))
    assert sql(db, "SELECT count(*) FROM tutorlog_events") == [(1,)]
    assert log.state(chat).version == 1


def test_a_writer_that_loses_a_race_decides_again(db, log, monkeypatch):
    chat = log.start_chat().id
    change_of = log._app.chats.change_of

    def let_another_in_first(loaded):
        monkeypatch.undo()
        log.record_step(chat, reply(pose("winner")))
        return change_of(loaded)

    monkeypatch.setattr(log._app.chats, "change_of", let_another_in_first)
    assert log.record_step(chat, reply(pose("loser"))).results[0].is_error
    assert log.active_problem(chat).call_id == "winner"


def test_a_command_reads_as_little_from_a_long_chat_as_from_a_short_one(db, log, monkeypatch):
    database, read = log._app.database, {}
    query = database.query
    for length in (20, 5000):
        with TutorLog(db) as other:
            chat = other.import_record(record(*[user("Hm.")] * length, id=f"c{length}")).id
        rows = read[length] = []

        def counting(*arguments, rows=rows):
            rows.append(len(found := query(*arguments)))
            return found

        with monkeypatch.context() as patch:
            patch.setattr(database, "query", counting)
            patch.setattr(log.reads, "_query", counting)
            log.record_step(chat, reply(pose()))
            log.send(chat, thinking("7"))
            log.active_problem(chat)
    # The second command goes by the row that the first one wrote.
    assert read[20] == read[5000] == [1, 1]


def test_of_simultaneous_poses_exactly_one_is_acked(log):
    chat = log.start_chat().id
    with ThreadPoolExecutor(16) as pool:
        steps = list(pool.map(lambda n: log.record_step(chat, reply(pose(f"p{n}"))), range(16)))
    assert sum(not step.results[0].is_error for step in steps) == 1
    assert log.state(chat).calls.model_dump() == {"acked": 1, "errored": 15, "dangling": 0}


class Token(BaseModel):
    number: int


def outcome(action):
    try:
        action()
    except KeyReused:
        return "refused"
    return "done"


@pytest.mark.parametrize("isolation", ["read committed", "repeatable read"])
def test_one_key_sent_to_several_chats_at_once_commits_once(db, isolation, monkeypatch):
    if db.startswith("postgres"):
        monkeypatch.setenv(
            "PGOPTIONS", "-c default_transaction_isolation=" + isolation.replace(" ", "\\ ")
        )
    remember, together, waited = idempotency.KeyedRequest.remember, threading.Barrier(4), set()

    def once_all_have_looked(request, chat, *rest):
        if (request.key, chat) not in waited:
            waited.add((request.key, chat))
            together.wait(10)
        return remember(request, chat, *rest)

    with TutorLog(db) as log, ThreadPoolExecutor(4) as pool:
        if log._app.database.is_sharded:
            pytest.skip("on Citus a key belongs to its chat")
        chats = [log.start_chat().id for _ in range(3)]
        monkeypatch.setattr(idempotency.KeyedRequest, "remember", once_all_have_looked)
        for key in map(str, range(10)):
            uses = [partial(log.send, chat, text("Hi."), idempotency_key=key) for chat in chats]
            uses.append(partial(log.first_answer, key, Token(number=1), Token(number=2)))
            assert sorted(pool.map(outcome, uses)) == ["done", "refused", "refused", "refused"]
    assert sql(db, "SELECT count(*) FROM tutorlog_answers") == [(10,)]


def test_an_expired_key_is_free_for_another_chat(db, log):
    first, second = log.start_chat().id, log.start_chat().id
    log.send(first, text("Hi."), idempotency_key="k")
    sql(db, "UPDATE tutorlog_answers SET expires_at = 1")
    assert log.send(second, text("Hi."), idempotency_key="k").message_count == 1


@pytest.mark.parametrize("source", ["nothing", "variables", "PGSERVICE", "service"])
def test_our_defaults_yield_to_libpqs_settings(postgres_db, source, tmp_path, monkeypatch):
    services = tmp_path / "services"
    services.write_text("[ours]\napplication_name=host\nconnect_timeout=9\n")
    variables = {
        "variables": {"PGAPPNAME": "host", "PGCONNECT_TIMEOUT": "9"},
        "PGSERVICE": {"PGSERVICE": "ours"},
    }
    for name, value in {"PGSERVICEFILE": str(services), **variables.get(source, {})}.items():
        monkeypatch.setenv(name, value)
    with TutorLog(postgres_db + "?service=ours" * (source == "service")) as log:
        database = log._app.database
        ((name,),) = database.query("SHOW application_name")
        with database._connection() as connection:
            used = connection.info.get_parameters()
    expected = ("tutorlog", "5") if source == "nothing" else ("host", "9")
    assert (name, used["connect_timeout"], used["keepalives_idle"]) == (*expected, "10")


def test_a_running_process_notices_that_the_log_was_distributed(postgres_db, monkeypatch):
    monkeypatch.setattr(postgres, "shard_count", lambda execute: 0)
    with TutorLog(postgres_db) as log:
        assert not log._app.database.is_sharded
        monkeypatch.setattr(postgres, "shard_count", lambda execute: 32)
        clock = time.monotonic
        monkeypatch.setattr(time, "monotonic", lambda: clock() + 6)
        assert log._app.database.is_sharded


def open_and_write(db, number):
    with TutorLog(db) as log:
        log.import_record(record(id="shared"))
        for count in range(10):
            log.send("shared", text(f"{number}.{count}"))


def assert_processes_can_start_together(db):
    with ProcessPoolExecutor(6, FORK) as pool:
        list(pool.map(open_and_write, [db] * 6, range(6)))
    with TutorLog(db) as log:
        assert len({message.text for message in log.messages("shared")}) == 60
        assert len(log.feed(limit=1000)) == log.state("shared").version
        assert not log.heal(dry_run=True).chats


def test_processes_can_start_together_on_an_empty_database(db):
    assert_processes_can_start_together(db)


def test_it_works_behind_pgbouncer_in_transaction_mode(postgres_db):
    need(binary("pgbouncer"), "PgBouncer")
    with pgbouncer(postgres_db) as url:
        assert_processes_can_start_together(url)
        with TutorLog(url) as log, ThreadPoolExecutor(8) as pool:
            chats = list(pool.map(lambda _: posed_chat(log, learner="l"), range(40)))
            assert sorted(log.erase(learner="l")) == sorted(chats)


def test_a_log_can_be_used_on_both_sides_of_a_fork(log):
    def write(chat):
        for count in range(30):
            assert log.send(chat, text(str(count))).id == chat

    ours, theirs = log.start_chat().id, log.start_chat().id
    child = FORK.Process(target=write, args=[theirs])
    child.start()
    write(ours)
    child.join()
    assert child.exitcode == 0
    assert log.state(ours).message_count == log.state(theirs).message_count == 30


ODD = "a\0b\uffff0 '\"%s ? \\ \n😀"


def test_any_text_comes_back_as_it_went_in(log):
    chat = log.start_chat(id=ODD, title=ODD, learner=ODD, kind=ODD).id
    log.send(chat, text("half \ud83d a pair"))
    log.record_step(chat, reply(pose(ODD, statement=ODD, modelSolution=ODD, target=[ODD])))
    log.dismiss(chat, ODD)
    (state,) = log.summaries(learner=ODD, kind=ODD)
    assert (state.id, state.title, state.pending_dismissal) == (ODD, ODD, ODD)
    (attempt,) = log.attempts(learner=ODD, skill=ODD)
    assert (attempt.chat_id, attempt.statement, attempt.targets) == (ODD, ODD, [ODD])
    assert log.messages(chat)[0].text == "half \ufffd a pair"
    assert log.feed()[0].chat_id == ODD
    assert not log.heal(dry_run=True).chats
    assert log.erase(learner=ODD) == [ODD]


def paged(read, **options):
    page = read(limit=2, **options)
    items = list(page)
    while page.next_cursor:
        page = read(limit=2, cursor=page.next_cursor, **options)
        assert page.items
        items += page
    return items


def test_summaries_are_newest_first_filtered_and_paged(log):
    chats = [
        log.start_chat(learner=f"l{n % 2}", kind="teach" if n else "practice").id for n in range(6)
    ]
    log.record_step(chats[0], reply(pose()))
    log.send(chats[3], text("Hi."))
    order = [chats[n] for n in (3, 0, 5, 4, 2, 1)]

    def ids(**filters):
        return [state.id for state in paged(log.summaries, **filters)]

    assert ids() == order
    assert ids(learner="l0", kind="teach") == [chats[4], chats[2]]
    assert ids(pending_problem=True) == ids(kind="practice") == [chats[0]]
    assert ids(needs_continuation=False) == order[1:]
    assert ids(has_findings=True) == []
    log.heal()
    assert ids(has_findings=True) == [chats[3]]


def test_messages_attempts_and_events_read_the_same_in_pages(log):
    chat = posed_chat(log, learner="first")
    for number in range(5):
        for _ in range(number):
            log.send(chat, thinking("Hm."))
        log.record_step(chat, reply(text("So."), conclude(), pose(target=[f"s{number % 2}"])))
    log.update(chat, learner="second")
    assert paged(log.messages, chat=chat) == log.messages(chat).items
    assert paged(log.messages, chat=chat, newest_first=True) == log.messages(chat).items[::-1]
    assert paged(log.events, chat=chat) == log.events(chat).items
    assert paged(log.attempts, learner="second") == log.attempts(chat).items
    assert [attempt.submissions for attempt in paged(log.attempts, skill="s0")] == [1, 3, 0]
    assert not log.attempts(learner="first")


def test_sqlite_syncs_every_commit(sqlite_log):
    assert sqlite_log._app.database.query("PRAGMA synchronous") == [(2,)]


def test_sqlite_files_are_for_their_owner_alone(sqlite_db, sqlite_log):
    posed_chat(sqlite_log)
    files = list(Path(sqlite_db).parent.iterdir())
    assert len(files) == 3
    assert {stat.S_IMODE(file.stat().st_mode) for file in files} == {0o600}


def test_a_locked_sqlite_file_gives_a_clear_error_and_recovers(sqlite_db):
    with TutorLog(sqlite_db, timeout=0.05) as log:
        chat = log.start_chat().id
        holder = sqlite3.connect(sqlite_db, isolation_level=None)
        holder.execute("BEGIN IMMEDIATE")
        with pytest.raises(Unavailable, match=r"chats\.db: database is locked"):
            log.send(chat, text("Hi."))
        holder.close()
        assert log.send(chat, text("Hi.")).message_count == 1


def test_a_row_that_another_process_changed_is_never_decided_from(log, db):
    chat = log.start_chat().id
    with TutorLog(db) as other:
        other.record_step(chat, reply(pose("p1")))
        # Each of these would be refused, ignored or allowed by what `log` wrote last.
        assert not log.dismiss(chat, "p1").pending_problem
        lease = other.take_lease(chat, text("Next."))
        assert not log.release_lease(chat, lease.turn_id).turn_running
        assert not other.state(chat).turn_running
        log.send(chat, text("Well?"))
        other.record_step(chat, reply(pose("p2")))
        assert log.record_step(chat, reply(pose("p3"))).results[0].is_error
        other.erase(chat)
        with pytest.raises(ErasedChat):
            log.send(chat, text("Hello?"))
