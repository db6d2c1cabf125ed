"""Where a chat's stored rows differ from those that a replay gives."""

from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

from msgspec.structs import astuple

from ...domain.arguments import unwrapped
from ...domain.lease import Lease
from ...domain.limits import MAX_LEASE_SECONDS
from ...domain.values import as_object
from ...projections.attempts import attempt_row
from ...projections.model import ReadModel
from ...projections.replay import Replay
from ...projections.standing import FindingCounts
from ...projections.summary import state_of
from ..clock import now_ms
from .damage import require_known_rules
from .database import Rows
from .rows import (
    ATTEMPT_COLUMNS,
    DERIVED_CHAT_COLUMNS,
    STEP_COLUMNS,
    ChatRow,
    attempt_values,
    chat_row,
    counts_in,
    skill_values,
    step_rows,
)

A_ROW = "a row"
_CHECKED = (*DERIVED_CHAT_COLUMNS, "findings", "finding_counts", "attention_at")
_checked = attrgetter(*_CHECKED)
# With a minute for the clock of the machine that gave it.
_LONGEST_LEASE_MS = (MAX_LEASE_SECONDS + 60) * 1000


class Difference(ReadModel):
    """`where` names a row or a column. A side that has no such row is null."""

    where: str
    stored: Any
    replayed: Any


@dataclass(slots=True)
class StoredRows:
    chat: ChatRow | None = None
    attempts: Rows = field(default_factory=Rows)
    skills: set[tuple[Any, ...]] = field(default_factory=set[tuple[Any, ...]])
    steps: Rows = field(default_factory=Rows)


def compare(stored: StoredRows, replay: Replay, findings: FindingCounts) -> list[Difference]:
    chat = replay.chat
    found: list[Difference] = []
    if row := stored.chat:
        require_known_rules(chat.id, row.rules)
        # Commands add no findings, so counts from an earlier version are no damage.
        counts = findings if row.findings_version == chat.version else counts_in(row.finding_counts)
        true_row = chat_row(chat, state_of(chat, counts), Lease(row.turn_id, row.turn_expires_at))
        found += _in_row("tutorlog_chats", _CHECKED, _checked(row), _checked(true_row))
        found += _in_value("tutorlog_chats.activity (ms)", row.activity // 1000, chat.updated_at)
        if is_endless(row.turn_id, row.turn_expires_at):
            found += _in_value("tutorlog_chats.turn_expires_at", row.turn_expires_at, 0)
    else:
        found.append(Difference(where="tutorlog_chats", stored=None, replayed=A_ROW))
    attempts = [attempt_row(chat, problem) for problem in replay.problems.values()]
    true_attempts = list(map(attempt_values, attempts))
    found += _in_rows("tutorlog_attempts", ATTEMPT_COLUMNS, stored.attempts, true_attempts)
    true_steps = list(map(astuple, step_rows(replay.steps)))
    found += _in_rows("tutorlog_steps", STEP_COLUMNS, stored.steps, true_steps)
    true_skills = {skill for a in attempts if a.targets for skill in skill_values(a)}
    for skill in sorted(true_skills ^ stored.skills):
        sides = (skill[2], None) if skill in stored.skills else (None, skill[2])
        found += _in_value(f"tutorlog_attempt_skills[{skill[1]}]", *sides)
    return found


def is_endless(turn_id: str | None, expires_at: int) -> bool:
    """No command gives a lease that ends so late."""
    return turn_id is not None and expires_at > now_ms() + _LONGEST_LEASE_MS


def _in_rows(
    table: str, columns: tuple[str, ...], stored: Rows, replayed: Rows
) -> list[Difference]:
    found: list[Difference] = []
    if stored != replayed:
        key = columns.index("position")
        ours, true = ({row[key]: row for row in rows} for rows in (stored, replayed))
        for position in sorted(ours.keys() | true.keys()):
            found += _in_row(
                f"{table}[{position}]", columns, ours.get(position), true.get(position)
            )
    return found


def _in_row(
    where: str,
    columns: tuple[str, ...],
    stored: tuple[Any, ...] | None,
    replayed: tuple[Any, ...] | None,
) -> list[Difference]:
    if stored is None or replayed is None:
        return _in_value(where, stored and A_ROW, replayed and A_ROW)
    found: list[Difference] = []
    for column, ours, true in zip(columns, stored, replayed, strict=False):
        if ours != true:
            pair = (
                (unwrapped(ours), unwrapped(true)) if column in ("state", "fold") else (ours, true)
            )
            found += _in_value(f"{where}.{column}", *pair)
    return found


def _in_value(where: str, stored: Any, replayed: Any) -> list[Difference]:
    if stored == replayed:
        return []
    ours, true = as_object(stored), as_object(replayed)
    if ours and true:
        keys = {**ours, **true}
        inner = [
            d for key in keys for d in _in_value(f"{where}.{key}", ours.get(key), true.get(key))
        ]
        if inner:
            return inner
    return [Difference(where=where, stored=stored, replayed=replayed)]
