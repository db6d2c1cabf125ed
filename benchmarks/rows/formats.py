"""One chat in every format: reading it, repairing it and writing it."""

from functools import partial

from tutorlog import TutorLog, repair
from tutorlog.adapters.formats.registry import FORMATS
from tutorlog.adapters.importing.documents import read_document

from ..checks import expect
from ..harness import time_calls
from ..report import Line
from ..workload import Author

_BASE = "openai"


def _chat(bench, times=1):
    return Author("formats").chat(f"x{times}", times * max(20, bench.scale.of(2000)))


def _histories(bench, chat):
    with bench.store.database() as db, TutorLog(db) as log:
        log.import_record(chat.record)
        return {name: log.transcript(chat.id, name) for name in FORMATS}


async def _times(bench, work, histories):
    # Recognition is part of the work, but `mistral` has to be named.
    calls = {
        name: partial(work, history, "mistral" if name == "mistral" else None)
        for name, history in histories.items()
    }
    return await time_calls(calls, bench.scale.rounds), calls


def _per_message(verb, times, count, **target):
    base = times[_BASE] / count
    yield Line(f"{verb} `{_BASE}`, for each message", base)
    for name, seconds in times.items():
        if name != _BASE:
            yield Line(f"{verb} `{name}`", seconds / count, f"`{_BASE}`", base, **target)


async def read(bench):
    times = []
    for chat in (short := _chat(bench), _chat(bench, 10)):
        measured, calls = await _times(
            bench,
            lambda history, name: read_document(history, format_name=name),
            _histories(bench, chat),
        )
        results = sum(message["role"] == "tool" for message in chat.messages)
        for name, call in calls.items():
            found = sum(message["role"] == "toolResult" for message in call().messages)
            expect(name, "number of results", found, results)
        times.append(measured)
    for line in _per_message("Read", times[0], len(short.messages), within=2):
        yield line
    for name in FORMATS:
        work = f"Read ten times as much `{name}`"
        yield Line(work, times[1][name], "the short chat", times[0][name], within=12)


async def repair_(bench):
    chat = _chat(bench)
    times, calls = await _times(
        bench, lambda history, name: repair(history, format=name), _histories(bench, chat)
    )
    results = sum(message["role"] == "tool" for message in chat.messages)
    for name, call in calls.items():
        expect(name, "number of acks", call().state.calls.acked, results)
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
        times = await time_calls(calls, bench.scale.rounds)
    for line in _per_message("Write", times, len(chat.messages)):
        yield line
