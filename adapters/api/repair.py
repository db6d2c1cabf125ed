"""`repair`: a stuck history, handed back valid to the program that stored it. No database."""

import re
from typing import Any

from ...domain.records import events_to_import
from ...projections.findings import Finding
from ...projections.model import ReadModel
from ...projections.replay import Replay
from ...projections.summary import ChatState, state_of
from ..clock import now_ms
from ..formats.binary import with_bytes
from ..formats.recognition import history_in
from ..formats.repair import Repair
from ..importing.documents import record_from
from .arguments import compiled


class Repaired(ReadModel):
    """`findings` and `state` are those of the history as it came in."""

    history: Any
    format: str
    changes: list[str]
    findings: list[Finding]
    state: ChatState


def repair(
    history: Any,
    *,
    format: str | None = None,  # noqa: A002
    error_pattern: str | re.Pattern[str] | None = None,
) -> Repaired:
    """The history in the same format and wrapper, with the smallest change that makes it valid."""
    found = history_in(history, format)
    record = record_from(found, error_pattern=compiled(error_pattern))
    events = events_to_import(record, [], now_ms())
    replay, mended = Replay(record.id, events), Repair(found.format, found.items, events)
    fixed = found.around(mended.items)
    return Repaired(
        history=with_bytes(fixed, history) if found.format.holds_bytes else fixed,
        format=found.format.name,
        changes=mended.changes,
        findings=replay.audit.findings(),
        state=state_of(replay.chat),
    )
