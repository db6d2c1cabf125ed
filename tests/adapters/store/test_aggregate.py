"""The chat as an aggregate of eventsourcing's own repository and application."""

from contextlib import closing

import pytest
from eventsourcing.application import AggregateNotFoundError
from eventsourcing.persistence import IntegrityError

from support.chats import posed_chat
from tutorlog import ChatApplication
from tutorlog.domain.dismissal import dismiss


@pytest.fixture
def app(db, log):
    with closing(ChatApplication({"TUTORLOG_DB": db})) as app:
        yield app


def test_the_repository_gives_a_chat_now_and_at_any_version(log, app):
    chat = posed_chat(log, title="Fractions")
    now = app.repository.get(chat)
    assert (now.title, now.version, now.slot.active.call_id) == ("Fractions", 5, "p1")
    assert now.snapshot() == app.repository.get(chat, version=5)
    assert app.repository.get(chat, version=4).slot.active is None
    log.erase(chat)
    assert chat not in app.repository
    with pytest.raises(AggregateNotFoundError):
        app.repository.get("nobody")


def test_the_application_saves_a_chats_events_with_its_rows_unless_it_is_stale(log, app):
    chat = posed_chat(log)
    first, stale = app.repository.get(chat), app.repository.get(chat)
    for each in (first, stale):
        dismiss(each, "p1", None)
    app.save(first)
    app.save(first)
    assert log.state(chat).version == 6
    with pytest.raises(IntegrityError):
        app.save(stale)
    assert [attempt.outcome for attempt in log.attempts(chat)] == ["dismissed"]
    assert log.heal(dry_run=True).chats == []
