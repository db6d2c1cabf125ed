"""A script of `tests/node` as one process, whose exported functions a test calls."""

import json
import shutil
import subprocess
from contextlib import contextmanager

from .needs import ROOT, need

PROJECT = ROOT / "tests" / "node"


class ThrownError(Exception):
    """What the function threw."""


def need_node():
    need(shutil.which("node"), "Node.js")
    need((PROJECT / "node_modules").is_dir(), "tests/node/node_modules (`make test` installs it)")


@contextmanager
def node(script):
    """Gives `run(name, *arguments)`. Arguments and answers are JSON."""
    need_node()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(["node", "serve.js", script], cwd=PROJECT, **pipes) as process:

        def run(name, *arguments):
            print(json.dumps([name, *arguments]), file=process.stdin, flush=True)
            answer = json.loads(process.stdout.readline())
            if "thrown" in answer:
                raise ThrownError(answer["thrown"])
            return answer.get("value")

        try:
            yield run
        finally:
            process.kill()
