"""`distribute`. Most of these need TUTORLOG_TEST_DB to name a Citus coordinator."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import urlsplit

import psycopg
import pytest

from support.chats import cli, conclude, pose, reply, text
from support.databases import sql
from support.needs import ROOT
from support.postgres import bare_database, binary, citus_workers, free_port
from support.whole_log import contents, fill
from tutorlog import TutorLog
from tutorlog.adapters.store.connect import connect
from tutorlog.adapters.store.postgres import citus
from tutorlog.adapters.store.postgres.connection import Connection
from tutorlog.adapters.store.schema import CHAT_TABLES, tables_in

CHANGES = [
    "UPDATE tutorlog_events SET data = '{}'",
    "DELETE FROM tutorlog_events",
    "DELETE FROM tutorlog_events WHERE chat_id = 'live' AND version = 2",
    "TRUNCATE tutorlog_events",
]


@pytest.fixture
def workers(postgres_admin_url):
    return citus_workers(postgres_admin_url) or pytest.skip("TUTORLOG_TEST_DB is not Citus")


@pytest.fixture
def bare(postgres_admin_url):
    with bare_database(postgres_admin_url) as url:
        yield url


def distribute(db, workers, *more):
    options = [f"--worker={host}:{port}" for host, port in workers]
    return cli("distribute", "--db", db, "--shards", 4, *options, *more)


def assert_guarded(db):
    for change in CHANGES:
        with pytest.raises(psycopg.Error, match="tutorlog events can"):
            sql(db, change)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--db", "chats.db"], "URL of a Citus coordinator"),
        (["--db", "postgresql://127.0.0.1:1/x", "--worker", "w1"], "expected HOST:PORT"),
    ],
)
def test_bad_arguments_are_refused(arguments, cause, tmp_path):
    done = cli("distribute", *arguments, cwd=tmp_path)
    assert (done.returncode, cause in done.stderr) == (1, True)
    assert list(tmp_path.iterdir()) == []


def test_without_a_cluster_the_log_stays_as_it_was(bare):
    with TutorLog(bare) as log:
        fill(log)
        before = contents(log)
        done = distribute(bare, [])
        assert done.returncode == 1
        assert re.fullmatch("error: .*citus.*\n", done.stderr, re.IGNORECASE)
        assert contents(log) == before


def test_an_absent_worker_is_named(workers, bare):
    port = free_port()
    done = distribute(bare, [("127.0.0.1", port)])
    assert (done.returncode, f"worker 127.0.0.1:{port}" in done.stderr) == (1, True)


def test_an_existing_log_is_distributed_whole_and_once(workers, bare):
    with TutorLog(bare) as log:
        fill(log)
        before = contents(log)
        first, again = distribute(bare, workers), distribute(bare, workers, "--shards", 8)
        assert "4 shards" in first.stdout
        assert again.stdout == first.stdout
        assert contents(log) == before
    tables = sql(bare, "SELECT table_name::text, colocation_id FROM citus_tables")
    assert {name for name, _ in tables} == set(CHAT_TABLES)
    assert len({group for _, group in tables}) == 1
    left_on_coordinator = [sql(bare, f"SELECT pg_relation_size('{t}')") for t in CHAT_TABLES]
    assert left_on_coordinator == [[(0,)]] * len(CHAT_TABLES)
    assert_guarded(bare)


def test_commands_go_on_while_the_log_is_distributed(workers, bare):
    with TutorLog(bare) as log, ThreadPoolExecutor() as pool:
        chat, sent = log.start_chat().id, 0
        running = pool.submit(distribute, bare, workers)
        while not running.done():
            log.send(chat, text("Again."))
            sent += 1
        assert running.result().returncode == 0
        assert len(log.export(chat)["messages"]) == sent > 0
        assert log.heal(dry_run=True).chats == []


def test_a_distributed_log_of_format_1_migrates_and_stays_distributed(workers, bare, monkeypatch):
    restore = [binary("psql"), "-Xv", "ON_ERROR_STOP=1", "-f", ROOT / "tests/fixtures/format-1.sql"]
    subprocess.run([*restore, bare], check=True, capture_output=True)
    with (
        closing(connect(bare, create=False, timeout=15, migrate=False)) as database,
        monkeypatch.context() as patched,
    ):
        patched.setattr(citus, "CHAT_TABLES", [t for t in tables_in(1) if t in CHAT_TABLES])
        citus.distribute(database, workers, 4)
    with TutorLog(bare) as log:
        log.send("live", text("On we go."), idempotency_key="k")
        log.update("live", learner="heir")
        assert log.erase(learner="l-2") == []
        assert log.heal(dry_run=True).chats == []
    assert sql(
        bare,
        "SELECT distribution_argument_index FROM pg_dist_object "
        "WHERE objid = 'tutorlog_write'::regproc",
    ) == [(0,)]
    assert_guarded(bare)


def test_the_guards_move_with_a_shard(workers, postgres_db):
    with TutorLog(postgres_db) as log:
        fill(log)
        before = contents(log)
        host, port = workers[0]
        sql(postgres_db, f"SELECT citus_drain_node('{host}', {port}, 'block_writes')")
        assert contents(log) == before
        assert_guarded(postgres_db)
        log.erase("live")


def test_the_coordinator_keeps_the_sums_of_every_shard(workers, postgres_db):
    def kept():
        return sql(postgres_db, "SELECT n1, n3 FROM tutorlog_sums WHERE scope = 'skills'")

    with TutorLog(postgres_db) as log:
        for number in range(8):
            chat = log.start_chat(id=f"c{number}", learner=f"l{number % 4}").id
            log.record_step(chat, reply(pose(target=["s"])))
            log.record_step(chat, reply(conclude()))
        assert (log.usage()[0].steps, log.skills()[0].learners, kept()) == (16, 4, [(8, 4)])
        log.update("c1", learner="l2")
        log.erase(learner="l0")
        assert kept() == [(6, 3)]
        log.heal(["c2"])
        assert (log.skills()[0].attempts, kept()) == (6, [(6, 3)])
        log.heal()
        assert kept() == [(6, 3)]


def test_a_command_goes_to_one_shard(workers, postgres_db, monkeypatch):
    name = urlsplit(postgres_db).path[1:]
    sql(postgres_db, f"ALTER DATABASE {name} SET citus.log_remote_commands = on")
    issued = []
    connect = Connection.connect

    def overheard(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.add_notice_handler(
            lambda n: issued.append((n.message_primary, n.message_detail))
        )
        return connection

    monkeypatch.setattr(Connection, "connect", overheard)
    with TutorLog(postgres_db) as log:
        issued.clear()
        log.start_chat(id="c")
        log.send("c", text("Quiz me."), idempotency_key="k1")
        log.record_step("c", reply(pose(target=["fractions"])), idempotency_key="k2")
        log.record_step("c", reply(conclude()))
        log.erase("c")
    remote = [(command, detail) for command, detail in issued if command.startswith("issuing")]
    shards = {s for command, _ in issued for s in re.findall(r"tutorlog_\w+_(\d+)", command)}
    own = [
        sql(postgres_db, f"SELECT get_shard_id_for_distribution_column('{t}', 'c')")
        for t in CHAT_TABLES
    ]
    assert shards == {str(rows[0][0]) for rows in own}
    assert len({detail.split()[2] for _, detail in remote}) == 1
    assert sum("tutorlog_write" in command for command, _ in remote) == 5
    assert not any("PREPARE TRANSACTION" in command for command, _ in remote)
