"""Whose a chat is, and whose rows a query is about."""

from contextlib import suppress
from typing import Any

from msgspec import DecodeError, Struct, json

from .database import Database
from .rows import from_column, to_column


class _First(Struct):
    tenant: str | None = None


def within(
    tenant: str | None, learner: str | None, prefix: str = ""
) -> tuple[list[str], list[Any]]:
    """Conditions and their values. A learner's id means somebody only within one tenant."""
    if learner is None:
        return ([], []) if tenant is None else ([f"{prefix}tenant = ?"], [to_column(tenant)])
    # A learner has few rows and a tenant has many, so keep the planner off the tenant.
    conditions = [f"{prefix}learner = ?", f"{prefix}tenant || '' "]
    conditions[1] += "IS NULL" if tenant is None else "= ?"
    return conditions, [to_column(name) for name in (learner, tenant) if name is not None]


def tenant_of(database: Database, chat_id: str) -> str | None:
    """By the chat's first event or, if that is damaged, its row. An erased chat keeps it."""
    key = [to_column(chat_id)]
    first = "SELECT type, data FROM tutorlog_events WHERE chat_id = ? ORDER BY version LIMIT 1"
    for event_type, data in database.query(first, key):
        if event_type in ("ChatStarted", "ChatErased"):
            with suppress(DecodeError):
                return json.decode(data, type=_First).tenant
    rows = database.query("SELECT tenant FROM tutorlog_chats WHERE chat_id = ?", key)
    return next((tenant and from_column(tenant) for (tenant,) in rows), None)


def owner_of(database: Database, chat_id: str) -> tuple[str | None, str | None] | None:
    """The tenant and the learner of a chat that exists, even if it cannot be replayed."""
    sql = "SELECT learner FROM tutorlog_chats WHERE chat_id = ? AND NOT erased"
    for (learner,) in database.query(sql, [to_column(chat_id)]):
        return tenant_of(database, chat_id), learner and from_column(learner)
    return None
