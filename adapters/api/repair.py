"""`repair`: a stuck history, handed back valid to the program that stored it. No database."""

import re
from typing import Any

from ...domain.records import events_to_import
from ...projections.findings import Finding
from ...projections.model import ReadModel
from ...projections.replay import Replay
from ...projections.standing import counts_of
from ...projections.summary import ChatState, state_of
from ..clock import now_ms
from ..formats.binary import with_bytes
from ..formats.repair import Repair
from ..importing.documents import history_of, record_from
from ..importing.rewriting import written_like
from ..importing.shapes import unpacked
from .arguments import RolesLike, compiled, roles_of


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
    tool_roles: RolesLike | None = None,
    error_pattern: str | re.Pattern[str] | None = None,
) -> Repaired:
    """The history in the same format and wrapper, with the smallest change that makes it valid."""
    found = history_of(history, format)
    record = record_from(found, error_pattern=compiled(error_pattern)).under(roles_of(tool_roles))
    events = events_to_import(record, [], now_ms())
    replay, mended = Replay(record.id, events), Repair(found, events)
    valid = found.around(mended.items)
    if key := unpacked(history)[1]:
        valid[key] = written_like(history[key], mended.items) if mended.changes else history[key]
    findings = replay.findings()
    return Repaired(
        history=with_bytes(valid, history) if found.format.holds_bytes else valid,
        format=found.format_name,
        changes=mended.changes,
        findings=findings,
        state=state_of(replay.chat, counts_of(findings)),
    )
