"""A process that keeps transcripts cached while others write to their chats and erase them."""

import json
import time
from collections import deque
from contextlib import suppress

from tutorlog import ErasedChat, Unavailable

from .commands import CHATS
from .journal import note

_FOLLOWED = 4


def reader(part):
    warm, cold = part.open(), part.open()
    journal, followed = part.folder / "caches", deque(maxlen=_FOLLOWED)
    while True:
        with suppress(Unavailable):
            imported = warm.summaries(q="importer", limit=1).items
            followed += [state.id for state in imported if state.id not in followed]
            for chat in (part.random.choice(CHATS), *followed):
                limits = part.random.choice([{}, {"max_messages": 30}]) if chat in CHATS else {}
                finding = _look(warm, cold, chat, limits)
                note(journal, {"chat": chat, "finding": finding})
                if finding == "erased chats refused":
                    followed.remove(chat)
        time.sleep(0.02)


def _look(warm, cold, chat, limits):
    """A finding that starts with "stale" is a violation."""
    newest = _or_none(cold.events, chat, newest_first=True, limit=8)
    sent = _or_none(warm.transcript, chat, "openai", **limits)
    if newest is None:
        return "erased chats refused" if sent is None else "stale: an erased chat was served"
    if sent is None:
        return "erased chats refused"
    said = [e.data["content"] for e in newest.items if e.type == "LearnerWrote" and not limits]
    if said and json.dumps(said[0]) not in json.dumps(sent):
        return "stale: a committed input is missing"
    # The window spares a long chat a cold read of all of it.
    if limits:
        cold.transcripts.forget(chat)
        fresh = cold.transcript(chat, "openai", **limits)
        if fresh != sent and cold.state(chat).version == newest.items[0].version:
            return "stale: it differs from a cold read"
    return "cached reads"


def _or_none(read, *arguments, **options):
    with suppress(ErasedChat):
        return read(*arguments, **options)
