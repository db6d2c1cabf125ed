"""What the tutors make of a learner's other chats."""

import json
import time

import pytest

from support.chats import conclude, pose, record, reply, result, text
from support.databases import sql
from support.provider import Reply, Thinking
from support.turns import CONCLUDE, NEXT, POSE
from tutorlog import DeckTutor, TutorLog, run_turn
from tutorlog.adapters.api import briefing


def missed(log, skill, *, days_ago=3):
    messages = [
        *(reply(pose(target=[skill])), result("p1", "problem")),
        *(reply(conclude(outcome="surrendered", missClass="cue")), result("c1", "conclude")),
    ]
    when = int((time.time() - days_ago * 86400) * 1000)
    log.import_record(record(*[m | {"timestamp": when} for m in messages], id=skill), learner="l")


@pytest.mark.parametrize("api", ["openai", "anthropic"])
def test_the_model_is_told_once_a_sitting_and_its_prefix_stays(learner, provider, monkeypatch):
    log = learner.log
    log.update(learner.chat, learner="l")
    missed(log, "ratios")
    learner.sends(text("Quiz me."), Reply(Thinking("Ratios are due."), POSE))
    told = "'ratios': due for review; last time 'surrendered', with a miss of class 'cue'"
    assert told in json.dumps(provider.requests[0])
    missed(log, "angles")
    learner.sends(text("7/12"), Reply(Thinking("Good."), CONCLUDE), Reply("Well done."))
    learner.sends(text("Thanks."), Reply("Bye."))
    assert "angles" not in json.dumps(provider.requests[-1])
    monkeypatch.setattr(briefing, "_BREAK_MS", 0)
    learner.sends(NEXT, Reply(POSE))
    last = json.dumps(provider.requests[-1])
    assert (last.count(told), last.count("'angles': due")) == (2, 1)
    assert last.index(told) < last.index("Quiz me.") < last.index("angles")
    assert provider.requests[0].get("system") == provider.requests[-1].get("system")
    assert "due" not in log.messages(learner.chat).model_dump_json()
    log.erase("ratios")
    learner.sends(text("7/12"), Reply("Nearly."))
    assert "'ratios'" not in json.dumps(provider.requests[-1])


def test_with_nothing_to_tell_there_is_no_note(learner):
    learner.log.update(learner.chat, learner="new")
    assert learner.sends(text("Hello."), Reply("Hello.")).message_count == 2


def test_the_deck_poses_the_skill_that_has_been_due_longest(sqlite_log):
    for skill, days_ago in (("geometry", 3), ("probability", 9), ("equations", 0)):
        missed(sqlite_log, skill, days_ago=days_ago)
    chat, tutor = sqlite_log.start_chat(learner="l").id, DeckTutor()
    for _ in range(3):
        run_turn(sqlite_log, chat, NEXT, tutor)
        run_turn(sqlite_log, chat, text("I give up"), tutor)
    posed = [attempt.targets for attempt in sqlite_log.attempts(chat)]
    assert posed == [["probability"], ["geometry"], ["fractions"]]


@pytest.mark.parametrize("whom", [{"chat": "ratios"}, {"learner": "l"}])
def test_erasure_empties_the_notes_that_drew_on_a_chat(db, log, whom):
    missed(log, "ratios")
    chat = log.start_chat(learner="l").id
    thought = {"type": "thinking", "thinking": "Hm.", "signature": "signed"}
    with log.turn(chat, "Hello.", brief=True) as turn:
        said = {"role": "assistant", "content": [thought, text("Hi.")]}
        turn.record_step(said, format="anthropic")
    log.erase(log.start_chat(learner="l").id)
    before = log.update(chat, learner="heir")
    with TutorLog(db) as other:
        sent = other.transcript_json(chat, "anthropic")
        assert b"ratios" in sent
        assert b"signed" in sent
        log.erase(**whom)
        sent = other.transcript_json(chat, "anthropic")
    assert b"Hi." in sent
    assert b"ratios" not in sent
    assert b"signed" not in sent
    assert log.transcript_json(chat, "anthropic") == sent
    assert "ratios" not in str(sql(db, "SELECT data FROM tutorlog_events"))
    assert log.state(chat) == before.model_copy(update={"version": before.version + 1})
    assert log.heal(dry_run=True).chats == []


def test_a_note_can_be_emptied_but_not_reworded(db, log):
    missed(log, "ratios")
    log.take_lease(log.start_chat(learner="l").id, "Hello.", brief=True)
    reworded = "replace(data, 'ratios', 'angles')"
    with pytest.raises(Exception, match="tutorlog events cannot"):
        sql(db, f"UPDATE tutorlog_events SET data = {reworded} WHERE type = 'MessageNoted'")
