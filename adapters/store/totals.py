"""Progress, skills and usage: from the kept sums where they serve, or else from chats' rows."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal
from operator import add, mul
from typing import Any, Literal, get_args

from ...domain.errors import InvalidInput
from ...domain.values import moment_of
from ...projections.model import Page
from ...projections.progress import Review, SkillProgress, SkillResults, progress_of
from ...projections.usage import Usage
from . import sums
from .database import Database, Rows
from .paging import cut, key_cursor, names_in, page_size
from .rows import from_column
from .tallies import CONCLUDED, results_by, steps_by
from .tenants import within

UsageBy = Literal["learner", "chat", "model", "day"]

# A history without times was practised when its chat began.
_CLOSED_AT = (
    "coalesce(a.closed_at, a.posed_at, "
    "(SELECT created_at FROM tutorlog_chats c WHERE c.chat_id = a.chat_id), 0)"
)
_OWNERS = {"learner": ["c.tenant", "c.learner"], "chat": ["c.tenant", "c.chat_id"]}
_FAR_MS = 2**62


def progress(
    database: Database, learner: str, tenant: str | None, at: datetime
) -> list[SkillProgress]:
    where, values = within(tenant, learner, "a.")
    rows = database.query(
        f"SELECT {_CLOSED_AT}, a.chat_id, a.closed_position, s.skill, a.outcome, a.solved, "
        "a.arguments IS NULL AND a.outcome = 'solvedWithHints', a.miss_class, a.retest "
        f"FROM {' AND '.join([CONCLUDED, *where])} ORDER BY 1, 2, 3",
        values,
    )
    reviews = (
        Review(from_column(skill), when, from_column(outcome), solved, hinted, _text(miss), retest)
        for when, _, _, skill, outcome, solved, hinted, miss, retest in rows
    )
    return progress_of(reviews, at)


def skills(database: Database, tenant: str | None) -> list[SkillResults]:
    if (kept := sums.read(database, "skills", tenant)) is not None:
        rows = [(*row[:2], *row[4:7]) for row in kept]
    else:
        where, values = within(tenant, None, "a.")
        by_learner = results_by("s.skill, a.tenant, a.learner", where)
        by_miss = results_by("s.skill, a.miss_class", [*where, "a.miss_class IS NOT NULL"])
        # One statement, so that its two halves see the same attempts.
        rows = database.query(
            "SELECT skill, NULL, sum(attempts), sum(solved), count(learner) "
            f"FROM ({by_learner}) AS l GROUP BY skill UNION ALL SELECT *, 0 FROM ({by_miss}) AS m",
            values * 2,
        )
    misses = defaultdict[str, Counter[str]](Counter)
    for skill, miss_class, attempts, _, _ in rows:
        if miss_class is not None:
            misses[skill][from_column(miss_class)] = int(attempts)
    found = [
        SkillResults(
            skill=from_column(skill),
            learners=learners,
            attempts=attempts,
            solved=solved,
            miss_classes=dict(sorted(misses[skill].items(), key=lambda m: (-m[1], m[0]))),
        )
        for skill, miss_class, attempts, solved, learners in rows
        if miss_class is None
    ]
    return sorted(found, key=lambda results: results.skill)


@dataclass(slots=True)
class _Sum:
    # Steps, then the four kinds of token.
    counts: list[int] = field(default_factory=lambda: [0] * 5)
    cost: Decimal = Decimal(0)
    priced_steps: int = 0


def usage(
    database: Database,
    by: UsageBy,
    learner: str | None,
    tenant: str | None,
    since: datetime | None,
    until: datetime | None,
    limit: int | None,
    cursor: str | None,
) -> Page[Usage]:
    from ..prices import PRICE_PERIOD_MS, PriceList

    if by not in get_args(UsageBy):
        raise InvalidInput(f"invalid by: must be one of {', '.join(get_args(UsageBy))}")
    span = _millis(since), _millis(until)
    after = None if cursor is None else names_in(cursor)
    size = None if limit is None else page_size(limit)
    rows = _kept_steps(database, tenant, *span) if learner is None and by not in _OWNERS else None
    if rows is None:
        rows = _steps(database, _OWNERS.get(by, []), learner, tenant, span, after, size)
    prices, totals = PriceList(), defaultdict[tuple[Any, ...], _Sum](_Sum)
    for row in rows:
        (provider, model, period, tier), counts, key = row[:4], [*map(int, row[4:9])], row[9:]
        if by == "day":
            key = (None, moment_of(period * PRICE_PERIOD_MS).date().isoformat())
        total = totals[key or (None, model)]
        total.counts = [*map(add, total.counts, counts)]
        if model and tier is not None and (rates := prices.rates(provider, model, period, tier)):
            total.cost += sum(map(mul, rates, counts))
            total.priced_steps += counts[0]
    keys = sorted((key for key in totals if not after or _place(key) > after), key=_place)
    rest = cut(keys, size or len(keys), lambda key: key_cursor(*_place(key)), is_full=False)
    found = [_usage_of(_text(key), _text(of), totals[of, key]) for of, key in keys]
    return Page(items=found, next_cursor=rest)


def _millis(instant: datetime | None) -> int | None:
    return instant and -((moment_of(0) - instant) // timedelta(milliseconds=1))


def _kept_steps(
    database: Database, tenant: str | None, since: int | None, until: int | None
) -> Rows | None:
    """The sums serve only whole days."""
    from ..prices import DAY_MS, PRICE_PERIOD_MS

    if any(end is not None and (end <= 0 or end % DAY_MS) for end in (since, until)):
        return None
    periods = range((since or -_FAR_MS) // PRICE_PERIOD_MS, (until or _FAR_MS) // PRICE_PERIOD_MS)
    return sums.read(database, "steps", tenant, periods)


def _steps(
    database: Database,
    owner: list[str],
    learner: str | None,
    tenant: str | None,
    span: tuple[int | None, int | None],
    after: tuple[str, str] | None,
    size: int | None,
) -> Rows:
    where, values = within(tenant, learner, "c.")
    timely: list[str] = []
    for condition, millis in zip(("made_at >= ?", "made_at < ?"), span, strict=True):
        if millis is not None:
            timely.append(condition)
            values.append(millis)
    if owner and size:
        # There can be as many as there are chats, so only those of the page are summed.
        names = ", ".join(
            f"coalesce({name}, '') COLLATE {database.by_code_point}" for name in owner
        )
        if after:
            where, values = [f"({names}) > (?, ?)", *where], [*after, *values]
        own = " AND ".join(["SELECT 1 FROM tutorlog_steps s WHERE s.chat_id = c.chat_id", *timely])
        for last in database.query(
            f"SELECT DISTINCT {names} FROM tutorlog_chats c "
            f"WHERE {' AND '.join([*where, f'EXISTS ({own})'])} ORDER BY 1, 2 LIMIT 1 OFFSET ?",
            [*values, size],
        ):
            where, values = [f"({names}) <= (?, ?)", *where], [*last, *values]
    return database.query(steps_by(owner, where + timely, with_chats=bool(where or owner)), values)


def _place(key: tuple[Any, ...]) -> tuple[str, str]:
    return key[0] or "", key[1] or ""


def _usage_of(key: str | None, tenant: str | None, total: _Sum) -> Usage:
    steps, given, output, cache_read, cache_write = total.counts
    return Usage(
        key=key,
        tenant=tenant,
        steps=steps,
        input_tokens=given,
        output_tokens=output,
        cache_read_tokens=cache_read,
        cache_write_tokens=cache_write,
        cost=float(total.cost) if total.priced_steps else None,
        unpriced_steps=steps - total.priced_steps,
    )


def _text(column: str | None) -> str | None:
    return column and from_column(column)
