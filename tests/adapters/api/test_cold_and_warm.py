"""A transcript is the same whether a process has followed the chat or reads only what it sends."""

import random
from contextlib import suppress

import pytest

from support.chats import call, conclude, pose, reply, text
from support.pictures import picture
from tutorlog import TutorLog, TutorLogError
from tutorlog.adapters.formats.registry import FORMATS

THOUGHTS = {"openai-completions": "reasoning_content", "anthropic-messages": "signed"}
REFUSALS = ["prompt is too long", "Could not process image", "Invalid `signature` in `thinking`"]


def random_commands(log, chance):
    """Each one's weight, and a function of some words."""
    api = chance.choice(list(THOUGHTS))
    thought = {"type": "thinking", "thinking": "Hm.", "thinkingSignature": THOUGHTS[api]}
    photo = {key: picture()[key] for key in ("data", "mimeType")}

    def step(*blocks):
        log.record_step("c", reply(*[thought] * (chance.random() < 0.2), *blocks, api=api))

    def search(words):
        ids = chance.choices(["a", "b", "x:1", words[:4]], k=chance.randint(1, 3))
        step(*(call("search", each, q=words) for each in ids))

    def answer_a_call(words):
        for each in log.state("c").open_calls[:1]:
            log.record_result("c", each.call_id, words, is_error=chance.random() < 0.2)

    def dismiss(_):
        if problem := log.active_problem("c"):
            log.dismiss("c", problem.call_id)

    def compact(words):
        if newest := log.export("c")["messages"][-chance.choice([2, 6, 30]) :]:
            log.compact("c", words, chance.choice(newest)["id"])

    return [
        (8, lambda words: log.send("c", words)),
        (8, lambda words: step(text(words))),
        (4, search),
        (6, answer_a_call),
        (3, lambda words: step(pose(statement=words))),
        (1, lambda _: step(conclude())),
        (1, dismiss),
        (1, compact),
        (2, lambda words: log.send("c", {**text(words), "images": [photo]})),
        (2, lambda _: log.retract_step("c")),
        (1, lambda _: log.retract_input("c")),
        (1, lambda _: log.send("c", {"type": "regenerate"})),
        (1, lambda words: log.send("c", {"type": "edit", "text": words})),
        (0.3, lambda _: log.recover("c", chance.choice(REFUSALS), status=400)),
    ]


@pytest.mark.parametrize("seed", range(8))
def test_a_random_chat_reads_the_same_cold_and_warm(db, log, seed):
    chance = random.Random(seed)
    log.start_chat(id="c")
    name = chance.choice(list(FORMATS))
    window, budget = {"max_messages": chance.randint(1, 14)}, {"max_tokens": 200 * (seed + 1)}
    weights, commands = zip(*random_commands(log, chance), strict=True)
    # Read whole once, it stays whole in the cache.
    log.transcript("c", name)
    with TutorLog(db) as cold:
        for number, command in enumerate(chance.choices(commands, weights, k=120)):
            with suppress(TutorLogError):
                command(f"w{number} " * chance.choice([1, 3, 20, 90]))
            limits = chance.choice([{}, window, budget, window | budget])
            cold.transcripts.forget("c")
            assert cold.transcript("c", name, **limits) == log.transcript("c", name, **limits)
    assert log.state("c").message_count > 40
