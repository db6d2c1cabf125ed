"""Spreads a PostgreSQL database over a Citus cluster, by chat id.

The feed's table stays on the coordinator: Citus has no snapshot across servers, so a reader of a
distributed one could see a position before an earlier one.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from ....domain.errors import InvalidInput, StoreError, Unavailable
from ..database import Database, Execute
from ..schema import CHAT_TABLES

_EXTENSION = "CREATE EXTENSION IF NOT EXISTS citus"
_WORKERS = "SELECT count(*) FROM citus_get_active_worker_nodes()"


@dataclass(frozen=True, slots=True)
class Cluster:
    workers: int
    shards: int


def worker_address(given: str) -> tuple[str, int]:
    host, _, port = given.rpartition(":")
    if not (host and port.isdecimal() and len(port) <= 5 and 0 < int(port) < 2**16):
        raise InvalidInput(f"invalid worker {given!r}: expected HOST:PORT")
    return host.strip("[]"), int(port)


def distribute(database: Database, workers: Sequence[tuple[str, int]], shards: int) -> Cluster:
    """Safe to repeat. Commands wait while the rows move, and all of them move or none."""
    with database.exclusively() as execute:
        execute(_EXTENSION)
    for host, port in workers:
        with database.exclusively() as execute:
            _add_worker(execute, host, port)
    with database.exclusively() as execute:
        ((worker_count,),) = execute(_WORKERS)
        if not worker_count:
            # Citus would put the shards on the coordinator, and then refuse to add a worker.
            raise StoreError(f"{database.name}: Citus has no workers; name them with --worker")
        if not shard_count(execute):
            _distribute_tables(execute, shards)
    with database.exclusively() as execute:
        distribute_write(execute)
        return Cluster(worker_count, shard_count(execute))


def distribute_write(execute: Execute) -> None:
    """The whole write then runs on the chat's worker, in one round trip."""
    execute(
        "SELECT create_distributed_function"
        "('tutorlog_write'::regproc::regprocedure, 'chat', colocate_with => 'tutorlog_chats')"
    )


def shard_count(execute: Execute) -> int:
    """Zero for a database that is not distributed."""
    if not execute("SELECT 1 FROM pg_extension WHERE extname = 'citus'"):
        return 0
    sql = "SELECT count(*) FROM pg_dist_shard WHERE logicalrelid = to_regclass('tutorlog_events')"
    return execute(sql)[0][0]


def _add_worker(execute: Execute, host: str, port: int) -> None:
    # Through the coordinator, which may be the only one that can reach the worker.
    ((succeeded, result),) = execute(
        "SELECT success, result FROM master_run_on_worker"
        "(ARRAY[CAST(? AS text)], ARRAY[CAST(? AS integer)], ARRAY[CAST(? AS text)], false)",
        [host, port, _EXTENSION],
    )
    if not succeeded:
        cause = result.partition("\n")[0]
        raise Unavailable(
            f"worker {host}:{port}: {cause}; it needs Citus and a database of the same name"
        )
    execute("SELECT citus_add_node(?, CAST(? AS integer))", [host, port])


def _distribute_tables(execute: Execute, shards: int) -> None:
    first, *others = CHAT_TABLES
    # In the order in which a command takes them, so that the two cannot deadlock.
    execute(f"LOCK {', '.join(CHAT_TABLES)}")
    # Citus distributes no table that has triggers.
    guards = execute(
        "SELECT quote_ident(tgname), pg_get_triggerdef(oid) FROM pg_trigger "
        "WHERE tgrelid = 'tutorlog_events'::regclass AND NOT tgisinternal"
    )
    for name, _ in guards:
        execute(f"DROP TRIGGER {name} ON tutorlog_events")
    execute(
        "SELECT create_distributed_table(?, 'chat_id', colocate_with => 'none', shard_count => ?)",
        [first, shards],
    )
    for table in others:
        execute("SELECT create_distributed_table(?, 'chat_id', colocate_with => ?)", [table, first])
    for table in CHAT_TABLES:
        # The coordinator would keep a hidden copy of every row, out of erasure's reach.
        execute("SELECT truncate_local_data_after_distributing_table(?)", [table])
    # Triggers are unsafe if they look beyond their own shard, and ours look at one chat.
    execute("SET LOCAL citus.enable_unsafe_triggers = on")
    for _, trigger in guards:
        execute(trigger)
