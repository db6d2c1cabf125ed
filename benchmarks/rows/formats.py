"""One chat in every format: reading it, repairing it and writing it, in processor time."""

import time
from functools import partial
from operator import truediv
from statistics import median

from tutorlog import TutorLog, repair
from tutorlog.adapters.formats.registry import FORMATS
from tutorlog.adapters.importing.documents import read_document

from ..checks import expect
from ..harness import time_calls
from ..report import Line
from ..workload import Author

_BASE = "openai"


def _chat(bench, times=1, name="formats"):
    return Author(name).chat(name, times * max(20, bench.scale.of(2000)))


def _histories(bench, chat):
    with bench.store.database() as db, TutorLog(db) as log:
        log.import_record(chat.record)
        return {name: log.transcript(chat.id, name) for name in FORMATS}


def _named(name):
    """Recognition is part of the work, but `mistral` has to be named."""
    return name if name == "mistral" else None


def _per_message(verb, times, count, **target):
    base = times[_BASE] / count
    yield Line(f"{verb} `{_BASE}`, for each message", base)
    for name, seconds in times.items():
        if name != _BASE:
            yield Line(f"{verb} `{name}`", seconds / count, f"`{_BASE}`", base, **target)


def _results_in(messages):
    return sum(message["role"] in ("tool", "toolResult") for message in messages)


async def read(bench):
    """A shared processor's speed drifts by more than this row's margin.

    So the long chat is timed next to ten short ones, and each round gives a ratio of its own.
    """
    chats = [_chat(bench, 10), *(_chat(bench, name=f"short{n}") for n in range(10))]
    long, *shorts = written = [_histories(bench, chat) for chat in chats]

    def read_each(name, histories):
        for each in histories:
            read_document(each[name], format_name=_named(name))

    calls = {}
    for name in FORMATS:
        for chat, histories in zip(chats, written, strict=True):
            messages = read_document(histories[name], format_name=_named(name)).messages
            expect(name, "results", _results_in(messages), _results_in(chat.messages))
        calls[name, "short"] = partial(read_each, name, shorts)
        calls[name, "long"] = partial(read_each, name, [long])
    rounds = await time_calls(calls, 2 * bench.scale.rounds, time.process_time, summary=list)
    short = {name: median(rounds[name, "short"]) / len(shorts) for name in FORMATS}
    for line in _per_message("Read", short, len(chats[1].messages), within=2):
        yield line
    for name in FORMATS:
        ratio = len(shorts) * median(map(truediv, rounds[name, "long"], rounds[name, "short"]))
        work = f"Read ten times as much `{name}`"
        yield Line(work, ratio * short[name], "a short chat", short[name], within=12)


async def repair_(bench):
    chat = _chat(bench)
    calls = {
        name: partial(repair, history, format=_named(name))
        for name, history in _histories(bench, chat).items()
    }
    for name, call in calls.items():
        expect(name, "acks", call().state.calls.acked, _results_in(chat.messages))
    times = await time_calls(calls, bench.scale.rounds, time.process_time)
    for line in _per_message("`repair`", times, len(chat.messages)):
        yield line


async def write(bench):
    """From the database each time: a log that has the transcript cached would write nothing."""
    chat = _chat(bench)
    with bench.store.database() as db, TutorLog(db) as log:
        log.import_record(chat.record)

        def written(name):
            log.transcripts.forget(chat.id)
            return log.transcript(chat.id, name)

        calls = {name: partial(written, name) for name in FORMATS}
        times = await time_calls(calls, bench.scale.rounds, time.process_time)
    for line in _per_message("Write", times, len(chat.messages)):
        yield line
