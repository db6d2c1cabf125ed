"""The processes of a campaign. Each works until it is killed, so one that ends has crashed."""

import json
import os
import random
import sys
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import httpx

from support.server import TOKEN, bearer
from tutorlog import TutorLog, Unavailable
from tutorlog.adapters.cli.main import main
from tutorlog.adapters.store.connect import connect

from .commands import (
    CHATS,
    HOSTED,
    MIXED,
    ON_OPEN_CALLS,
    RACING,
    outcome_of,
    outcome_over_http,
    record_of,
)
from .journal import ACKNOWLEDGED, UNKNOWN, entries, note

# The healer damages this chat, so that it has something to repair when it is killed.
DAMAGED = CHATS[-1]
_PAUSE = 0.02


@dataclass
class Part:
    """What one process is told. No two in a campaign have the same name."""

    name: str
    db: str
    folder: Path
    random: random.Random
    timeout: float

    def open(self):
        return _until_available(lambda: TutorLog(self.db, timeout=self.timeout))

    def attempt(self, command, send):
        journal = self.folder / f"{self.name}.commands"
        note(journal, command)
        while True:
            answer = send(command)
            note(journal, {"key": command["key"], **answer})
            # Half are repeated at once, while the first try may still be under way.
            if answer["outcome"] != UNKNOWN or self.random.random() < 0.5:
                return answer["outcome"]

    def send_for_ever(self, kinds, state_of, send):
        for number in count():
            chat, kind = self.random.choice(CHATS), self.random.choice(kinds)
            command = {"key": f"{self.name}-{number}", "chat": chat, "kind": kind}
            if kind in ("thinking", "dismiss"):
                problem = state_of(chat).get("active_problem")
                command["problem"] = problem["call_id"] if problem else "none"
            elif kind in ON_OPEN_CALLS:
                calls = state_of(HOSTED).get("open_calls")
                command.update(chat=HOSTED, call=calls[0]["call_id"] if calls else "none")
            if self.attempt(command, send) != ACKNOWLEDGED:
                time.sleep(self.random.uniform(0, _PAUSE))


def writer(part, kinds=MIXED):
    log = part.open()

    def state_of(chat):
        with suppress(Unavailable):
            return log.state(chat).model_dump()
        return {}

    part.send_for_ever(kinds, state_of, lambda command: outcome_of(log, command))


def racer(part):
    writer(part, RACING)


def server(part):
    os.environ["TUTORLOG_TOKEN"] = TOKEN
    sys.stdout = (part.folder / "server.out").open("w")
    while True:
        # It does not start while its database is away.
        status = _command_line("serve", "--db", part.db, "--port", "0")
        note(part.folder / "server.exits", {"status": status})
        time.sleep(_PAUSE)


def http_client(part):
    client = httpx.Client(headers=bearer(TOKEN), trust_env=False, timeout=30)
    announced = part.folder / "server.out"

    def address():
        while not (announced.exists() and (words := announced.read_text().split())[3:]):
            time.sleep(_PAUSE)
        return words[2]

    def state_of(chat):
        with suppress(httpx.TransportError):
            return client.get(f"{address()}/v1/chats/{chat}").json()
        return {}

    part.send_for_ever(MIXED, state_of, lambda c: outcome_over_http(client, address(), c))


def importer(part):
    """Imports through the command line, and erases every other chat again."""
    file = part.folder / f"{part.name}.json"

    def send(command):
        arguments = {"import": ["import", str(file)], "erase": ["erase", command["chat"]]}
        status = _command_line(*arguments[command["kind"]], "--db", part.db)
        return {"outcome": UNKNOWN if status else ACKNOWLEDGED}

    for number in count():
        chat = f"{part.name}-{number}"
        file.write_text(json.dumps(record_of(chat)))
        imported = part.attempt({"key": chat, "chat": chat, "kind": "import"}, send)
        if imported == ACKNOWLEDGED and number % 2:
            # Time for a reader to cache it.
            time.sleep(part.random.uniform(0, 5 * _PAUSE))
            part.attempt({"key": f"erase-{chat}", "chat": chat, "kind": "erase"}, send)


def healer(part):
    log = part.open()

    def damage_and_heal():
        database = connect(part.db, create=False, timeout=part.timeout)
        with closing(database), database.exclusively() as execute:
            execute("UPDATE tutorlog_chats SET message_count = -1 WHERE chat_id = ?", [DAMAGED])
            execute("DELETE FROM tutorlog_attempts WHERE chat_id = ?", [DAMAGED])
        return log.heal(part.random.choice([CHATS[::-1], None])).chats

    while True:
        # A repair elsewhere would hide a fault from the audit.
        for chat in _until_available(damage_and_heal):
            assert chat.chat_id == DAMAGED, f"heal found {chat}"
            assert not chat.error, chat.error
        with suppress(Unavailable):
            log.maintain()


def consumer(part):
    log, journal = part.open(), part.folder / "consumer.feed"
    after = max((page[-1][0] for page in entries(journal)), default=0)
    while True:
        page = _until_available(log.feed, after)
        if page.items:
            note(journal, [(entry.position, entry.chat_id, entry.version) for entry in page.items])
        after = page.next
        time.sleep(0 if page.items else _PAUSE)


def _until_available(action, *arguments):
    while True:
        try:
            return action(*arguments)
        except Unavailable:
            time.sleep(_PAUSE)


def _command_line(*arguments):
    """`tutorlog` in this process, so that kills land in its work and not in Python's start."""
    sys.argv = ["tutorlog", *arguments]
    try:
        main()
    except SystemExit as end:
        return end.code
