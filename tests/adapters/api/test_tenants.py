"""Tenants and metadata in Python, in files and on the command line."""

import json
import secrets

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

from support.chats import cli, json_lines, pose, posed_chat, record, reply, text, user
from support.databases import sql
from tutorlog import Contradiction, InvalidInput, KeyReused, TutorLog, UnknownChat

HISTORY = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
TENANTS = ("north", "south", None)


def test_a_learner_and_a_key_are_within_one_tenant(log):
    start = {"learner": "l-1", "idempotency_key": "start"}
    chats = {tenant: log.start_chat(tenant=tenant, **start).id for tenant in TENANTS}
    for tenant, chat in chats.items():
        log.send(chat, text("Quiz me."), idempotency_key="send")
        log.record_step(chat, reply(pose()))
        assert log.start_chat(tenant=tenant, **start).id == chat
        with pytest.raises(KeyReused):
            log.send(chat, text("Other words."), idempotency_key="send")
    for tenant, chat in chats.items():
        assert [state.id for state in log.summaries(learner="l-1", tenant=tenant)] == [chat]
        attempts = log.attempts(learner="l-1", tenant=tenant)
        assert [(attempt.chat_id, attempt.tenant) for attempt in attempts] == [(chat, tenant)]
    with pytest.raises(UnknownChat):
        log.erase(chats["south"], tenant="north")
    assert log.erase(learner="l-1") == [chats[None]]
    assert log.erase(learner="l-1", tenant="north") == [chats["north"]]
    assert [state.id for state in log.summaries()] == [chats["south"]]
    assert [(e.type, e.data["tenant"]) for e in log.feed(tenant="north")] == [
        ("ChatErased", "north")
    ]
    assert not log.heal(dry_run=True).chats


@pytest.mark.parametrize("limit", [1, 4, 100])
def test_a_tenants_feed_is_its_part_of_the_whole(sqlite_log, limit):
    log = sqlite_log
    for tenant in TENANTS * 2:
        posed_chat(log, tenant=tenant)
        log.feed_head()
    read, after = [], 0
    while page := log.feed(after, limit=limit, tenant="south"):
        assert len(page) <= limit
        read, after = read + page.items, page.next
    assert len({entry.chat_id for entry in read}) == 2
    assert read == [entry for entry in log.feed(limit=1000) if entry.tenant == "south"]


def test_metadata_is_bounded_and_never_names_the_learner(log):
    chat = log.start_chat(learner="l-1", metadata={"class": "7b"}).id
    assert log.update(chat, metadata={"learner": "l-2"}).metadata == {"learner": "l-2"}
    with pytest.raises(InvalidInput, match="16384 bytes"):
        log.update(chat, metadata={"notes": "x" * 16384})
    with pytest.raises(InvalidInput, match="tenant"):
        log.update(chat, tenant="north")
    assert log.erase(learner="l-2") == []
    assert log.report(chat).metadata == {"learner": "l-2"}
    assert log.erase(learner="l-1") == [chat]


def test_an_export_carries_both_and_an_import_keeps_the_tenant(sqlite_log, tmp_path):
    chat = posed_chat(sqlite_log, tenant="north", metadata={"class": "7b"})
    exported = sqlite_log.export(chat)
    with TutorLog(tmp_path / "other.db") as other:
        state = other.import_record(exported)
        assert (state.id, state.tenant, state.metadata) == (chat, "north", {"class": "7b"})
        assert other.export(chat) == exported
    assert sqlite_log.import_record(exported, derive_id=True).outcome == "unchanged"
    for changed, tenant in [("south", None), (None, None), ("north", "south")]:
        with pytest.raises(Contradiction, match="tenant"):
            sqlite_log.import_record({**exported, "tenant": changed}, tenant=tenant)


def test_the_same_file_is_a_chat_of_its_own_in_each_tenant(sqlite_db, tmp_path):
    file = tmp_path / "history.json"
    file.write_text(json.dumps(HISTORY))

    def imported(*options):
        (state,) = json_lines(cli("import", file, "--db", sqlite_db, "--json", *options).stdout)
        return state["id"], state["tenant"], state["outcome"]

    chat, *rest = imported("--learner", "l-1", "--tenant", "north")
    assert rest == ["north", "created"]
    with TutorLog(sqlite_db) as log:
        again = [log.import_record(HISTORY, learner="l-1", tenant=tenant) for tenant in TENANTS]
        assert [state.outcome for state in again] == ["unchanged", "created", "created"]
        assert again[0].id == chat
    erased = cli("erase", "--db", sqlite_db, "--learner", "l-1", "--tenant", "north")
    assert erased.stdout.splitlines() == [chat, "Erased 1 chat."]


@pytest.mark.parametrize("given", ["c1", "x" * 200])
def test_a_derived_id_differs_by_tenant_and_survives_an_export(sqlite_log, given):
    saved = record(user("Hi"), id=given)
    north, south = (
        sqlite_log.import_record(saved, tenant=tenant, derive_id=True) for tenant in TENANTS[:2]
    )
    assert len({given, north.id, south.id}) == 3
    for again in (saved, sqlite_log.export(north.id)):
        state = sqlite_log.import_record(again, tenant="north", derive_id=True)
        assert (state.id, state.outcome) == (north.id, "unchanged")


def test_a_feed_reader_needs_no_write_access_to_chats_or_events(postgres_db):
    role = f"feed_{secrets.token_hex(4)}"
    with TutorLog(postgres_db) as log:
        posed_chat(log, tenant="north")
        sql(
            postgres_db,
            f"CREATE ROLE {role} LOGIN PASSWORD 'test';"
            f"GRANT SELECT ON tutorlog_meta, tutorlog_chats, tutorlog_events TO {role};"
            f"GRANT SELECT, INSERT ON tutorlog_feed TO {role}",
        )
        place = conninfo_to_dict(postgres_db)
        url = f"postgresql://{role}:test@{place['host']}:{place['port']}/{place['dbname']}"
        try:
            with TutorLog(url) as reader:
                read = reader.feed()
                assert read.items
                assert read == log.feed()
                assert not sql(postgres_db, "SELECT 1 FROM tutorlog_chats WHERE published = 0")
                late = log.start_chat().id
                sql(url, f"SELECT tutorlog_mark_published('{{{late}}}', '{{1}}')")
                assert [entry.chat_id for entry in reader.feed(read.next)] == [late]
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                sql(url, "UPDATE tutorlog_chats SET published = 0")
        finally:
            sql(postgres_db, f"DROP OWNED BY {role}; DROP ROLE {role}")
