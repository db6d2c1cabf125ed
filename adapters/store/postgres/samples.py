"""ANALYZE copies samples of a column into pg_stats, out of erasure's reach.

So none are taken of text, whichever migration added it.
"""

from ....domain.errors import StoreError
from ..database import Execute, Rows
from ..schema import CHAT_TABLES, DATA_TABLES
from .citus import shard_count


def sampled_columns(execute: Execute) -> Rows:
    """Each table that has some, and the clauses that stop it. Erasure keeps ids and types."""
    return execute(
        "SELECT CAST(CAST(attrelid AS regclass) AS text), "
        "string_agg(format('ALTER %I SET STATISTICS 0', attname), ', ') FROM pg_attribute "
        "WHERE attrelid = ANY (CAST(CAST(? AS text[]) AS regclass[])) "
        "AND atttypid = CAST('text' AS regtype) AND attstattarget IS DISTINCT FROM 0 "
        "AND attname NOT IN ('chat_id', 'type') GROUP BY attrelid",
        [list(DATA_TABLES)],
    )


def stop_sampling(execute: Execute) -> None:
    """On Citus it needs a transaction of its own, as shards are reached over other connections.

    The coordinator goes last, so that work which was cut off is found and done again.
    """
    tables = sampled_columns(execute)
    if shard_count(execute):
        for table, stop in tables:
            if table not in CHAT_TABLES:
                continue
            if failures := execute(
                "SELECT result FROM run_command_on_shards"
                "(CAST(CAST(? AS text) AS regclass), CAST(? AS text)) WHERE NOT success",
                [table, f"ALTER TABLE %s {stop}"],
            ):
                raise StoreError(f"a shard of {table} cannot be migrated: {failures[0][0]}")
        execute("SET LOCAL citus.enable_ddl_propagation = off")
    for table, stop in tables:
        execute(f"ALTER TABLE {table} {stop}")
