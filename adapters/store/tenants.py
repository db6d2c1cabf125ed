"""Whose rows a query is about."""

from typing import Any

from .rows import to_column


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
