"""Reports for people: what a result-blind reading shows, beside what is true."""

from collections import Counter

from typer import style

from ...projections.active_problem import ActiveProblem
from ...projections.replay import Report
from ...projections.summary import ChatState
from .terminal import brief, counted, safe

_COLUMN = 42


def chat_lines(report: Report, remark: str = "", most_of_a_kind: int | None = None) -> list[str]:
    facts = [safe(report.kind), counted(report.message_count, "message")]
    if report.learner:
        facts.append(f"learner {safe(report.learner)}")
    if report.tenant:
        facts.append(f"tenant {safe(report.tenant)}")
    if remark:
        facts.append(remark)
    blind, true = report.result_blind_problem, report.active_problem
    calls = report.calls
    lines = [
        f"{style(safe(report.id), bold=True)}  {brief(report.title, 60)}",
        style(f"  {', '.join(facts)}", dim=True),
        f"  {'':9}{'Result-blind reading':{_COLUMN}}  True state",
        f"  {'Problem':9}"
        + style(f"{_problem(blind):{_COLUMN}}", fg=None if blind == true else "red")
        + "  "
        + style(_problem(true), fg=None if blind == true else "green"),
        f"  {'Calls':9}{f'{calls.acked + calls.errored + calls.dangling:,} made':{_COLUMN}}  "
        + _calls(calls.acked, calls.errored, calls.dangling),
        f"  {'Now':9}{'':{_COLUMN}}  {situation(report)}",
    ]
    seen: Counter[str] = Counter()
    for finding in report.findings:
        seen[finding.kind] += 1
        if most_of_a_kind is None or seen[finding.kind] <= most_of_a_kind:
            kind = style(finding.kind, fg="yellow")
            lines.append(f"  {kind} at message {finding.message_index}: {brief(finding.text, 200)}")
    for kind, count in seen.items():
        if most_of_a_kind is not None and count > most_of_a_kind:
            lines.append(f"  {style(kind, fg='yellow')}: {count - most_of_a_kind:,} more")
    return lines


def situation(state: ChatState) -> str:
    parts = [
        state.status,
        "reply owed" if state.needs_continuation else None,
        "problem dismissed" if state.pending_dismissal is not None else None,
        state.phase and f"phase {state.phase}",
    ]
    return ", ".join(filter(None, parts)) or "at rest"


def _calls(acked: int, errored: int, dangling: int) -> str:
    return f"{acked:,} acked, {errored:,} errored, {dangling:,} dangling"


def _problem(problem: ActiveProblem | None) -> str:
    if problem is None:
        return "none"
    return brief(f"{brief(problem.call_id, 12)}: {problem.statement}", _COLUMN)


class Totals:
    def __init__(self) -> None:
        self.failures = 0
        self.outcomes: Counter[str] = Counter()
        self._counts: Counter[str] = Counter()
        self._findings: Counter[str] = Counter()

    def add(self, report: Report) -> None:
        self._counts.update(
            report.calls.model_dump(),
            chats=1,
            messages=report.message_count,
            troubled=bool(report.findings),
            misread=report.result_blind_problem != report.active_problem,
        )
        self._findings.update(finding.kind for finding in report.findings)

    @property
    def is_empty(self) -> bool:
        return not self._counts

    def lines(self) -> list[str]:
        n = self._counts
        lines = [
            style(f"{counted(n['chats'], 'chat')}, {counted(n['messages'], 'message')}", bold=True),
            f"  Calls     {_calls(n['acked'], n['errored'], n['dangling'])}",
            f"  Misread   {counted(n['misread'], 'chat')} by a result-blind reading",
            f"  Findings  {_tally(self._findings) or 'none'}"
            + (f", in {counted(n['troubled'], 'chat')}" if n["troubled"] else ""),
        ]
        if self.outcomes:
            lines.append(f"  Stored    {_tally(self.outcomes)}")
        if self.failures:
            lines.append(style(f"  Failed    {self.failures:,}, each named in an error", fg="red"))
        return lines


def _tally(counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.most_common())
