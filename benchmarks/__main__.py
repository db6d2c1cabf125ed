import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import uvloop

from .contenders import RIVALS
from .harness import FULL, QUICK, Bench
from .report import setting, store_tables
from .rows import ROWS, WITHOUT_A_STORE, measure
from .stores import open_store

STORES = ["sqlite", "postgres"]


def some_of(choices):
    def names(text):
        if unknown := set(text.split(",")) - {*choices, ""}:
            raise argparse.ArgumentTypeError(f"unknown: {', '.join(sorted(unknown))}")
        return [name for name in choices if name in text.split(",")]

    described = f"comma-separated, from: {', '.join(choices)}"
    return {"type": names, "default": list(choices), "help": described}


def main():
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description="Time tutorlog beside its peers. PostgreSQL is TUTORLOG_TEST_DB or a throwaway "
        "server. Files go to TMPDIR, which should be on a real disk.",
    )
    parser.add_argument("--only", metavar="ROWS", **some_of(ROWS))
    parser.add_argument("--store", metavar="STORES", **some_of(STORES))
    parser.add_argument("--rivals", metavar="NAMES", **some_of(RIVALS))
    parser.add_argument("--quick", action="store_true", help="fewer rounds, a tenth of the data")
    options = parser.parse_args()

    # A developer's own settings could point the server at a paid model.
    for name in list(os.environ):
        if name.startswith("TUTORLOG_") and not name.startswith("TUTORLOG_TEST_"):
            del os.environ[name]

    versions = []
    with tempfile.TemporaryDirectory(prefix="tutorlog-bench-") as name:
        folder = Path(name)
        for kind in options.store:
            with open_store(kind, folder) as store:
                bench = Bench(store, QUICK if options.quick else FULL, options.rivals, folder)
                lines = []
                # Those that need no database run beside the first one only.
                done = WITHOUT_A_STORE if versions else ()
                for row in (row for row in options.only if row not in done):
                    started = time.monotonic()
                    lines += uvloop.run(measure(row, bench))
                    print(f"{kind} {row}: {time.monotonic() - started:.0f} s", file=sys.stderr)
                print(store_tables(store.name, lines), flush=True)
                versions.append(store.version)
        print(setting(versions, folder))


if __name__ == "__main__":
    main()
