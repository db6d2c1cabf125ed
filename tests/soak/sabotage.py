"""Stores that are broken on purpose, to show that the audit notices."""

import time

from msgspec.structs import astuple, replace

from tutorlog.adapters.api.transcripts import Transcripts
from tutorlog.adapters.store.recorder import ChatRecorder

from .actors import importer, writer
from .caches import reader

# Long enough that most kills land between the two commits.
_GAP = 0.1


def events_in_two_commits():
    def insert_events(self, events, change):
        self.database.write(events[:1], change)
        for event in events[1:]:
            time.sleep(_GAP)
            row = (event.originator_id, event.originator_version, event.topic, event.state.decode())
            _insert(self.database, "tutorlog_events", row)

    ChatRecorder.insert_events = insert_events


def key_in_a_later_commit():
    def insert_events(self, events, change):
        self.database.write(events, replace(change, answer=None))
        if change.answer:
            time.sleep(_GAP)
            _insert(self.database, "tutorlog_answers", astuple(change.answer))

    ChatRecorder.insert_events = insert_events


def answer_before_the_commit():
    waiting = []

    def insert_events(self, events, change):
        # Each write is held back until the next, so the last before a kill is never made.
        waiting.append((events, change))
        if len(waiting) > 1:
            self.database.write(*waiting.pop(0))

    ChatRecorder.insert_events = insert_events


def cache_never_checked():
    Transcripts._caught_up = lambda self, entry: entry


def _insert(database, table, row):
    with database.exclusively() as execute:
        execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)


# With the kind of violation that each must cause, and who is at work.
SABOTAGES = {
    events_in_two_commits: ("partial", [writer]),
    key_in_a_later_commit: ("repeated", [writer]),
    answer_before_the_commit: ("lost", [writer]),
    cache_never_checked: ("stale", [writer, importer, reader]),
}
