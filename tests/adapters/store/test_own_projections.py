"""The example consumer, on eventsourcing's projection and tracking interfaces."""

import os
import subprocess
import sys
import time

import pytest
from eventsourcing.utils import get_topic

from support.chats import conclude, pose, record, reply, result, user
from support.databases import sql
from support.needs import ROOT
from tutorlog import ChatApplication, ChatFold, InvalidInput, events


def practise(log, learner, *outcomes):
    chat = log.start_chat(learner=learner).id
    for outcome in outcomes:
        log.record_step(chat, reply(pose(target=["adding"]), pose(target=["refused"])))
        log.record_step(chat, reply(conclude(outcome=outcome)))
    return chat


def consumer(db, view, *options):
    command = [sys.executable, ROOT / "examples" / "skill_results.py", view, *options]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, env={**os.environ, "TUTORLOG_DB": db}, text=True, **pipes)


def results(db, view):
    output, errors = consumer(db, view).communicate(timeout=60)
    assert not errors
    return output.splitlines()


def test_it_resumes_after_a_kill_follows_erasure_and_rebuilds(db, log, tmp_path):
    view = tmp_path / "results.db"
    gone = practise(log, "gone", "solved")
    assert results(db, view) == ["'gone' 'adding': solved 1 of 1"]

    log.erase(gone)
    practise(log, "a", *["solved", "surrendered"] * 30)
    with consumer(db, view, "--follow") as following:
        while sql(view, "SELECT count(*) FROM results")[0][0] < 3:
            assert following.poll() is None
            time.sleep(0.005)
        following.kill()
    expected = ["'a' 'adding': solved 30 of 60"]
    assert results(db, view) == results(db, tmp_path / "rebuilt.db") == expected


def test_a_failing_event_stops_it_loudly_and_is_tried_again(sqlite_db, sqlite_log, tmp_path):
    view = tmp_path / "results.db"
    results(sqlite_db, view)
    sql(
        view,
        "CREATE TRIGGER fail BEFORE INSERT ON results BEGIN SELECT RAISE(ABORT, 'Broken'); END",
    )
    practise(sqlite_log, "a", "solved")
    with consumer(sqlite_db, view, "--follow") as following:
        assert "Broken" in following.communicate(timeout=60)[1]
        assert following.returncode == 1
    sql(view, "DROP TRIGGER fail")
    assert results(sqlite_db, view) == ["'a' 'adding': solved 1 of 1"]


def test_notifications_can_be_selected_by_topic(sqlite_db, sqlite_log):
    practise(sqlite_log, "a", "solved", "solved")
    with ChatApplication({"TUTORLOG_DB": sqlite_db}) as app:
        select = app.recorder.select_notifications
        errored = select(None, 2, topics=[get_topic(events.ToolErrored)])
        assert [(n.topic, n.id) for n in errored] == [("ToolErrored", 6), ("ToolErrored", 14)]
        assert [n.id for n in select(6, 10, stop=8, inclusive_of_start=False)] == [7, 8]


def test_the_fold_refuses_an_event_out_of_order(sqlite_log):
    chat = practise(sqlite_log, "a", "solved")
    with pytest.raises(InvalidInput, match="does not follow"):
        ChatFold(chat).apply(sqlite_log.events(chat)[1].as_event())


def test_the_fold_has_an_imports_findings_until_they_are_settled(sqlite_log):
    log = sqlite_log
    chat = log.import_record(record(reply(pose()), result("p1", "problem", error=True))).id
    assert log.state(chat).finding_counts == {"phantom_problem": 1}
    fold = ChatFold(chat)
    for _ in range(2):
        for entry in log.events(chat, cursor=fold.state.version):
            fold.apply(entry.as_event())
            fold = ChatFold.loads(fold.dumps())
        assert fold.state == log.state(chat)
        log.record_step(chat, reply(pose()))
    assert fold.state.finding_counts == {}


def test_a_command_of_several_messages_settles_findings_as_a_replay_does(sqlite_log):
    log = sqlite_log
    chat = log.import_record(record(user("Hm."))).id
    state = log.send(chat, {"type": "edit", "text": "Hello."})
    assert state == log.state(chat, at=state.version)
