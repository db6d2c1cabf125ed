"""The faults. Each takes a stage, and how many times to strike."""

import sqlite3
from contextlib import closing, suppress

import psycopg

from support.databases import sql

from .actors import consumer, healer, http_client, importer, racer, server, writer
from .caches import reader
from .cancellations import canceller
from .disk import filled
from .forks import async_forker, forker
from .journal import entries
from .proxy import cutting_proxy

EVERYONE = (writer, writer, server, http_client, importer, healer, consumer, reader)
_RACERS = 8


def kills(stage, times, actors=EVERYONE):
    stage.start(*actors)
    stage.wait_for_progress()
    for _ in range(times):
        stage.pause(0.4)
        victims = [name for name in stage.running if not name.startswith("http_client")]
        actor = stage.kill(stage.random.choice(victims))
        stage.counts[f"{actor.__name__} kills"] += 1
        stage.start(actor)
    stage.wait_for_progress()
    if exits := list(entries(stage.folder / "server.exits")):
        stage.violations.append(f"crashed: the server ended by itself with {exits}")


def races(stage, commands):
    stage.start(*[racer] * _RACERS, consumer, reader)
    stage.wait_for_progress(commands // _RACERS)


def forks(stage, times):
    """Each kind alone at first: another process's connections would keep the file's log alive."""
    for done, actors in enumerate([[forker], [async_forker], [forker, async_forker, consumer]], 1):
        stage.start(*actors)
        stage.wait_for_entries("forks", max(done, times * done // 3))
        stage.kill_all()
    stage.counts["forks"] = len(list(entries(stage.folder / "forks")))


def cancellations(stage, times):
    stage.start(canceller, canceller, writer, consumer)
    stage.wait_for_entries("cancellations", times)
    stage.kill_all()
    for entry in entries(stage.folder / "cancellations"):
        stage.counts.update({"cancellations": 1, "turns cut off": entry["cut off"]})


def cuts(stage, times):
    with cutting_proxy(stage.db, stage.random.random(), stage.counts) as url:
        stage.start(*EVERYONE, db=url)
        for done in range(times):
            stage.wait_for("a cut", lambda n=done: stage.counts["cuts before a write's reply"] > n)
        stage.wait_for_progress()
        stage.kill_all()


def restarts(stage, times, postgres):
    stage.start(*EVERYONE)
    for _ in range(times):
        stage.wait_for_progress()
        stage.pause(0.5)
        postgres.stop("immediate")
        stage.pause(1)
        postgres.start()
        stage.counts["restarts"] += 1
    stage.wait_for_progress()


def locks(stage, times):
    stage.start(writer, writer, consumer, timeout=0.2)
    for _ in range(times):
        stage.wait_for_progress()
        with closing(sqlite3.connect(stage.db, timeout=60, isolation_level=None)) as other:
            other.execute("BEGIN EXCLUSIVE")
            stage.wait_for_error("database is locked")
        stage.counts["locks"] += 1
    stage.wait_for_progress()


def full_disks(stage, times, disk, postgres=None):
    stage.start(*EVERYONE)
    for _ in range(times):
        stage.wait_for_progress()
        with filled(disk):
            stage.wait_for_error("No space left on device" if postgres else "disk is full")
            if postgres and stage.random.random() < 0.5:
                # With no room for its next log segment, the server panics.
                with suppress(psycopg.OperationalError):
                    sql(stage.db, "SELECT pg_switch_wal()")
            stage.pause(1)
        if postgres:
            stage.wait_for("PostgreSQL", lambda: _supervise(postgres, stage.counts))
        stage.counts["full disks"] += 1
    stage.wait_for_progress()


def _supervise(postgres, counts):
    """Start the server if it has stopped itself, as systemd would. True once it answers."""
    if not postgres.is_running:
        postgres.start()
        counts["panics"] += 1
    with suppress(psycopg.OperationalError):
        return sql(postgres.url, "SELECT 1")
