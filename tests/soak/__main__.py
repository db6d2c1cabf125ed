"""Runs the whole campaign, or the parts that are named, and prints a line for each."""

import argparse
import logging
import os
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from functools import partial

from support.postgres import fresh_database, postgres_server

from . import campaign, faults, providers
from .disk import CannotMount
from .limits import FULL_CHATS, older_chat, past_the_limits, within_the_limits
from .sabotage import SABOTAGES
from .seeds import SEEDS

_MOST_SHOWN = 10


@contextmanager
def _database(store):
    with ExitStack() as stack:
        if store == "sqlite":
            yield f"{stack.enter_context(tempfile.TemporaryDirectory())}/chats.db"
        else:
            url = os.environ.get("TUTORLOG_TEST_DB") or stack.enter_context(postgres_server()).url
            yield stack.enter_context(fresh_database(url))


def _parts(seed, scale):
    """Pairs of a name and what to call."""

    def times(usual):
        return max(1, round(usual * scale))

    def on(store, part, subject, usual):
        with _database(store) as db:
            return part(subject, db, seed, times(usual))

    for store in ("sqlite", "postgres"):
        yield f"kills {store}", partial(on, store, campaign.run, faults.kills, 250)
        yield f"races {store}", partial(on, store, campaign.run, faults.races, 4000)
        yield f"forks {store}", partial(on, store, campaign.run, faults.forks, 150)
        yield f"cancellations {store}", partial(on, store, campaign.run, faults.cancellations, 2000)
        yield f"disk {store}", partial(campaign.full_disks, store, seed, times(5))
        for sabotage in SABOTAGES:
            name = f"sabotage {store} {sabotage.__name__}"
            yield name, partial(on, store, campaign.sabotaged, sabotage, 20)
        for name in SEEDS:
            yield f"fuzz {store} {name}", partial(on, store, campaign.fuzzed, name, 2500)
    for api in providers.PROTOCOLS:
        yield f"providers {api}", partial(providers.provider_faults, api, seed, times(100))
        yield f"window {api}", partial(providers.long_chat, api, seed, times(5000))
    yield "locks sqlite", partial(on, "sqlite", campaign.run, faults.locks, 10)
    yield "cuts postgres", partial(on, "postgres", campaign.run, faults.cuts, 200)
    yield "restarts postgres", partial(campaign.restarts, seed, times(10))
    for store, shape, way in FULL_CHATS:
        part = partial(within_the_limits, shape, way, partial(_database, store))
        yield f"limits {store} {shape}", part
    yield "limits sqlite older chat", partial(older_chat, partial(_database, "sqlite"))
    yield "limits passed", past_the_limits


def main():
    parser = argparse.ArgumentParser(prog="soak", description=__doc__)
    parser.add_argument("words", nargs="*", help="run the parts whose names have all of these")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of faults")
    given = parser.parse_args()
    parts = [p for p in _parts(given.seed, given.scale) if set(given.words) <= set(p[0].split())]
    if not parts:
        parser.error("no part has such a name")
    # Failed turns are the point here, and would otherwise each print a line.
    logging.getLogger("tutorlog").addHandler(logging.NullHandler())
    failed = False
    for name, part in parts:
        start = time.monotonic()
        try:
            counts, violations = part()
        except CannotMount as error:
            print(f"{name}: NOT RUN: {error}")
            failed = True
            continue
        listed = ", ".join(f"{number:,} {what}" for what, number in sorted(counts.items()))
        verdict = f"{len(violations)} VIOLATIONS" if violations else "ok"
        print(f"{name}: {verdict} in {time.monotonic() - start:.0f} s: {listed}", flush=True)
        for violation in violations[:_MOST_SHOWN]:
            print(f"  {violation}")
        failed |= bool(violations)
    return failed


if __name__ == "__main__":
    sys.exit(main())
