"""The command line, as whole processes."""

import os
import secrets
import subprocess
import sys
from functools import partial
from pathlib import Path

from msgspec import json

from tests.support.databases import sql

from ..checks import expect
from ..contenders import OURS
from ..harness import time_calls
from ..report import Line, size
from ..workload import Author

_TUTORLOG = str(Path(sys.executable).with_name("tutorlog"))
# A child's peak starts at its parent's size, so the command needs a small parent.
_PRINT_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
unit = 1 if sys.platform == "darwin" else 1024
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * unit)
"""


def _run(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout


def _start_serving(db):
    command = [_TUTORLOG, "serve", "--port", "0", "--db", db]
    environment = {**os.environ, "TUTORLOG_TOKEN": secrets.token_urlsafe()}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as server:
        announcement = server.stdout.readline()
        server.kill()
    expect(OURS, "announcement", announcement.split()[:2], ["Serving", "on"])


def _write_records(path, count, length):
    author = Author("commands")
    with path.open("wb") as file:
        for number in range(count):
            file.write(json.encode(author.chat(f"{path.stem}-{number}", length).record) + b"\n")
    return str(path)


async def peak_memory(bench):
    few = bench.scale.of(500)
    peaks = {}
    for count in (few, 10 * few):
        records = _write_records(bench.folder / "memory.jsonl", count, 20)
        with bench.store.database() as db:
            for command in (["import", records], ["heal"]):
                peak = _run(sys.executable, "-c", _PRINT_PEAK, _TUTORLOG, *command, "--db", db)
                peaks[command[0], count] = int(peak)
            stored = sql(db, "SELECT count(*) FROM tutorlog_chats")
            expect(OURS, "number of chats", stored, [(count,)])
    for name in ("import", "heal"):
        work, against = f"Peak memory of `{name}`, {10 * few:,} chats", f"itself at {few:,}"
        yield Line(work, peaks[name, 10 * few], against, peaks[name, few], within=1.3, unit=size)


async def start_up(bench):
    small = _write_records(bench.folder / "small.jsonl", 1, 20)
    large = _write_records(bench.folder / "large.jsonl", 1, 2000)
    rounds = bench.scale.slow_rounds
    doomed = _write_records(bench.folder / "doomed.jsonl", rounds, 20)
    with bench.store.database() as db:

        def command(*arguments):
            return partial(_run, _TUTORLOG, *arguments, "--db", db)

        def repair(path):
            _run(_TUTORLOG, "repair", path, "--out", bench.folder / secrets.token_hex())

        command("import", small, large, doomed, "--learner", "l-17")()
        erasures = (command("erase", f"doomed-{number}") for number in range(rounds))
        calls = {
            "`python -c pass`, for scale": partial(_run, sys.executable, "-c", "pass"),
            "`import tutorlog`": partial(_run, sys.executable, "-c", "import tutorlog"),
            "`tutorlog --help`": partial(_run, _TUTORLOG, "--help"),
            "`tutorlog inspect`, 20 messages": partial(_run, _TUTORLOG, "inspect", small),
            "`tutorlog inspect`, 2,000 messages": partial(_run, _TUTORLOG, "inspect", large),
            "`tutorlog import`, 20 messages again": command("import", small),
            "`tutorlog repair`, 20 messages": partial(repair, small),
            "`tutorlog repair`, 2,000 messages": partial(repair, large),
            "`tutorlog list`": command("list"),
            "`tutorlog list --search`": command("list", "--search", "algebra"),
            "`tutorlog progress`": command("progress", "l-17"),
            "`tutorlog usage`": command("usage"),
            "`tutorlog show`, 20 messages": command("show", "small-0"),
            "`tutorlog transcript`, 20 messages": command(
                "transcript", "small-0", "--format", "openai"
            ),
            "`tutorlog export`, 2,000 messages": command("export", "large-0"),
            "`tutorlog heal`, 20 messages": command("heal", "small-0"),
            "`tutorlog erase`, 20 messages": lambda: next(erasures)(),
            "`tutorlog serve`, until it listens": partial(_start_serving, db),
        }
        times = await time_calls(calls, rounds)
    for work, seconds in times.items():
        yield Line(work, seconds)
