"""Each part of the campaign, set up on a database of its own. All give counts and violations."""

import subprocess
import sys
import tempfile

from support.postgres import postgres_server

from . import faults
from .audit import audit
from .disk import small_disk
from .sabotage import SABOTAGES
from .stage import staged


def run(fault, db, seed, *arguments, sabotage=None):
    with staged(db, seed, sabotage) as stage:
        fault(stage, *arguments)
        audit(stage)
    return stage.counts, stage.violations


def restarts(seed, times):
    with postgres_server() as postgres:
        return run(faults.restarts, postgres.url, seed, times, postgres)


def full_disks(store, seed, times):
    with small_disk() as disk:
        if store == "sqlite":
            return run(faults.full_disks, str(disk / "chats.db"), seed, times, disk)
        with postgres_server(under=disk) as postgres:
            return run(faults.full_disks, postgres.url, seed, times, disk, postgres)


def sabotaged(sabotage, db, seed, kills):
    """Here the violation is to find none of the expected kind."""
    kind, actors = SABOTAGES[sabotage]
    _, found = run(faults.kills, db, seed, kills, actors, sabotage=sabotage)
    caught = sum(violation.startswith(kind) for violation in found)
    return {f"caught as {kind}": caught}, [] if caught else [f"unnoticed: {sabotage.__name__}"]


def fuzzed(name, db, seed, runs):
    """An input that fails is left in the working directory, as crash-*."""
    with tempfile.TemporaryDirectory() as corpus:
        options = [f"-seed={seed}", f"-runs={runs}", "-max_len=20000", "-timeout=20"]
        command = [sys.executable, "-m", "soak.fuzz", name, db, corpus, *options]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        return {}, [f"crashed: {done.stdout.lstrip('.')}{done.stderr[-2000:]}"]
    return {"inputs": runs, "chats stored": done.stdout.count(".")}, []
