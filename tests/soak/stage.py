"""Starts and kills a campaign's processes around one database."""

import multiprocessing
import os
import random
import signal
import tempfile
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

from tutorlog import TutorLog

from .actors import Part
from .commands import CHATS, HOSTED, ROLES
from .journal import ACKNOWLEDGED, entries

# Forking from a process that has the modules loaded makes a restart take milliseconds.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["soak.stage", "tutorlog.adapters.http.app"])
_PATIENCE = 60


class Stage:
    def __init__(self, db, folder, seed, sabotage):
        self.db, self.folder, self._sabotage = db, folder, sabotage
        self.random = random.Random(seed)
        self.counts = Counter()
        self.violations = []
        self.running = {}
        self._started = 0

    def start(self, *actors, db=None, timeout=15):
        for actor in actors:
            self._started += 1
            name, own = f"{actor.__name__}{self._started}", random.Random(self.random.random())
            part = Part(name, db or self.db, self.folder, own, timeout)
            process = PROCESSES.Process(target=_play, args=(actor, part, self._sabotage))
            process.start()
            self.running[name] = (actor, process)

    def kill(self, name):
        actor, process = self.running.pop(name)
        # One that forks leads a group, which its children are in.
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.join()
        if process.exitcode != -signal.SIGKILL:
            output = (self.folder / f"{name}.out").read_text()
            self.violations.append(f"crashed: {name}: {output[-2000:]}")
        process.close()
        return actor

    def kill_all(self):
        for name in list(self.running):
            self.kill(name)

    def pause(self, longest):
        time.sleep(self.random.uniform(0, longest))

    def wait_for(self, what, condition):
        deadline = time.monotonic() + _PATIENCE
        while not condition():
            if time.monotonic() > deadline:
                self.violations.append(f"stuck: waited {_PATIENCE} s for {what}")
                return
            time.sleep(0.05)

    def wait_for_progress(self, commands=1):
        """Until each running client has had more commands acknowledged, with no restart."""
        clients = [name for name in self.running if not name.startswith(_SEND_NO_COMMANDS)]
        for name, before in [(name, self._acknowledged(name)) for name in clients]:
            self.wait_for(
                name, lambda n=name, goal=before + commands: self._acknowledged(n) >= goal
            )

    def wait_for_entries(self, journal, goal):
        """Until the journal has that many, it has stopped growing or a process has ended."""

        def noted():
            return sum(1 for _ in entries(self.folder / journal))

        def has_crashed():
            return not all(process.is_alive() for _, process in self.running.values())

        while (before := noted()) < goal and not has_crashed() and not self.violations:
            self.wait_for(journal, lambda n=before: noted() > n or has_crashed())

    def wait_for_error(self, words):
        def causes():
            return (entry.get("cause", "") for entry in entries(*self.folder.glob("*.commands")))

        def told():
            return sum(words in cause and "\n" not in cause for cause in causes())

        before = told()
        self.wait_for(f"an error that says {words!r}", lambda: told() > before)

    def _acknowledged(self, name):
        journal = entries(self.folder / f"{name}.commands")
        return sum(entry.get("outcome") == ACKNOWLEDGED for entry in journal)


_SEND_NO_COMMANDS = ("server", "healer", "consumer", "reader")


@contextmanager
def staged(db, seed, sabotage=None):
    with TutorLog(db) as log:
        for chat in CHATS:
            log.start_chat(id=chat, tool_roles=ROLES if chat == HOSTED else None)
    with tempfile.TemporaryDirectory(prefix="tutorlog-soak-") as folder:
        stage = Stage(db, Path(folder), seed, sabotage)
        try:
            yield stage
        finally:
            stage.kill_all()


def _play(actor, part, sabotage):
    if actor.__name__.endswith("forker"):
        os.setpgid(0, 0)
    # A thread that fails is a crash too.
    threading.excepthook = lambda failure: (threading.__excepthook__(failure), os._exit(1))
    with (part.folder / f"{part.name}.out").open("w") as output:
        for stream in (1, 2):
            os.dup2(output.fileno(), stream)
    if sabotage:
        sabotage()
    actor(part)
