"""Which chats a list or a count is about."""

from dataclasses import dataclass
from typing import Any

from ...domain.errors import InvalidInput
from ...projections.findings import FINDING_KINDS, FindingKind
from .rows import to_column
from .tenants import within


@dataclass(frozen=True, slots=True, kw_only=True)
class ChatFilter:
    tenant: str | None = None
    learner: str | None = None
    kind: str | None = None
    q: str | None = None
    titles_only: bool = False
    finding: FindingKind | None = None
    has_findings: bool | None = None
    needs_attention: bool | None = None
    needs_continuation: bool | None = None
    pending_problem: bool | None = None
    pending_question: bool | None = None
    # Either of those two.
    waiting: bool = False

    def conditions(self, now: int) -> tuple[list[str], list[Any]]:
        """All but `q` and `waiting`, with values. Flags are spelled as in their partial indexes."""
        where, values = within(self.tenant, self.learner)
        flags = {
            "erased": False,
            "findings > 0": self.has_findings,
            "needs_continuation": self.needs_continuation,
            "pending_problem": self.pending_problem,
            "pending_question": self.pending_question,
        }
        where += [c if holds else f"NOT ({c})" for c, holds in flags.items() if holds is not None]
        if self.finding is not None:
            if self.finding not in FINDING_KINDS:
                raise InvalidInput(f"invalid finding: must be one of {', '.join(FINDING_KINDS)}")
            where.append(f"finding_counts LIKE '%{self.finding}%'")
        if self.needs_attention is not None:
            where.append(
                "attention_at IS NOT NULL AND attention_at + 0 <= ?"
                if self.needs_attention
                else "(attention_at IS NULL OR attention_at > ?)"
            )
            values.append(now)
        if self.kind is not None:
            # A learner has few chats and a kind has many, so keep the planner off the kind.
            where.append("kind || '' = ?" if self.learner else "kind = ?")
            values.append(to_column(self.kind))
        return where, values
