"""Copies a whole log from one database to another, row for row."""

from contextlib import closing
from dataclasses import dataclass

from ...domain.errors import StoreError
from .database import Database, Execute
from .feed import last_position
from .imports import mark_format_1_imports
from .schema import tables_in


@dataclass(frozen=True, slots=True)
class Copied:
    chats: int
    events: int
    # Positions up to this one mean the same in both databases.
    feed_position: int


def copy_log(source: Database, target: Database, now: int) -> Copied:
    """From one snapshot, in one transaction, with few rows in memory at a time.

    The source keeps its format. The target's tables are made in the same transaction, so a copy
    that fails leaves nothing that could pass for an empty log.
    """
    counts: dict[str, int] = {}
    source_format = source.format_of(source.query)
    with target.loading(source_format) as (execute, load):
        _require_empty(target, execute)
        with source.snapshot() as rows:
            for table in tables_in(source_format):
                columns = source.columns_of(table)
                wanted = f"expires_at > {now:d}" if table == "tutorlog_answers" else "TRUE"
                select = f"SELECT {', '.join(columns)} FROM {table} WHERE {wanted}"
                with closing(rows(select)) as selected:
                    counts[table] = load(table, columns, selected)
        if source_format == 1 < target.format_of(execute):
            # The target had its tables already, so no migration will see these rows.
            mark_format_1_imports(execute)
        return Copied(counts["tutorlog_chats"], counts["tutorlog_events"], last_position(execute))


def _require_empty(target: Database, execute: Execute) -> None:
    tables = tables_in(target.format_of(execute))
    if any(execute(f"SELECT 1 FROM {table} LIMIT 1") for table in tables):
        raise StoreError(f"{target.name}: the target is not empty; copy into a new database")
