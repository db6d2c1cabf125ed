"""`copy` and `distribute`: the commands that move a whole database."""

from contextlib import closing
from typing import Annotated

import typer

from ...domain.errors import InvalidInput
from ..api.log import TutorLog
from ..clock import now_ms
from ..store.application import DEFAULT_TIMEOUT
from ..store.connect import connect, connect_to_load, is_postgres
from ..store.copy import copy_log
from ..store.postgres import citus
from .options import DB, Database
from .terminal import counted, safe, say


def copy(
    source: Annotated[
        str, typer.Argument(metavar="SOURCE", help="A SQLite path or a postgresql:// URL.")
    ],
    target: Annotated[
        str, typer.Argument(metavar="TARGET", help="The same, for a new or empty database.")
    ],
) -> None:
    """Copy a whole log, feed positions included: to move it, back it up or restore it."""
    with (
        closing(connect(source, create=False, timeout=DEFAULT_TIMEOUT, migrate=False)) as old,
        connect_to_load(target, timeout=DEFAULT_TIMEOUT) as new,
    ):
        copied = copy_log(old, new, now_ms())
    # Opening it refolds the chats of an older format, which a reader of its tables cannot do.
    TutorLog(target, create=False).close()
    say(
        f"Copied {counted(copied.chats, 'chat')} and {counted(copied.events, 'event')} to "
        f"{safe(new.name)}. The feed is the same up to position {copied.feed_position}."
    )


def distribute(
    db: Database = DB,
    worker: Annotated[
        list[str] | None,
        typer.Option(metavar="HOST:PORT", help="A worker to add to the cluster. Repeat for more."),
    ] = None,
    shards: Annotated[
        int, typer.Option(ge=1, le=64_000, help="How many shards. Only the first run sets it.")
    ] = 32,
) -> None:
    """Spread a new or an existing database over a Citus cluster. Safe to repeat."""
    if not is_postgres(db):
        raise InvalidInput("--db must be the postgresql:// URL of a Citus coordinator")
    workers = [citus.worker_address(given) for given in worker or ()]
    with closing(connect(db, create=True, timeout=DEFAULT_TIMEOUT)) as database:
        cluster = citus.distribute(database, workers, shards)
    say(
        f"{safe(database.name)} is distributed by chat id: {counted(cluster.shards, 'shard')}, "
        f"{counted(cluster.workers, 'worker')}."
    )
