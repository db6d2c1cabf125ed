"""`progress`, `skills` and `usage`."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import Annotated, TypeVar

import typer

from ...domain.errors import InvalidInput
from ...projections.model import ReadModel
from ...projections.usage import Usage
from ..api.log import TutorLog
from ..store.totals import UsageBy
from .options import DB, Database, Json, Learner, Tenant
from .terminal import brief, say, say_json

T = TypeVar("T", bound=ReadModel)

_WIDEST_COLUMN = 60
_TIME = "A date, or a date and time, in ISO 8601. Without a zone it is UTC."

Time = Annotated[str | None, typer.Option(metavar="TIME", help=_TIME)]


def progress(
    learner: Annotated[str, typer.Argument(metavar="LEARNER", help="The learner's id.")],
    db: Database = DB,
    json: Json = False,
    tenant: Tenant = None,
    at: Time = None,
) -> None:
    """Show a learner's skills, soonest due first."""
    with TutorLog(db, create=False) as log:
        found = log.progress(learner, tenant=tenant, at=_moment(at, "--at"))
    _print(
        found,
        ["SKILL", "ATTEMPTS", "SOLVED", "LAST OUTCOME", "RECALL", "DUE (UTC)"],
        lambda s: [
            *(s.skill, s.attempts, s.solved, s.last_outcome),
            *(f"{s.recall:.0%}", f"{s.due_at:%Y-%m-%d %H:%M}"),
        ],
        json=json,
        if_none="No concluded attempts name a skill.",
    )


def skills(db: Database = DB, json: Json = False, tenant: Tenant = None) -> None:
    """Show each skill's results across learners."""
    with TutorLog(db, create=False) as log:
        found = log.skills(tenant=tenant)
    _print(
        found,
        ["SKILL", "LEARNERS", "ATTEMPTS", "SOLVED", "MISSES"],
        lambda s: [
            *(s.skill, s.learners, s.attempts, s.solved),
            ", ".join(f"{name} {count:,}" for name, count in s.miss_classes.items()),
        ],
        json=json,
        if_none="No concluded attempts name a skill.",
    )


def usage(
    by: Annotated[UsageBy, typer.Option(help="What to sum by.")] = "model",
    db: Database = DB,
    json: Json = False,
    learner: Learner = None,
    tenant: Tenant = None,
    since: Time = None,
    until: Time = None,
) -> None:
    """Show the models' steps, tokens and cost, from --since to just before --until."""
    span = _moment(since, "--since"), _moment(until, "--until")
    with TutorLog(db, create=False) as log:
        found = log.usage(by, learner=learner, tenant=tenant, since=span[0], until=span[1])
    has_tenants = any(each.tenant for each in found)
    tokens = ["INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE"]
    _print(
        found,
        [*["TENANT"] * has_tenants, by.upper(), "STEPS", *tokens, "COST (USD)"],
        lambda u: [
            *[u.tenant or "-"] * has_tenants,
            *(u.key or "-", u.steps, u.input_tokens, u.output_tokens),
            *(u.cache_read_tokens, u.cache_write_tokens, _cost(u)),
        ],
        json=json,
        if_none="No steps.",
    )


def _cost(spent: Usage) -> str:
    if spent.cost is None:
        return "unknown"
    return f"{'at least ' if spent.unpriced_steps else ''}{spent.cost:,.4f}"


def _moment(given: str | None, option: str) -> datetime | None:
    try:
        return None if given is None else datetime.fromisoformat(given)
    except ValueError:
        raise InvalidInput(f"invalid {option}: write a time such as 2026-10-03T09:00") from None


def _print(
    found: Iterable[T],
    header: Sequence[str],
    cells_of: Callable[[T], Sequence[str | int]],
    *,
    json: bool,
    if_none: str,
) -> None:
    if json:
        for each in found:
            say_json(each.model_dump_json())
        return
    if not (rows := [cells_of(each) for each in found]):
        say(if_none)
        return
    sides = [str.rjust if type(cell) is int else str.ljust for cell in rows[0]]
    texts = [
        [brief(cell, _WIDEST_COLUMN) if isinstance(cell, str) else f"{cell:,}" for cell in row]
        for row in [header, *rows]
    ]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    heading, *lines = (
        "  ".join(pad(c, width) for pad, c, width in zip(sides, row, widths, strict=True)).rstrip()
        for row in texts
    )
    say(typer.style(heading, bold=True), *lines)
