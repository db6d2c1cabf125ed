"""Read models that were damaged by hand are found and repaired, and the log stays as it is."""

import threading

import pytest

from support.chats import cli, conclude, pose, posed_chat, reply, text, thinking
from support.databases import sql
from support.whole_log import whole_feed
from tutorlog import TutorLog
from tutorlog.adapters.store import heal

EVENTS = "SELECT * FROM tutorlog_events ORDER BY chat_id, version"


def practised_chat(log):
    chat = posed_chat(log, title="Fractions", learner="l")
    log.record_step(chat, reply(conclude(), pose("p2", target=["adding"])))
    return chat


def read_models(log, chat):
    return log.state(chat), log.summaries(), log.attempts(skill="adding"), log.messages(chat)


DAMAGE = {
    "UPDATE tutorlog_chats SET pending_problem = FALSE": "tutorlog_chats.pending_problem",
    "UPDATE tutorlog_chats SET version = 2": "tutorlog_chats.version",
    "UPDATE tutorlog_chats SET erased = TRUE": "tutorlog_chats.erased",
    "UPDATE tutorlog_chats SET activity = 5": "tutorlog_chats.activity (ms)",
    "UPDATE tutorlog_chats SET state = replace(state, 'Frac', 'Ac')": "tutorlog_chats.state.title",
    "UPDATE tutorlog_chats SET fold = 'junk'": "tutorlog_chats.fold",
    "UPDATE tutorlog_chats SET findings = 9, findings_version = version": "tutorlog_chats.findings",
    "UPDATE tutorlog_chats SET turn_id = 't', turn_expires_at = 9000000000000": (
        "tutorlog_chats.turn_expires_at"
    ),
    "UPDATE tutorlog_chats SET published = version": "tutorlog_chats.published",
    "DELETE FROM tutorlog_chats": "tutorlog_chats",
    "UPDATE tutorlog_attempts SET outcome = 'x' WHERE position = 4": "tutorlog_attempts[4].outcome",
    "DELETE FROM tutorlog_attempts WHERE position = 4": "tutorlog_attempts[4]",
    "UPDATE tutorlog_chats SET search = ''": "tutorlog_chats.search",
    "UPDATE tutorlog_chats SET finding_counts = 'junk'": "tutorlog_chats.finding_counts",
    "UPDATE tutorlog_chats SET attention_at = 0": "tutorlog_chats.attention_at",
    "DELETE FROM tutorlog_steps WHERE position = 3": "tutorlog_steps[3]",
    "UPDATE tutorlog_steps SET made_at = 9 WHERE position = 3": "tutorlog_steps[3].made_at",
    "DELETE FROM tutorlog_attempt_skills": "tutorlog_attempt_skills[8]",
    "INSERT INTO tutorlog_attempt_skills VALUES ('ghost', 1, 'x')": "tutorlog_attempt_skills",
}


def test_a_dry_run_shows_each_kind_of_damage_and_heal_repairs_it(db, log):
    chat = practised_chat(log)
    sound, events = read_models(log, chat), sql(db, EVENTS)
    for damage, where in DAMAGE.items():
        sql(db, damage)
        for dry_run in (True, True, False):
            (found,) = log.heal(dry_run=dry_run).chats
            assert [difference.where for difference in found.differences] == [where]
        assert not log.heal(dry_run=True).chats
        assert read_models(log, chat) == sound
    assert sql(db, EVENTS) == events


@pytest.mark.parametrize(
    "damage",
    [
        "DELETE FROM tutorlog_feed",
        "DELETE FROM tutorlog_feed WHERE first_version = 1",
        "DELETE FROM tutorlog_feed WHERE first_version = 2",
        "DELETE FROM tutorlog_feed WHERE first_version = 3",
        "UPDATE tutorlog_feed SET last_version = 9 WHERE first_version = 3",
    ],
)
def test_heal_brings_lost_events_back_into_the_feed_in_order(db, log, damage):
    chat = log.start_chat().id
    for _ in range(2):
        log.feed_head()
        log.send(chat, text("More."))
    log.feed_head()
    sql(db, damage)
    assert [len(log.heal(dry_run=dry).chats) for dry in (True, False, True)] == [1, 1, 0]
    log.send(chat, text("More."))
    assert [entry.version for entry in whole_feed(log)] == [1, 2, 3, 4]


def test_a_damaged_chat_that_is_erased_during_its_repair_stays_erased(db, log, monkeypatch):
    chat, heal_chat = practised_chat(log), heal.Healer._heal_chat
    sql(db, "UPDATE tutorlog_chats SET title = 'junk'")

    def erase_first(*arguments, **options):
        log.erase(chat)
        return heal_chat(*arguments, **options)

    monkeypatch.setattr(heal.Healer, "_heal_chat", erase_first)
    log.heal()
    assert sql(db, "SELECT * FROM tutorlog_attempts") == []


def test_heal_leaves_the_longest_lease_and_an_erased_chat_alone(log):
    log.take_lease(practised_chat(log), text("Go."), seconds=3600)
    erased = practised_chat(log)
    log.feed_head()
    log.erase(erased)
    assert not log.heal().chats
    log.feed_head()
    assert not log.heal().chats


@pytest.mark.parametrize(
    "damage",
    [
        "DELETE FROM tutorlog_chats",
        "UPDATE tutorlog_chats SET version = 99",
        "UPDATE tutorlog_chats SET fold = '[', state = ''",
    ],
)
def test_a_chat_whose_row_is_unusable_still_reads_and_takes_commands(db, log, damage):
    chat = practised_chat(log)
    state = log.state(chat)
    sql(db, damage)
    assert log.state(chat) == state
    assert log.send(chat, thinking("7", "p2")).version == state.version + 1
    assert not log.heal(dry_run=True).chats


def test_the_command_reports_a_chat_that_cannot_be_replayed_and_heals_the_rest(sqlite_db):
    with TutorLog(sqlite_db) as log:
        broken, gapped, damaged = (practised_chat(log) for _ in range(3))
    sql(sqlite_db, f"INSERT INTO tutorlog_events VALUES ('{broken}', 11, 'LearnerWrote', '{{')")
    sql(sqlite_db, f"INSERT INTO tutorlog_events VALUES ('{gapped}', 20, 'LearnerWrote', '{{}}')")
    sql(sqlite_db, "UPDATE tutorlog_chats SET title = 'Wrong'")

    dry = cli("heal", damaged, "--dry-run", "--db", sqlite_db)
    assert dry.returncode == 1
    assert 'tutorlog_chats.title: stored "Wrong", replay gives "Fractions"' in dry.stdout
    healed = cli("heal", "--db", sqlite_db)
    assert (healed.returncode, broken in healed.stderr, gapped in healed.stderr) == (1, True, True)
    assert "1 repaired, 2 could not be replayed" in healed.stdout
    for chat in (broken, gapped):
        cli("erase", chat, "--db", sqlite_db, check=True)
    cli("heal", "--dry-run", "--db", sqlite_db, check=True)


@pytest.mark.parametrize(
    "event", ["CAST(x'ff' AS TEXT), '{}'", "'NextMarked', CAST(x'ff' AS TEXT)"]
)
def test_bytes_that_are_no_text_in_one_log_keep_no_other_chat_from_healing(sqlite_db, event):
    with TutorLog(sqlite_db) as log:
        broken, other = practised_chat(log), practised_chat(log)
        sql(sqlite_db, f"INSERT INTO tutorlog_events VALUES ('{broken}', 11, {event})")
        sql(sqlite_db, "UPDATE tutorlog_chats SET title = 'Wrong'")
        failed = {chat.chat_id: bool(chat.error) for chat in log.heal().chats}
    assert failed == {broken: True, other: False}


def test_heal_gets_its_turn_on_a_chat_that_changes_under_every_look(db, log, monkeypatch):
    chat = practised_chat(log)
    sql(db, "DELETE FROM tutorlog_attempts WHERE position = 4")
    stored_rows, writers = heal.Healer._stored_rows, []

    with TutorLog(db) as other:

        def with_a_write_in_between(*arguments):
            writers.append(threading.Thread(target=other.send, args=(chat, text("More."))))
            writers[-1].start()
            writers[-1].join(0.3)
            return stored_rows(*arguments)

        with monkeypatch.context() as patch:
            patch.setattr(heal.Healer, "_stored_rows", with_a_write_in_between)
            (healed,) = log.heal().chats
        for writer in writers:
            writer.join()
    assert [difference.where for difference in healed.differences] == ["tutorlog_attempts[4]"]
    assert [message.text for message in log.messages(chat)].count("More.") == len(writers)
    assert not log.heal(dry_run=True).chats


def test_heal_runs_beside_a_writer_without_false_alarms_or_lost_writes(log):
    chat = practised_chat(log)

    def write():
        for _ in range(100):
            log.send(chat, text("More."))
            log.record_step(chat, reply(conclude(), pose()))

    writer = threading.Thread(target=write)
    writer.start()
    reports = []
    while writer.is_alive():
        reports += [log.heal(dry_run=True), log.heal()]
    assert [report.chats for report in reports if report.chats] == []
    assert len(log.attempts(chat)) == 102
