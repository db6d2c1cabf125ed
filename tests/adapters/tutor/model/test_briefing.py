"""What the tutors make of a learner's other chats."""

import json
import time

import pytest

from support.chats import conclude, pose, record, reply, result, text
from support.provider import Reply, Thinking
from support.turns import CONCLUDE, NEXT, POSE
from tutorlog import DeckTutor, run_turn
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
    log.erase("ratios")
    learner.sends(text("7/12"), Reply(Thinking("Good."), CONCLUDE), Reply("Well done."))
    learner.sends(text("Thanks."), Reply("Bye."))
    assert "angles" not in json.dumps(provider.requests[-1])
    monkeypatch.setattr(briefing, "_BREAK_MS", 0)
    learner.sends(NEXT, Reply(POSE))
    last = json.dumps(provider.requests[-1])
    assert (last.count(told), last.count("'angles': due")) == (1, 1)
    assert last.index(told) < last.index("Quiz me.") < last.index("angles")
    assert provider.requests[0].get("system") == provider.requests[-1].get("system")
    assert "due" not in log.messages(learner.chat).model_dump_json()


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
