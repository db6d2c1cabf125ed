"""The built-in tutor against providers with a small window, and against ones that fail."""

import json
import os
import random
import re
import tempfile
from collections import Counter, deque
from contextlib import contextmanager, suppress
from unittest.mock import patch

from support.chats import call, reply, text
from support.other_providers import OtherProvider
from support.pictures import picture
from support.provider import Call, Failure, Provider, Reply, Thinking
from support.provider_limits import BAD_IMAGE, TOO_LONG
from support.turns import CONCLUDE, CONTINUE, POSE, model_environment
from tutorlog import TutorFailed, TutorLog, run_turn, tutor_from_settings

PROTOCOLS = ("openai", "anthropic", "responses", "gemini")
_CACHE_MARK = re.compile(r', "cache_control": \{[^}]*\}')


@contextmanager
def _tutoring(api):
    with (
        Provider() if api in ("openai", "anthropic") else OtherProvider() as provider,
        tempfile.TemporaryDirectory() as folder,
        TutorLog(f"{folder}/chats.db") as log,
    ):
        provider.requests = deque(maxlen=1)
        settings = {"TUTORLOG_MODEL_SETTINGS": '{"max_retries": 0}', "OPENAI_API_KEY": "a-key"}
        with patch.dict(os.environ, model_environment(api, provider) | settings):
            tutor = tutor_from_settings()
        yield log, provider, tutor


def _photo(number):
    image = picture(40 + number % 20, 40, "JPEG", noisy=True)
    return {"data": image["data"], "mimeType": image["mimeType"]}


class _Traffic:
    """Counts every request, those for a summary too."""

    def __init__(self, provider):
        self.counts, self.history = Counter(), ""
        self._provider, self._answer_to = provider, provider.answer_to
        provider.answer_to = self._seen

    def _seen(self, api, body):
        messages = body.get("messages") or body.get("input") or body.get("contents")
        history = _CACHE_MARK.sub("", json.dumps(messages))
        self.counts["requests"] += 1
        self.counts["extending"] += history.startswith(self.history.rstrip("]}"))
        self.history, answer = history, self._answer_to(api, body)
        self.counts["refused"] += isinstance(answer, Failure)
        return answer


def long_chat(api, seed, turns, window=16_000):
    """The tutor is not told the window. One turn in 25 has a photo, one in 100 a huge result."""
    chance, violations, script = random.Random(seed), [], deque()
    with _tutoring(api) as (log, provider, tutor):
        provider.window, traffic = window, _Traffic(provider)
        provider.otherwise = lambda body: script.popleft() if "tools" in body else Reply("Notes.")
        chat = log.start_chat(picks=[{"id": "add", "name": "Adding thirds"}]).id
        for number in range(turns):
            words = f"Turn {number}: {'so then ' * chance.randrange(12)}"
            given = {**text(words), "images": [_photo(number)] * (number % 25 == 3)}
            if number % 100 == 12:
                log.send(chat, given)
                log.record_step(chat, reply(call("read", f"read_{number}")))
                log.record_result(
                    chat, f"read_{number}", [text("page " * 30_000), picture(2200, 9)]
                )
                given = CONTINUE
            answer = f"Reply {number}."
            moves = {0: [Reply(answer, POSE)], 9: [Reply(CONCLUDE), Reply(answer)]}
            script.clear()
            script += moves.get(number % 10, [Reply(Thinking("Let me see."), answer)])
            try:
                state = run_turn(log, chat, given, tutor)
            except TutorFailed as failed:
                violations.append(f"turn {number} failed: {failed} {failed.detail}")
                continue
            is_posed = state.pending_problem and number % 10
            for needed in (words, "Adding thirds", "modelSolution" if is_posed else ""):
                if needed not in traffic.history:
                    violations.append(f"turn {number}: the model was not sent {needed!r}")
        heard = [m.text for m in log.messages(chat) if m.kind == "reply"]
        if heard != [f"Reply {number}." for number in range(turns)]:
            violations.append("a turn is lost")
    counts = traffic.counts
    if counts["refused"] >= max(counts["requests"] / 100, 3):
        violations.append("1% of requests or more were refused")
    if counts["extending"] < 0.9 * counts["requests"]:
        violations.append("under 90% of requests extend the one before")
    return {**counts, "turns": turns}, violations + provider.rejections


def provider_faults(api, seed, rounds):
    """After each random run of faults, the chat must take a turn from a provider that works."""
    chance, counts, violations = random.Random(seed), Counter(), []
    faults = [
        *map(Failure, (400, 401, 404, 413, 429, 500, 529)),
        Failure(400, TOO_LONG[api].format(tokens=9000, window=8000)),
        Failure(400, BAD_IMAGE[api]),
        Failure(400, "Invalid `signature` in `thinking` block"),
        Reply(),
        Reply("Half a", cut=True),
        Reply(POSE, cut=True),
        Reply("Again.", Call("problem", {})),
        Reply(Call("no_such_tool", {})),
        Reply(Thinking("Only this.")),
        Reply(Thinking("First."), POSE),
        Reply(CONCLUDE),
    ]
    with _tutoring(api) as (log, provider, tutor):
        provider.otherwise = lambda body: Reply("All is well.")
        for number in range(rounds):
            if number % 10 == 0:
                chat = log.start_chat().id
            provider.answers.extend(chance.choices(faults, k=chance.randint(1, 6)))
            counts["faults"] += len(provider.answers)
            while provider.answers:
                owed = log.state(chat).needs_continuation
                photo = {**text("Look."), "images": [_photo(number)]}
                with suppress(TutorFailed):
                    run_turn(
                        log, chat, chance.choice([photo, CONTINUE if owed else text("Go.")]), tutor
                    )
            try:
                run_turn(log, chat, text(f"Round {number}?"), tutor)
                counts["turns taken after them"] += 1
            except TutorFailed as failed:
                violations.append(f"stuck in round {number}: {failed} {failed.detail}")
            if f"Round {number}?" not in json.dumps(provider.requests[-1]):
                violations.append(f"round {number}: the model was not sent the learner's words")
    return counts, violations + provider.rejections
