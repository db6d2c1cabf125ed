"""A learner whose tutor is a scripted provider on loopback."""

import pytest

from support.chats import text
from support.other_providers import OtherProvider
from support.provider import Provider, Reply
from support.turns import model_environment
from tutorlog import Failure, TutorFailed, run_turn, tutor_from_settings


@pytest.fixture
def api():
    return "openai"


@pytest.fixture
def provider(api, monkeypatch):
    with Provider() if api in ("openai", "anthropic") else OtherProvider() as provider:
        variables = model_environment(api, provider)
        for name, value in {**variables, "TUTORLOG_MODEL_SETTINGS": '{"max_retries": 0}'}.items():
            monkeypatch.setenv(name, value)
        yield provider
        assert provider.rejections == []


class Learner:
    def __init__(self, log, provider):
        self.log, self.provider, self.chat, self.events = log, provider, log.start_chat().id, []

    def sends(self, learner_input, *answers, tutor=None):
        self.provider.answers.extend(answers)
        self.events.clear()
        tutor = tutor or tutor_from_settings()
        return run_turn(self.log, self.chat, learner_input, tutor, on_event=self.events.append)

    def meets(self, failure, *answers):
        with pytest.raises(TutorFailed) as caught:
            self.sends(text("Quiz me."), *answers)
        assert caught.value.failure is failure
        state = self.log.state(self.chat)
        assert state.needs_continuation
        assert not state.turn_running

    @property
    def heard(self):
        return "".join(event.text for event in self.events if event.type == "delta")

    @property
    def read(self):
        return "".join(m.text for m in self.log.messages(self.chat) if m.role == "tutor")

    def hears_before_the_end(self, *parts):
        """A reply that breaks off leaves only what was streamed at once."""
        self.meets(Failure.CUT, Reply(*parts, cut=True))
        return self.heard

    @property
    def replies(self):
        return [m for m in self.log.export(self.chat)["messages"] if m["role"] == "assistant"]


@pytest.fixture
def learner(sqlite_log, provider):
    return Learner(sqlite_log, provider)
