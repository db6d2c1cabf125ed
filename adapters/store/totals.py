"""Progress, skills and usage: sums over rows keyed by chat, so that writers share no counter."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal
from operator import add, mul
from typing import Any, Literal, get_args

from ...domain.errors import InvalidInput
from ...domain.roles import DISMISSED
from ...domain.values import moment_of
from ...projections.model import Page
from ...projections.progress import Review, SkillProgress, SkillResults, progress_of
from ...projections.usage import Usage
from .database import Database
from .paging import cut, key_cursor, names_in, page_size
from .rows import from_column
from .tenants import within

UsageBy = Literal["learner", "chat", "model", "day"]

_CONCLUDED = (
    "tutorlog_attempts a JOIN tutorlog_attempt_skills s USING (chat_id, position) "
    f"WHERE a.closed_position IS NOT NULL AND a.outcome <> '{DISMISSED}'"
)
# A history without times was practised when its chat began.
_CLOSED_AT = (
    "coalesce(a.closed_at, a.posed_at, "
    "(SELECT created_at FROM tutorlog_chats c WHERE c.chat_id = a.chat_id), 0)"
)
_SOLVED = "sum(CASE WHEN a.solved THEN 1 ELSE 0 END)"
_GIVEN = "input_tokens + cache_read_tokens + cache_write_tokens"
_TOKENS = "sum(input_tokens), sum(output_tokens), sum(cache_read_tokens), sum(cache_write_tokens)"
_OWNERS = {"learner": "c.tenant, c.learner", "chat": "c.tenant, c.chat_id"}


def progress(
    database: Database, learner: str, tenant: str | None, at: datetime
) -> list[SkillProgress]:
    where, values = within(tenant, learner, "a.")
    rows = database.query(
        f"SELECT {_CLOSED_AT}, a.chat_id, a.closed_position, s.skill, a.outcome, a.solved, "
        "a.arguments IS NULL AND a.outcome = 'solvedWithHints', a.miss_class, a.retest "
        f"FROM {' AND '.join([_CONCLUDED, *where])} ORDER BY 1, 2, 3",
        values,
    )
    reviews = (
        Review(from_column(skill), when, from_column(outcome), solved, hinted, _text(miss), retest)
        for when, _, _, skill, outcome, solved, hinted, miss, retest in rows
    )
    return progress_of(reviews, at)


def skills(database: Database, tenant: str | None) -> list[SkillResults]:
    where, values = within(tenant, None, "a.")
    concluded = " AND ".join([_CONCLUDED, *where])
    # One statement, so that its two halves see the same attempts.
    rows = database.query(
        "SELECT skill, NULL, count(learner), sum(attempts), sum(solved) FROM ("
        f"SELECT s.skill, a.learner, count(*) AS attempts, {_SOLVED} AS solved "
        f"FROM {concluded} GROUP BY s.skill, a.tenant, a.learner) AS by_learner GROUP BY skill "
        "UNION ALL SELECT s.skill, a.miss_class, 0, count(*), 0 "
        f"FROM {concluded} AND a.miss_class IS NOT NULL GROUP BY s.skill, a.miss_class",
        values * 2,
    )
    misses = defaultdict[str, Counter[str]](Counter)
    for skill, miss_class, _, attempts, _ in rows:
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
        for skill, miss_class, learners, attempts, solved in rows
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
    from ..prices import PRICE_PERIOD_MS, PriceList, tier_starts

    if by not in get_args(UsageBy):
        raise InvalidInput(f"invalid by: must be one of {', '.join(get_args(UsageBy))}")
    where, values = within(tenant, learner, "c.")
    # A step's row names no learner, so that a commit has no index of it to keep.
    chats = "JOIN tutorlog_chats c USING (chat_id)" if where or by in _OWNERS else ""
    span: list[str] = []
    for condition, instant in (("made_at >= ?", since), ("made_at < ?", until)):
        if instant is not None:
            span.append(condition)
            values.append(-((moment_of(0) - instant) // timedelta(milliseconds=1)))
    after = None if cursor is None else names_in(cursor)
    size = None if limit is None else page_size(limit)
    if by in _OWNERS and size:
        # There can be as many as there are chats, so only those of the page are summed.
        names = ", ".join(
            f"coalesce({column}, '') COLLATE {database.by_code_point}"
            for column in _OWNERS[by].split(", ")
        )
        if after:
            where, values = [f"({names}) > (?, ?)", *where], [*after, *values]
        steps = " AND ".join(["SELECT 1 FROM tutorlog_steps s WHERE s.chat_id = c.chat_id", *span])
        for last in database.query(
            f"SELECT DISTINCT {names} FROM tutorlog_chats c "
            f"WHERE {' AND '.join([*where, f'EXISTS ({steps})'])} ORDER BY 1, 2 LIMIT 1 OFFSET ?",
            [*values, size],
        ):
            where, values = [f"({names}) <= (?, ?)", *where], [*last, *values]
    starts = tier_starts()
    below = " ".join(f"WHEN {_GIVEN} <= {start} THEN {n}" for n, start in enumerate(starts))
    # A step that reported no tokens has no tier, and no known price.
    tier = f"CASE WHEN {_GIVEN} + output_tokens = 0 THEN NULL {below} ELSE {len(starts)} END"
    owner = f", {_OWNERS[by]}" if by in _OWNERS else ""
    groups = f"provider, model, made_at / {PRICE_PERIOD_MS}, {tier}{owner}"
    rows = database.query(
        f"SELECT count(*), {_TOKENS}, {groups} FROM tutorlog_steps s {chats} "
        f"WHERE {' AND '.join(where + span) or 'TRUE'} GROUP BY {groups}",
        values,
    )
    prices, sums = PriceList(), defaultdict[tuple[Any, ...], _Sum](_Sum)
    for row in rows:
        counts, (provider, model, period, tier), key = [*map(int, row[:5])], row[5:9], row[9:]
        if by == "day":
            key = (None, moment_of(period * PRICE_PERIOD_MS).date().isoformat())
        total = sums[key or (None, model)]
        total.counts = [*map(add, total.counts, counts)]
        if model and tier is not None and (rates := prices.rates(provider, model, period, tier)):
            total.cost += sum(map(mul, rates, counts))
            total.priced_steps += counts[0]
    keys = sorted((key for key in sums if not after or _place(key) > after), key=_place)
    rest = cut(keys, size or len(keys), lambda key: key_cursor(*_place(key)), is_full=False)
    found = [_usage_of(_text(key), _text(of), sums[of, key]) for of, key in keys]
    return Page(items=found, next_cursor=rest)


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
