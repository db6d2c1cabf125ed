import pytest

from support.chats import record, reply, text, user
from tutorlog.projections.resumption import Resumption, resumption_of


def opened(log, chat, viewer="l"):
    events = [entry.as_event() for entry in log.events(chat, newest_first=True)]
    return resumption_of(log.state(chat), events, viewer)


def test_only_its_learner_resumes_a_turn_that_was_cut_off(sqlite_log):
    chat = sqlite_log.start_chat(learner="l").id
    assert opened(sqlite_log, chat) == Resumption()
    lease = sqlite_log.take_lease(chat, text("Hi."))
    assert opened(sqlite_log, chat) == Resumption()
    sqlite_log.release_lease(chat, lease.turn_id)
    sqlite_log.update(chat, title="Housekeeping")
    assert opened(sqlite_log, chat) == Resumption(is_owed=True, resumes=True)
    assert opened(sqlite_log, chat, viewer=None) == Resumption(is_owed=True)


@pytest.mark.parametrize(("kind", "resumes"), [("busy", False), ("interrupted", True)])
def test_a_failure_waits_unless_it_was_a_shutdown(sqlite_log, kind, resumes):
    chat = sqlite_log.start_chat(learner="l").id
    sqlite_log.send(chat, text("Hi."))
    sqlite_log.record_step(chat, reply(stopReason="error", failure={"kind": kind}))
    assert opened(sqlite_log, chat) == Resumption(True, kind, resumes)


def test_an_import_never_resumes(sqlite_log):
    sqlite_log.import_record(record(user("Hi."), learner="l"))
    assert opened(sqlite_log, "c") == Resumption(is_owed=True)
