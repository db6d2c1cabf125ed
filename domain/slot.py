"""The slot that holds the one active problem, and its three moves."""

from msgspec import Struct

from .arguments import as_meant
from .calls import Call
from .roles import DISMISSED, OWN_PROBLEM, PROBLEM, ProblemKind
from .values import JsonObject, as_list, as_text, spelled_out

SUPERSEDED = "superseded"
# With a dismissed problem's id after it, the id of the closing call that tells the model.
SETTLES = "call_conc_"


class Problem(Struct, omit_defaults=True, gc=False):
    """A cleanly posed problem and what became of it."""

    call_id: str
    position: int
    statement: str
    solution: str
    mode: str | None
    targets: list[str]
    posed_at: int | None
    kind: str = PROBLEM
    shown: JsonObject = {}
    submissions: int = 0
    commits: int = 0
    outcome: str | None = None
    solved: bool = False
    verdict: str | None = None
    rung: str | None = None
    miss_class: str | None = None
    retest: bool | None = None
    closed_at: int | None = None
    # The place of the conclude call or dismissal marker that closed it.
    closed_position: int | None = None

    @classmethod
    def posed_by(
        cls, call: Call, kind: ProblemKind, pick_ids: dict[str, str], at: int | None
    ) -> "Problem":
        meant = as_meant(call.arguments, kind)
        mode = as_text(meant.get("mode")) if kind is OWN_PROBLEM else ""
        statement, solution = as_text(meant.get(kind.statement)), solution_in(meant, kind)
        problem = cls(call.id, call.position, statement, solution, mode or None, [], at, kind.name)
        if kind.skills and kind.skills in meant:
            named = filter(None, map(as_text, as_list(meant[kind.skills])))
            problem.targets = list({pick_ids.get(name, name): None for name in named})
        for name in kind.shown:
            if name in meant:
                problem.shown[name] = meant[name]
        return problem

    def conclude(self, call: Call, kind: ProblemKind, at: int | None) -> None:
        meant = as_meant(call.arguments, kind)
        self.outcome = (kind.outcome and spelled_out(meant.get(kind.outcome))) or "concluded"
        # A provider's history has no markers, so this call is all that tells of the dismissal.
        if kind is not OWN_PROBLEM and call.id == f"{SETTLES}{self.call_id}":
            self.outcome = DISMISSED
        self.solved, self.verdict = self.outcome in kind.solved, verdict_in(meant, kind)
        self.closed_at, self.closed_position = at, call.position
        # A learner sees attempts, and of a host's arguments only those that its roles list.
        if kind is OWN_PROBLEM:
            self.rung = as_text(meant.get("rung")) or None
            self.miss_class = as_text(meant.get("missClass")) or None
            self.retest = retest if type(retest := meant.get("retest")) is bool else None


def solution_in(pose: JsonObject, kind: ProblemKind) -> str:
    return kind.solution and spelled_out(pose.get(kind.solution))


def verdict_in(conclusion: JsonObject, kind: ProblemKind) -> str | None:
    return (kind.verdict and as_text(conclusion.get(kind.verdict))) or None


class Slot(Struct, omit_defaults=True, gc=False):
    """Each move answers with the problems that it changed.

    A move's place is that of its call or marker, so an ack that arrives after a later move
    leaves the slot alone.
    """

    active: Problem | None = None
    pending_dismissal: str | None = None
    last_move: int = 0
    # That of the active or the dismissed problem.
    kind: str = PROBLEM
    # Pushed out by a pose of the newest reply, whose conclude may yet be acked.
    displaced: list[Problem] = []

    def pose(self, problem: Problem) -> tuple[Problem, ...]:
        if problem.position < self.last_move:
            self._displace(problem, problem.posed_at)
            return (problem,)
        previous = self.active
        self._move(problem.position, problem, None)
        self.kind = problem.kind
        if previous is None:
            return (problem,)
        self._displace(previous, problem.posed_at)
        return (previous, problem)

    def conclude(self, call: Call, kind: ProblemKind, at: int | None) -> tuple[Problem, ...]:
        if call.position < self.last_move:
            earlier = [problem for problem in self.displaced if problem.position < call.position]
            problem = max(earlier, key=lambda problem: problem.position, default=None)
        elif kind.name != self.kind and (self.active or self.pending_dismissal is not None):
            return ()
        else:
            problem = self.active
            self._move(call.position, None, None)
        if problem is None or problem.closed_position is not None or problem.kind != kind.name:
            return ()
        problem.conclude(call, kind, at)
        return (problem,)

    def dismiss(self, position: int, at: int | None) -> tuple[Problem, ...]:
        problem = self.active
        if problem is None:
            return ()
        self._move(position, None, problem.call_id)
        problem.outcome, problem.closed_at, problem.closed_position = DISMISSED, at, position
        return (problem,)

    def _move(self, place: int, active: Problem | None, pending_dismissal: str | None) -> None:
        self.last_move, self.active, self.pending_dismissal = place, active, pending_dismissal

    def _displace(self, problem: Problem, at: int | None) -> None:
        problem.outcome, problem.closed_at = SUPERSEDED, at
        self.displaced.append(problem)
