"""A short version of the fault campaign in soak/, which `make soak` runs in full."""

import random

import pytest
from soak import campaign, faults, providers
from soak.disk import CannotMount, filled, small_disk
from soak.limits import past_the_limits
from soak.reading import read_and_store
from soak.sabotage import SABOTAGES
from soak.seeds import SEEDS, bent

from support.chats import CASES, cli
from support.needs import need
from support.postgres import binary

SEED = 1


def passed(result):
    counts, violations = result
    assert violations == []
    return counts


@pytest.fixture
def disk():
    try:
        with small_disk() as folder:
            yield folder
    except CannotMount as error:
        pytest.skip(str(error))


@pytest.mark.parametrize("api", providers.PROTOCOLS)
def test_a_chat_outlives_a_small_window_and_provider_faults(api):
    assert passed(providers.long_chat(api, SEED, 50))["refused"] > 0
    assert passed(providers.provider_faults(api, SEED, 6))["turns taken after them"] == 6


def test_killed_processes_lose_nothing(db):
    assert passed(campaign.run(faults.kills, db, SEED, 8))["acknowledged"] > 0


def test_racing_processes_keep_the_rules(db):
    counts = passed(campaign.run(faults.races, db, SEED, 200))
    assert counts["refused"] > 0
    assert counts["cached reads"] > 0


def test_forked_children_lose_nothing(db):
    assert passed(campaign.run(faults.forks, db, SEED, 9))["forks"] >= 9


def test_cancelled_turns_free_their_chats_and_happen_once(db):
    assert passed(campaign.run(faults.cancellations, db, SEED, 60))["cancellations"] >= 60


def test_cut_connections_lose_nothing(postgres_db):
    assert passed(campaign.run(faults.cuts, postgres_db, SEED, 8))["acknowledged"] > 0


def test_a_crash_of_postgres_loses_nothing():
    need(binary("initdb"), "PostgreSQL")
    assert passed(campaign.restarts(SEED, 1))["acknowledged"] > 0


def test_a_locked_file_is_named_and_outlived(sqlite_db):
    assert passed(campaign.run(faults.locks, sqlite_db, SEED, 1))["acknowledged"] > 0


def test_a_full_disk_is_named_and_outlived(disk):
    result = campaign.run(faults.full_disks, str(disk / "chats.db"), SEED, 1, disk)
    assert passed(result)["acknowledged"] > 0


def test_a_disk_that_is_full_from_the_start_is_named(disk):
    db = disk / "chats.db"
    cli("import", CASES / "empty.json", "--db", db)
    with filled(disk):
        done = cli("import", CASES / "stuck-slot.json", "--db", db)
    assert done.returncode == 1
    assert "disk is full" in done.stderr
    assert cli("import", CASES / "stuck-slot.json", "--db", db).returncode == 0


@pytest.mark.parametrize("sabotage", SABOTAGES)
def test_the_audit_catches_a_broken_store(sabotage, sqlite_db):
    assert sum(passed(campaign.sabotaged(sabotage, sqlite_db, SEED, 10)).values()) > 0


@pytest.mark.parametrize("name", SEEDS)
def test_bent_files_are_refused_or_work(name, sqlite_log):
    chance = random.Random(SEED)
    assert all(read_and_store(sqlite_log, seed) for seed in SEEDS[name])
    inputs = [bent(chance.choice(SEEDS[name]), chance) for _ in range(60)]
    assert sum(read_and_store(sqlite_log, data) for data in inputs) > 0


def test_input_past_a_limit_is_refused_in_bounded_memory():
    slow = ("chat on one line", "chat on many lines", "chat of tiny messages", "pi session")
    assert passed(past_the_limits(leave_out=slow))["inputs refused"] > 0
