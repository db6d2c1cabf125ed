"""One attempt for each cleanly posed problem."""

from datetime import datetime

from msgspec import Struct
from msgspec.structs import asdict

from ..domain.chat import Chat
from ..domain.roles import DISMISSED, OWN_PROBLEM, ProblemKind
from ..domain.slot import Problem
from ..domain.values import JsonObject, moment_of
from .model import ReadModel


class Attempt(ReadModel):
    """`outcome` is null while the problem is active, and `solution` until it is concluded."""

    chat_id: str
    position: int
    call_id: str
    learner: str | None
    statement: str
    solution: str | None
    mode: str | None
    targets: list[str]
    outcome: str | None
    verdict: str | None
    rung: str | None
    miss_class: str | None
    retest: bool | None
    submissions: int
    commits: int
    posed_at: datetime | None
    closed_at: datetime | None
    closed_position: int | None
    kind: str
    shown: JsonObject
    solved: bool
    tenant: str | None


class AttemptRow(Struct, gc=False):
    """An attempt as it is stored: in milliseconds, its solution and verdict left on the log."""

    chat_id: str
    position: int
    call_id: str
    learner: str | None
    statement: str
    mode: str | None
    targets: list[str]
    outcome: str | None
    rung: str | None
    miss_class: str | None
    retest: bool | None
    submissions: int
    commits: int
    posed_at: int | None
    closed_at: int | None
    closed_position: int | None
    kind: str
    shown: JsonObject
    solved: bool
    # For a host's tools, which arguments hold the solution and the verdict.
    arguments: ProblemKind | None
    tenant: str | None

    def as_attempt(self, solution: str, verdict: str | None) -> Attempt:
        # Only the model's conclusion uncovers the solution.
        revealed = self.closed_position is not None and self.outcome != DISMISSED
        rest = {
            "solution": solution if revealed else None,
            "verdict": verdict if revealed else None,
            "posed_at": self.posed_at and moment_of(self.posed_at),
            "closed_at": self.closed_at and moment_of(self.closed_at),
        }
        return Attempt.model_validate(asdict(self) | rest)


def attempt_row(chat: Chat, problem: Problem) -> AttemptRow:
    kind = chat.roles.kind(problem.kind)
    return AttemptRow(
        chat.id,
        problem.position,
        problem.call_id,
        chat.learner,
        problem.statement,
        problem.mode,
        problem.targets,
        problem.outcome,
        problem.rung,
        problem.miss_class,
        problem.retest,
        problem.submissions,
        problem.commits,
        problem.posed_at,
        problem.closed_at,
        problem.closed_position,
        problem.kind,
        problem.shown,
        problem.solved,
        None if kind is OWN_PROBLEM else kind,
        chat.tenant,
    )
